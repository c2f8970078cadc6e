import type { TokenRecord, TokenStore } from "./tokens.js";

export class MemoryTokenStore implements TokenStore {
  private readonly records = new Map<string, TokenRecord>();

  find(hash: string): TokenRecord | undefined {
    return this.records.get(hash);
  }

  async put(hash: string, record: TokenRecord): Promise<void> {
    this.records.set(hash, record);
  }

  async remove(hash: string): Promise<boolean> {
    return this.records.delete(hash);
  }

  async entries(): Promise<[string, TokenRecord][]> {
    return [...this.records];
  }
}
