import { computeDigest } from "../events/digest.js";
import type { EventByType } from "../events/events.js";
import type { Arguments } from "../protocol/requests.js";

const KEY_TTL_MS = 24 * 3600 * 1000;
const MAX_KEYS_PER_REQUESTER = 256;
const MAX_KEYS_PER_SOURCE = 2048;

/** A used idempotency key. `seq` is the sequence of the event that contains its answer. */
export interface IdempotencyRecord {
  by: string;
  key: string;
  arguments_digest: string;
  seq: number;
  at: number;
}

/** Omits `source`, so that a retry may name it or leave it implied. */
export function computeArgumentsDigest({ source: _, ...rest }: Arguments<"propose">): string {
  return computeDigest(rest);
}

export function findIdempotencyRecord(records: readonly IdempotencyRecord[], by: string, key: string, nowMs: number) {
  return records.find((record) => record.key === key && record.by === by && nowMs - record.at < KEY_TTL_MS);
}

/** Keeps the first answer for a key. A requester's own keys are evicted before another's. */
export function appendIdempotencyRecord(
  records: IdempotencyRecord[],
  { by: { id: by }, seq, at }: EventByType<"proposed" | "request_refused">,
  args: Arguments<"propose">,
): IdempotencyRecord[] {
  const key = args.idempotency_key;
  if (key === undefined || args.preview_only || findIdempotencyRecord(records, by, key, at)) return records;

  const unexpired = records.filter((record) => at - record.at < KEY_TTL_MS);
  const own = unexpired.filter((record) => record.by === by);
  if (own.length >= MAX_KEYS_PER_REQUESTER) unexpired.splice(unexpired.indexOf(own[0] as IdempotencyRecord), 1);
  return [...unexpired, { by, key, arguments_digest: computeArgumentsDigest(args), seq, at }].slice(
    -MAX_KEYS_PER_SOURCE,
  );
}
