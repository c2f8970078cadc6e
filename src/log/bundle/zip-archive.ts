import { buffer } from "node:stream/consumers";
import { type Entry, openPromise, type ZipFile } from "yauzl";
import { MAX_MODEL_BYTES } from "../../device/model.js";
import { LogUnavailableError } from "../log.js";
import { CHUNK_BYTES, InvalidBundleError, type ZipEntries } from "./format.js";

const TRAVERSAL_MESSAGE = /^(invalid relative|absolute) path/;
const MAX_TEXT_BYTES = 16 * CHUNK_BYTES;
/** Events compress about sixfold, and their hashes keep them far below this ratio. */
const MAX_COMPRESSION_RATIO = 100;
/** Allowed beyond that ratio, for highly compressible model files. */
const EXTRA_BYTES = 128 * 1024 * 1024;

/** The most that the entries of an archive of `archiveBytes` may unpack to. */
export function computeMaxUnpackedBytes(archiveBytes: number): number {
  return EXTRA_BYTES + MAX_COMPRESSION_RATIO * archiveBytes;
}

export function openZip(path: string): Promise<ZipFile> {
  return openPromise(path, { autoClose: false }).catch(({ code, message }) => {
    if (code === "ENOENT") throw new LogUnavailableError(`There is no file ${path}.`);
    if (code === "EISDIR") throw new LogUnavailableError(`${path} is a directory, not a bundle. Pass it as --data.`);
    const cause = code ? message : "it is not a bundle, or it is truncated";
    throw new LogUnavailableError(`${path} cannot be read: ${cause}.`);
  });
}

/** `zip` is untrusted. yauzl rejects path traversal, and entries that exceed their stated size. */
export async function indexEntries(path: string, zip: ZipFile): Promise<ZipEntries> {
  const entries: ZipEntries = new Map();
  let remainingBytes = computeMaxUnpackedBytes(zip.fileSize);

  try {
    for await (const entry of zip.eachEntry()) {
      const { fileName, uncompressedSize: size } = entry;
      const maxBytes = Math.min(remainingBytes, fileName.startsWith("blobs/") ? MAX_MODEL_BYTES : MAX_TEXT_BYTES);
      if (size > maxBytes) throw new Error(`${fileName} unpacks to ${size} bytes; expected at most ${maxBytes}`);
      if (entries.has(fileName)) throw new Error(`it contains ${fileName} twice`);
      entries.set(fileName, () => readEntry(path, zip, entry));
      remainingBytes -= size;
    }
    return entries;
  } catch (error) {
    const cause = (error as Error).message.replace(TRAVERSAL_MESSAGE, "it has a path outside its directory");
    throw new InvalidBundleError(path, cause);
  }
}

async function readEntry(path: string, zip: ZipFile, entry: Entry): Promise<Buffer> {
  try {
    return await buffer(await zip.openReadStreamPromise(entry));
  } catch (error) {
    const cause = `${entry.fileName} is corrupt, or not of its stated unpacked size (${(error as Error).message})`;
    throw new InvalidBundleError(path, cause);
  }
}
