import { createRequire } from "node:module";
import { zstdDecompressSync } from "node:zlib";
import { MAX_RECORD_BYTES } from "./storage.js";

const LZ4_MAGIC = 0x184d2204;
/** The low four bits are free. */
const SKIPPABLE_MAGIC = 0x184d2a50;
const LZ4_FLAGS = { blockChecksum: 0x10, contentSize: 0x08, contentChecksum: 0x04, dictionaryId: 0x01 };

interface Lz4Module {
  HEAPU8: Uint8Array;
  _malloc(size: number): number;
  _free(address: number): void;
  _createDecompressionContext(): number;
  /** Returns the number of bytes written, or -1. */
  _decompressFrame(context: number, output: number, outputSize: number, input: number, inputSize: number): number;
}

let lz4Loading: Promise<Lz4Module> | undefined;
let lz4: Lz4Module;
let lz4Context: number | undefined;

/** Must resolve before `decompressLz4` is called. The package's own wrapper cannot replace a failed context. */
export async function loadLz4(): Promise<void> {
  lz4Loading ??= createRequire(import.meta.url)("@foxglove/wasm-lz4/dist/wasm-lz4.js")() as Promise<Lz4Module>;
  lz4 = await lz4Loading;
}

/** Decompresses concatenated frames whose contents total `size` bytes. */
export function decompressLz4(frames: Buffer, size: number): Buffer {
  // The extra byte detects longer contents.
  const capacity = size + 1;
  const input = lz4._malloc(frames.length + capacity);
  if (input === 0) throw new Error(`cannot allocate ${frames.length + capacity} bytes for lz4`);
  const output = input + frames.length;
  // An error leaves a context in mid-frame, so it is reused only after success.
  const context = lz4Context ?? lz4._createDecompressionContext();
  lz4Context = undefined;

  try {
    lz4.HEAPU8.set(frames, input);
    let written = 0;
    for (let start = 0; start < frames.length && written <= size;) {
      const end = findLz4FrameEnd(frames, start);
      if (end > frames.length) throw new Error(`the lz4 frame at byte ${start} of a chunk is truncated`);

      const count = lz4._decompressFrame(context, output + written, capacity - written, input + start, end - start);
      if (count < 0) throw new Error(`the lz4 frame at byte ${start} of a chunk is invalid`);
      written += count;
      start = end;
    }
    if (written !== size) throw new Error(`an lz4 chunk does not decompress to its declared ${size} bytes`);

    lz4Context = context;
    return Buffer.from(lz4.HEAPU8.subarray(output, output + size));
  } finally {
    lz4._free(input);
  }
}

export function decompressZstd(frames: Uint8Array): Buffer {
  return zstdDecompressSync(frames, { maxOutputLength: MAX_RECORD_BYTES });
}

/** Follows the block lengths, since the decoder does not report how much input it consumed. */
function findLz4FrameEnd(bytes: Buffer, start: number): number {
  if (start + 8 > bytes.length) return Infinity;
  const magic = bytes.readUInt32LE(start);
  if (magic >>> 4 === SKIPPABLE_MAGIC >>> 4) return start + 8 + bytes.readUInt32LE(start + 4);
  if (magic !== LZ4_MAGIC) throw new Error(`there is no lz4 frame at byte ${start} of a chunk`);

  const getFieldSize = (flag: number, size: number) => (bytes.readUInt8(start + 4) & flag ? size : 0);
  let offset = start + 7 + getFieldSize(LZ4_FLAGS.contentSize, 8) + getFieldSize(LZ4_FLAGS.dictionaryId, 4);
  while (offset + 4 <= bytes.length) {
    const header = bytes.readUInt32LE(offset);
    if (header === 0) return offset + 4 + getFieldSize(LZ4_FLAGS.contentChecksum, 4);
    offset += 4 + (header & 0x7fff_ffff) + getFieldSize(LZ4_FLAGS.blockChecksum, 4);
  }
  return Infinity;
}
