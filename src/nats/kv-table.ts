import type { JetStreamManager } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import type { NatsConnection } from "@nats-io/transport-node";
import type { z } from "zod";
import { tryParseJson } from "../events/json.js";
import { BUCKET_TTL_MS } from "./store-configs.js";
import { getNextMessage, openJetStream, tryConditionalWrite } from "./stores.js";
import { decodeSubjectToken, encodeSubjectToken } from "./subjects.js";

/** Short, so that a request lost with a server does not cost a node its lease. */
const REQUEST_TIMEOUT_MS = 1000;

/**
 * A KV bucket with an in-memory cache. The cache is polled, because a failed watch looks like
 * an unchanged bucket and would hide a revocation.
 */
export class KvTable<Value> {
  /** `value` is undefined if the key was removed or its value is invalid. */
  readonly rows = new Map<string, { value: Value | undefined; revision: number; cachedMs: number }>();
  private position = 0;
  private currentRead: Promise<void> = Promise.resolve();
  private nextRead: Promise<void> | undefined;

  private constructor(
    private readonly manager: JetStreamManager,
    private readonly kv: KV,
    private readonly bucket: string,
    private readonly schema: z.ZodType<Value>,
  ) {}

  static async open<Value>(connection: NatsConnection, bucket: string, schema: z.ZodType<Value>) {
    const manager = await openJetStream(connection, REQUEST_TIMEOUT_MS);
    return new KvTable(manager, await new Kvm(manager.jetstream()).open(bucket), bucket, schema);
  }

  /** On resolution `rows` has every change made before the call. Queued callers share one read. */
  refresh(): Promise<void> {
    this.nextRead ??= this.currentRead.then(() => {
      this.nextRead = undefined;
      return this.readChanges();
    });
    this.currentRead = this.nextRead.catch(() => {});
    return this.nextRead;
  }

  async put(key: string, value: Value, options?: { previousSeq: number }): Promise<void> {
    this.cacheRow(key, value, await this.kv.put(encodeSubjectToken(key), JSON.stringify(value), options));
  }

  /** Writes only if the key is still at `revision`, which is 0 for one that was never written. */
  compareAndSwap(key: string, value: Value, revision: number): Promise<boolean> {
    return tryConditionalWrite(this.put(key, value, { previousSeq: revision }));
  }

  /** Removes the key only if it is still at `revision`. */
  async compareAndRemove(key: string, revision: number): Promise<boolean> {
    const isRemoved = await tryConditionalWrite(this.kv.delete(encodeSubjectToken(key), { previousSeq: revision }));
    await this.refresh();
    return isRemoved;
  }

  /** The server expires a bucket's keys without notice, so the cache must expire them too. */
  evictExpiredRows(): void {
    const oldestMs = performance.now() - (BUCKET_TTL_MS[this.bucket] ?? Infinity);
    for (const [key, { cachedMs }] of this.rows) if (cachedMs < oldestMs) this.rows.delete(key);
  }

  evict(key: string): void {
    this.rows.delete(key);
  }

  async remove(key: string): Promise<void> {
    await this.kv.delete(encodeSubjectToken(key));
    await this.refresh();
  }

  private async readChanges(): Promise<void> {
    const prefix = `$KV.${this.bucket}.`;

    for (;;) {
      const message = await getNextMessage(this.manager, `KV_${this.bucket}`, `${prefix}>`, this.position + 1);
      if (!message) return;

      const value = this.schema.safeParse(tryParseJson(message.string())).data;
      this.cacheRow(decodeSubjectToken(message.subject.slice(prefix.length)), value, message.seq);
      this.position = Math.max(this.position, message.seq);
    }
  }

  private cacheRow(key: string, value: Value | undefined, revision: number): void {
    if (revision > (this.rows.get(key)?.revision ?? 0))
      this.rows.set(key, { value, revision, cachedMs: performance.now() });
  }
}
