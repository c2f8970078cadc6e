import { z } from "zod";
import { Setup } from "../events/setup.js";
import { Identifier, Sha256 } from "../events/values.js";

/** Keyed by node id. One lease covers all of the node's sources. */
export const Lease = z.object({
  /** A digest of every source's setup. Nodes with equal digests are interchangeable. */
  cell_digest: Sha256,
});
export type Lease = z.infer<typeof Lease>;

/** Keyed by source id. A claim only selects the owner; the log fences other writers. */
export const Claim = z.object({
  /** null once the source has been released. */
  node: Identifier.nullable(),
  setup_digest: Sha256,
  /** Undefined if another version of Holdpoint wrote an unreadable one. */
  setup: Setup.optional().catch(undefined),
});
export type Claim = z.infer<typeof Claim>;

/** A shared table with a local cache. A call that rejects may still have taken effect. */
export interface SharedTable<Value> {
  /** A removed key keeps its row, without a value. Every write gives a row a new revision. */
  readonly rows: ReadonlyMap<string, { value: Value | undefined; revision: number }>;
  /** Removes a row from the cache until its next write. */
  evict(key: string): void;
  refresh(): Promise<void>;
  put(key: string, value: Value): Promise<void>;
  /** Writes and returns true only if the row is at `revision` (0: no row). */
  compareAndSwap(key: string, value: Value, revision: number): Promise<boolean>;
  remove(key: string): Promise<void>;
}
