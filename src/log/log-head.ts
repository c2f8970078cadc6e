import { computeDigest } from "../events/digest.js";
import type { Head, Origin } from "./log.js";

/** The part of one source's chain that a log head covers. */
export interface ChainRange {
  number: number;
  /** Present for an excerpt, whose starting checkpoint no event covers. */
  origin?: Origin;
  end: Head;
}

export type LogHead = NonNullable<ReturnType<typeof parseLogHead>>;

/**
 * One string that covers a whole log. For a single complete source it is the last event's hash. Otherwise it is a
 * digest followed by each source's position, so that it can be checked after the sources have grown.
 */
export function formatLogHead(ranges: readonly ChainRange[]): string {
  const [first] = ranges;
  if (first && ranges.length === 1 && !first.origin) return first.end.hash;

  const hashes = ranges.map(({ number, origin, end }) => [number, end.hash, origin?.state_sha256 ?? null]);
  const positions = ranges.map(({ number, origin, end }) => `-${number}.${end.seq}${origin ? `.${origin.seq}` : ""}`);
  return computeDigest(hashes) + positions.join("");
}

export function parseLogHead(text: string) {
  if (!/^[0-9a-f]{64}(-\d{1,4}(\.\d{1,15}){1,2})*$/.test(text)) return undefined;

  const [digest, ...parts] = text.split("-") as [string, ...string[]];
  const positions = parts.map((part) => {
    const [number, seq, originSeq] = part.split(".").map(Number) as [number, number, number?];
    return { number, seq, originSeq };
  });
  return { digest, positions };
}
