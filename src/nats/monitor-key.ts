import { createHmac } from "node:crypto";
import { toBase32 } from "@exodus/bytes/base32.js";

/** The prefix bytes of a user's nkey seed, which encode as "SU". */
const USER_SEED_PREFIX = [0x95, 0x00];

/**
 * The seed of the system account's user that may read the servers' settings. A key belongs to one account,
 * so it is derived from the node's seed, and a node needs no second file.
 */
export function deriveMonitorSeed(nodeSeed: Uint8Array): Uint8Array {
  const body = [...USER_SEED_PREFIX, ...createHmac("sha256", nodeSeed).update("holdpoint monitor").digest()];
  const checksum = computeCrc16(body);
  return Buffer.from(toBase32(Uint8Array.of(...body, checksum & 0xff, checksum >> 8), { padding: false }));
}

/** CRC-16/XMODEM. The nkeys package does not export its seed encoder. */
function computeCrc16(bytes: readonly number[]): number {
  let crc = 0;
  for (const byte of bytes) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc;
}
