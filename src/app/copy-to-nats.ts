import type { KvTokenStore } from "../identity/kv-token-store.js";
import { TokenFolder } from "../identity/token-folder.js";
import type { TokenStore } from "../identity/tokens.js";
import { assertCopyable, copyLog } from "../log/copy.js";
import { SqliteLog } from "../log/sqlite/sqlite-log.js";
import { SqliteReader } from "../log/sqlite/sqlite-reader.js";
import { getVerifiedHead } from "../log/verify.js";
import { type NatsAddress, NatsError } from "../nats/address.js";
import { withWritableJetStreamLog } from "./broker.js";

/** Copies the log and tokens in `directory` to JetStream, and verifies both logs. */
export async function copyToNats(directory: string, address: NatsAddress) {
  // The reader rejects a directory without a log. The writer's lock prevents appends during the copy.
  await (await SqliteReader.open(directory)).close();
  await using resources = new AsyncDisposableStack();
  const embedded = resources.adopt(await SqliteLog.open(directory), (log) => log.close());
  const head = await getVerifiedHead(embedded);

  return await withWritableJetStreamLog(address, async (target, targetTokens) => {
    await assertCopyable(embedded, target);

    await target.setCopyInProgress(true);
    const events = await copyLog(embedded, target);
    if ((await getVerifiedHead(target)) !== head) throw new NatsError("The log on NATS changed during the copy.");

    const tokens = await copyTokens(new TokenFolder(directory), targetTokens);
    await target.setCopyInProgress(false);
    return { events, tokens, head };
  });
}

/** Skips tokens that `to` has ever stored, so that a repeated copy cannot undo a revocation. */
async function copyTokens(from: TokenStore, to: KvTokenStore): Promise<number> {
  const tokens = (await from.entries()).filter(([hash, { pass }]) => !pass && !to.hasEverStored(hash));
  for (const [hash, record] of tokens) await to.put(hash, record);
  return tokens.length;
}
