import type { NatsConnection } from "@nats-io/transport-node";
import { z } from "zod";
import { KvTable } from "../nats/kv-table.js";
import { subscribeJson } from "../nats/messages.js";
import { BUCKETS } from "../nats/store-configs.js";
import { retryTransientErrors } from "../nats/stores.js";
import { SUBJECTS } from "../nats/subjects.js";
import { TokenRecord, type TokenStore } from "./tokens.js";

const REFRESH_INTERVAL_MS = 500;
/** A cache older than this may have missed a revocation. */
const MAX_STALENESS_MS = 3000;

/** Token hashes in JetStream KV. Each node caches them, so that stops authenticate while JetStream is down. */
export class KvTokenStore implements TokenStore {
  private lastRefreshMs = Number.NEGATIVE_INFINITY;

  private constructor(
    private readonly connection: NatsConnection,
    private readonly tokens: KvTable<TokenRecord>,
    /** Sign-in links and sessions. The broker expires them, and the markers of their removal. */
    private readonly sessions: KvTable<TokenRecord>,
  ) {}

  static async open(connection: NatsConnection): Promise<KvTokenStore> {
    const openTable = (bucket: string) => KvTable.open(connection, bucket, TokenRecord);
    const store = new KvTokenStore(connection, await openTable(BUCKETS.tokens), await openTable(BUCKETS.sessions));
    await retryTransientErrors(() => store.refresh());
    return store;
  }

  get isCurrent(): boolean {
    return performance.now() - this.lastRefreshMs < MAX_STALENESS_MS;
  }

  find(hash: string): TokenRecord | undefined {
    return this.getTable(hash).rows.get(hash)?.value;
  }

  /** Also true for a revoked token. */
  hasEverStored(hash: string): boolean {
    return this.tokens.rows.has(hash);
  }

  async put(hash: string, record: TokenRecord): Promise<void> {
    await retryTransientErrors(() => (record.pass ? this.sessions : this.tokens).put(hash, record));
    await this.notifyNodes();
  }

  async remove(hash: string): Promise<boolean> {
    const isRemoved = await retryTransientErrors(() => this.removeRow(hash));
    await this.notifyNodes();
    return isRemoved;
  }

  async entries(): Promise<[string, TokenRecord][]> {
    await retryTransientErrors(() => this.refresh());
    return [...this.tokens.rows, ...this.sessions.rows].flatMap(([hash, { value }]) =>
      value ? [[hash, value] as [string, TokenRecord]] : [],
    );
  }

  /** Refreshes the cache periodically and on notification, until the returned function is called. */
  startRefreshing(): () => void {
    const timer = setInterval(() => this.refresh().catch(() => {}), REFRESH_INTERVAL_MS);
    const unsubscribe = subscribeJson(this.connection, SUBJECTS.tokens, (_, message) => {
      this.refresh()
        .then(() => message.respond())
        .catch(() => {});
    });

    return () => {
      clearInterval(timer);
      unsubscribe();
    };
  }

  /** Release 0.1.0 stored sessions with the tokens. */
  private getTable(hash: string): KvTable<TokenRecord> {
    return this.sessions.rows.has(hash) ? this.sessions : this.tokens;
  }

  /** Returns false if the row is absent, or if another writer removed it first. */
  private async removeRow(hash: string): Promise<boolean> {
    await this.refresh();
    const table = this.getTable(hash);

    for (let row = table.rows.get(hash); row?.value; row = table.rows.get(hash)) {
      if (await table.compareAndRemove(hash, row.revision)) return true;
    }
    return false;
  }

  private async refresh(): Promise<void> {
    const startMs = performance.now();
    await Promise.all([this.tokens.refresh(), this.sessions.refresh()]);
    this.sessions.evictExpiredRows();
    this.lastRefreshMs = Math.max(this.lastRefreshMs, startMs);
  }

  /** Waits until every node with a lease has refreshed, or until its cache has exceeded `MAX_STALENESS_MS`. */
  private async notifyNodes(): Promise<void> {
    const leases = await KvTable.open(this.connection, BUCKETS.leases, z.object({}));
    await retryTransientErrors(() => leases.refresh());

    const maxMessages = [...leases.rows.values()].filter(({ value }) => value).length;
    if (maxMessages === 0) return;

    try {
      const options = { strategy: "count", maxMessages, maxWait: MAX_STALENESS_MS } as const;
      for await (const _ of await this.connection.requestMany(SUBJECTS.tokens, "", options));
    } catch {
      // No responders. A node that is not subscribed refreshes within `MAX_STALENESS_MS` or stops using its cache.
    }
  }
}
