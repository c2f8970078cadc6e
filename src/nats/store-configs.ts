import { DiscardPolicy, type StreamConfig } from "@nats-io/jetstream";
import { nanos } from "@nats-io/transport-node";
import { SUBJECTS } from "./subjects.js";

export const EVENTS_STREAM = "holdpoint_events";
export const BLOBS_BUCKET = "holdpoint_blobs";
export const BLOBS_STREAM = `OBJ_${BLOBS_BUCKET}`;
export const BUCKETS = {
  /** Source numbers, and the position of each source's last checkpoint. */
  marks: "holdpoint_marks",
  tokens: "holdpoint_tokens",
  /** Sign-in links and console sessions. */
  sessions: "holdpoint_sessions",
  claims: "holdpoint_claims",
  leases: "holdpoint_leases",
} as const;

/** Only garbage collection: each node decides for itself when a lease, link or session has expired. */
export const BUCKET_TTL_MS: Record<string, number> = {
  [BUCKETS.leases]: 10_000,
  [BUCKETS.sessions]: 7 * 24 * 3_600_000,
};

/**
 * The client's KV and object store constructors allow the `Nats-Rollup` header, with which any writer can erase a
 * store, so every store is created as a plain stream. A server never lets `deny_delete` or `deny_purge` be unset.
 */
export const ERASURE_PROTECTION = { deny_delete: true, deny_purge: true, allow_rollup_hdrs: false };

export type StoreConfig = Partial<StreamConfig> & { name: string };

/** The event stream is first. */
export const STORE_CONFIGS: readonly StoreConfig[] = [
  {
    name: EVENTS_STREAM,
    subjects: [SUBJECTS.events("*")],
    republish: { src: SUBJECTS.events(">"), dest: SUBJECTS.recorded(">") },
  },
  { name: BLOBS_STREAM, subjects: [`$O.${BLOBS_BUCKET}.C.>`, `$O.${BLOBS_BUCKET}.M.>`] },
  ...Object.values(BUCKETS).map((bucket) => ({
    name: `KV_${bucket}`,
    subjects: [`$KV.${bucket}.>`],
    max_msgs_per_subject: 1,
    max_age: nanos(BUCKET_TTL_MS[bucket] ?? 0),
  })),
].map((config) => ({ ...config, ...ERASURE_PROTECTION, discard: DiscardPolicy.New }));

/** Describes how a store with `actual` could lose acknowledged data that one with `expected` keeps. */
export function findConfigViolation(actual: StreamConfig, expected: StoreConfig): string | undefined {
  if (actual.storage !== "file") return "is not stored in files";
  if (actual.persist_mode === "async") return "acknowledges a write before it is on disk (persist_mode is async)";

  const discardsMessages =
    actual.retention !== "limits" ||
    actual.discard !== DiscardPolicy.New ||
    actual.max_age !== (expected.max_age ?? 0) ||
    (actual.max_msgs_per_subject > 0 && expected.max_msgs_per_subject === undefined);
  return discardsMessages ? "discards old messages" : undefined;
}

/** A server rejects `allow_rollup_hdrs` together with `deny_purge`. */
export function isErasable({ deny_delete, deny_purge }: StreamConfig): boolean {
  return !deny_delete || !deny_purge;
}
