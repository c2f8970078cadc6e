import { closeSync, openSync, readSync } from "node:fs";
import { ModelError } from "../../src/device/model.js";
import { decompressZstd, loadLz4 } from "./decompression.js";
import { decodeCdr, type JointState } from "./joint-state.js";
import { MCAP_MAGIC, McapStorage } from "./mcap.js";
import { SqliteStorage } from "./sqlite.js";
import type { Storage, StoredMessage } from "./storage.js";

const ZSTD_MAGIC = Buffer.from([0x28, 0xb5, 0x2f, 0xfd]);

/** Detects the format from the file's magic bytes. */
export async function openStorage(path: string): Promise<Storage> {
  const header = Buffer.alloc(100);
  const file = openSync(path, "r");
  readSync(file, header);
  closeSync(file);

  if (startsWith(header, MCAP_MAGIC)) {
    await loadLz4();
    return new McapStorage(path);
  }
  if (startsWith(header, Buffer.from("SQLite format 3\0"))) return new SqliteStorage(path, header);

  if (startsWith(header, ZSTD_MAGIC))
    throw new ModelError(`${path} is compressed as a whole. Decompress it with \`zstd -d\``);
  if (startsWith(header, Buffer.from("#ROSBAG")))
    throw new ModelError(`${path} is a ROS 1 bag. Convert it to rosbag2 first`);
  throw new ModelError(`${path} is neither an MCAP nor an SQLite recording, so no topics were found`);
}

/** rosbag2 can also compress individual messages. */
export function decodeMessage({ data }: StoredMessage): JointState {
  return decodeCdr(startsWith(data, ZSTD_MAGIC) ? decompressZstd(data) : data);
}

export function getStampNs({ stamp }: JointState): bigint {
  return BigInt(stamp.sec) * 1_000_000_000n + BigInt(stamp.nanosec);
}

function startsWith(bytes: Uint8Array, magic: Buffer): boolean {
  return magic.every((byte, index) => bytes[index] === byte);
}
