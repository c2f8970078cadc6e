import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { crc32 } from "node:zlib";
import { ModelError } from "../../src/device/model.js";
import { sanitizeText } from "../../src/events/values.js";
import { decompressLz4, decompressZstd } from "./decompression.js";
import { type Batch, MAX_RECORD_BYTES, type Storage, type Topic, type TopicFilter } from "./storage.js";

export const MCAP_MAGIC = Buffer.from("\x89MCAP0\r\n", "latin1");
const OPCODE = { footer: 0x02, schema: 0x03, channel: 0x04, message: 0x05, chunk: 0x06 };
const PARSED_OPCODES = [OPCODE.schema, OPCODE.channel, OPCODE.message, OPCODE.chunk];
/** An opcode and a 64-bit length. */
const HEADER_BYTES = 9;
const BATCH_BYTES = 256 * 1024;

/** Reads MCAP records in file order. The readers of `@mcap/core` are asynchronous or cannot resume. */
export class McapStorage implements Storage {
  readonly topics = new Map<number, Topic>();
  private readonly schemas = new Map<number, string>();
  private readonly file: number;
  private readonly size: number;
  /** Reused for each record, to limit garbage. */
  private buffer = Buffer.alloc(0);

  constructor(path: string) {
    this.file = openSync(path, "r");
    this.size = fstatSync(this.file).size;
  }

  readBatch(position: number, isSelected: TopicFilter): Batch {
    const batch: Batch = { messages: [], next: Math.max(position, MCAP_MAGIC.length), cost: 0 };

    while (batch.next !== null && batch.cost < BATCH_BYTES) {
      const header = this.readBytes(batch.next, HEADER_BYTES);
      const [opcode, length] = [header.readUInt8(0), Number(header.readBigUInt64LE(1))];
      const start = batch.next + HEADER_BYTES;

      if (PARSED_OPCODES.includes(opcode)) this.readRecord(opcode, this.readBytes(start, length), batch, isSelected);
      batch.cost += HEADER_BYTES;
      batch.next = opcode === OPCODE.footer ? null : start + length;
    }
    return batch;
  }

  [Symbol.dispose](): void {
    closeSync(this.file);
  }

  private readBytes(start: number, length: number): Buffer {
    if (start + length > this.size) {
      throw new ModelError(
        `it is truncated: it ends at byte ${this.size}, before its footer (\`mcap recover\` can save the rest)`,
      );
    }
    checkRecordSize(length);
    if (length > this.buffer.length) this.buffer = Buffer.alloc(Math.ceil(1.25 * length));
    if (readSync(this.file, this.buffer, 0, length, start) < length) throw new ModelError("it shrank during the read");
    return this.buffer.subarray(0, length);
  }

  private readRecord(opcode: number, body: Buffer, batch: Batch, isSelected: TopicFilter): void {
    if (opcode === OPCODE.chunk) {
      const records = decodeChunk(body);
      for (let offset = 0; offset < records.length;) {
        const end = offset + HEADER_BYTES + Number(records.readBigUInt64LE(offset + 1));
        if (end > records.length || records[offset] === OPCODE.chunk) throw new Error("a chunk has an invalid record");

        this.readRecord(records.readUInt8(offset), records.subarray(offset + HEADER_BYTES, end), batch, isSelected);
        offset = end;
      }
      return;
    }

    batch.cost += body.length;
    const id = body.readUInt16LE(0);
    if (opcode === OPCODE.schema) this.schemas.set(id, readString(body, 2).text);
    if (opcode === OPCODE.channel) {
      const name = readString(body, 4);
      const type = this.schemas.get(body.readUInt16LE(2)) ?? "no type";
      this.topics.set(id, { name: name.text, type, encoding: readString(body, name.end).text });
    }
    if (opcode === OPCODE.message && isSelected(id)) {
      batch.messages.push({ logTimeNs: body.readBigUInt64LE(6), data: Buffer.from(body.subarray(22)) });
    }
  }
}

function decodeChunk(body: Buffer): Buffer {
  const size = Number(body.readBigUInt64LE(16));
  const checksum = body.readUInt32LE(24);
  const { text: compression, end } = readString(body, 28);
  checkRecordSize(size);

  const bytes = body.subarray(end + 8, end + 8 + Number(body.readBigUInt64LE(end)));
  const records = decompressChunk(compression, bytes, size);
  if (records.length === size && (checksum === 0 || crc32(records) === checksum)) return records;
  throw new Error("a chunk does not match its checksum");
}

function decompressChunk(compression: string, bytes: Buffer, size: number): Buffer {
  if (compression === "") return bytes;
  if (compression === "zstd") return decompressZstd(bytes);
  if (compression === "lz4") return decompressLz4(bytes, size);
  throw new ModelError(`its chunks are compressed with ${sanitizeText(compression, 20)}; expected zstd or lz4`);
}

function readString(body: Buffer, offset: number): { text: string; end: number } {
  const end = offset + 4 + body.readUInt32LE(offset);
  return { text: body.toString("utf8", offset + 4, Math.min(end, offset + 1024)), end };
}

function checkRecordSize(size: number): void {
  if (size > MAX_RECORD_BYTES)
    throw new ModelError(`it has a record of ${size} bytes; the limit is ${MAX_RECORD_BYTES}`);
}
