import { MAX_SOURCE_NUMBER } from "../events/ids.js";
import { GENESIS, isSameHead } from "./chain.js";
import { ExpectedVersionConflictError, type Head, type Log, type StoredEvent, throwSourceLimitError } from "./log.js";

const BATCH_SIZE = 500;

/** A volatile log, for tests and for embedding. */
export class MemoryLog implements Log {
  private readonly numbers = new Map<string, number>();
  private readonly events = new Map<string, StoredEvent[]>();
  private readonly checkpoints = new Map<string, Head>();
  private readonly blobs = new Map<string, Uint8Array>();

  async listSources() {
    return [...this.numbers].map(([id, number]) => ({ id, number }));
  }

  async claimSourceNumber(source: string) {
    const { size } = this.numbers;
    return this.numbers.getOrInsertComputed(source, () =>
      size < MAX_SOURCE_NUMBER ? size + 1 : throwSourceLimitError(),
    );
  }

  async getHead(source: string) {
    const last = this.events.get(source)?.at(-1);
    return last && { seq: last.seq, hash: last.hash };
  }

  async *read(source: string, from: number, to = Infinity) {
    const events = this.events.get(source) ?? [];
    for (let start = from - 1; start < Math.min(to, events.length); start += BATCH_SIZE) {
      yield events.slice(start, Math.min(to, start + BATCH_SIZE));
    }
  }

  async append(source: string, expectedHead: Head, events: readonly StoredEvent[]) {
    const stored = this.events.getOrInsert(source, []);
    if (!isSameHead(expectedHead, stored.at(-1) ?? GENESIS))
      throw new ExpectedVersionConflictError(source, expectedHead);
    for (const event of events) stored.push(event);
  }

  async getLastCheckpoint(source: string) {
    return this.checkpoints.get(source);
  }

  async setLastCheckpoint(source: string, { seq, hash }: Head) {
    if (seq > (this.checkpoints.get(source)?.seq ?? 0)) this.checkpoints.set(source, { seq, hash });
  }

  async getBlob(sha256: string) {
    return this.blobs.get(sha256);
  }

  async putBlob(sha256: string, bytes: Uint8Array) {
    this.blobs.getOrInsert(sha256, bytes);
  }

  async close() {}
}
