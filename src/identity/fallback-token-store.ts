import { setTimeout as delay } from "node:timers/promises";
import type { TokenRecord, TokenStore } from "./tokens.js";

const STORE_TIMEOUT_MS = 1000;

/**
 * Keeps a sign-in link or session in memory if `store` cannot take it, so that a person can sign in and stop while the
 * disk is full or JetStream is down. Such a record ends with the process, or when its token is revoked.
 */
export class FallbackTokenStore implements TokenStore {
  private readonly unstored = new Map<string, TokenRecord>();

  constructor(private readonly store: TokenStore) {}

  find(hash: string): TokenRecord | undefined {
    return this.unstored.get(hash) ?? this.store.find(hash);
  }

  async put(hash: string, record: TokenRecord): Promise<void> {
    if (!record.pass) return this.store.put(hash, record);
    // A link works once, so it must not be in memory while a pending write may show it to other nodes.
    if (record.pass.kind === "link")
      return this.store.put(hash, record).catch(() => void this.unstored.set(hash, record));

    this.unstored.set(hash, record);
    // A record that was removed during a slow write must not return with it.
    const writing = this.store.put(hash, record).then(async () => {
      if (!this.unstored.delete(hash)) await this.store.remove(hash);
    });
    await settleOrTimeOut(writing);
  }

  async remove(hash: string): Promise<boolean> {
    const isOnlyInMemory = this.unstored.delete(hash) && !this.store.find(hash);
    return isOnlyInMemory || this.store.remove(hash);
  }

  async entries(): Promise<[string, TokenRecord][]> {
    const stored = await settleOrTimeOut(this.store.entries());
    return [...new Map([...(stored ?? []), ...this.unstored])];
  }
}

/** Resolves to undefined if `operation` rejects or takes longer than `STORE_TIMEOUT_MS`. */
function settleOrTimeOut<Result>(operation: Promise<Result>): Promise<Result | undefined> {
  return Promise.race([operation.catch(() => undefined), delay(STORE_TIMEOUT_MS, undefined, { ref: false })]);
}
