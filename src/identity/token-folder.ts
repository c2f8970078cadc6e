import { existsSync, readFileSync } from "node:fs";
import { readdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import { syncDirectory, writeFileAtomically } from "../cell/atomic-write.js";
import { Sha256 } from "../events/values.js";
import { TokenRecord, type TokenStore } from "./tokens.js";

/** One file per token hash. Each lookup checks that it exists, so changes apply immediately without locks. */
export class TokenFolder implements TokenStore {
  private readonly directory: string;
  /** Token files are immutable, so each is parsed once. */
  private readonly cache = new Map<string, TokenRecord>();

  constructor(dataDirectory: string) {
    this.directory = join(dataDirectory, "tokens");
  }

  find(hash: string): TokenRecord | undefined {
    const path = join(this.directory, hash);
    const record = existsSync(path) ? (this.cache.get(hash) ?? readRecord(path)) : undefined;

    if (record) this.cache.set(hash, record);
    else this.cache.delete(hash);
    return record;
  }

  async put(hash: string, record: TokenRecord): Promise<void> {
    await writeFileAtomically(join(this.directory, hash), JSON.stringify(record), { secret: true });
  }

  async remove(hash: string): Promise<boolean> {
    this.cache.delete(hash);
    return unlink(join(this.directory, hash)).then(
      () => syncDirectory(this.directory).then(() => true),
      (error) => (error.code === "ENOENT" ? false : Promise.reject(error)),
    );
  }

  async entries(): Promise<[string, TokenRecord][]> {
    const names = existsSync(this.directory) ? await readdir(this.directory) : [];
    return names.flatMap((hash) => {
      const record = Sha256.safeParse(hash).success ? this.find(hash) : undefined;
      return record ? [[hash, record] as [string, TokenRecord]] : [];
    });
  }
}

function readRecord(path: string): TokenRecord | undefined {
  try {
    return TokenRecord.parse(JSON.parse(readFileSync(path, "utf8")));
  } catch {
    return undefined;
  }
}
