import { GENESIS, iterateEvents, readStoredEvent } from "./chain.js";
import { readCheckpoint } from "./load.js";
import { type Head, type Log, type LogReader, LogUnavailableError, type StoredEvent } from "./log.js";
import { loadModel, storeModel } from "./models.js";

/** Below a broker's usual message limit, even at three bytes per character. */
const MAX_COMMIT_LENGTH = 200_000;

/** Throws unless `target` is empty or a prefix of `log`. */
export async function assertCopyable(log: LogReader, target: LogReader): Promise<void> {
  const sources = await log.listSources();

  for (const { id, number } of await target.listSources()) {
    const head = await target.getHead(id);
    const isSameSource = sources.some((source) => source.id === id && source.number === number);
    if (isSameSource && (!head || (await readStoredEvent(log, id, head.seq))?.hash === head.hash)) continue;
    throw new LogUnavailableError(`The target holds another log already, or a later one: its source ${id} differs.`);
  }
}

/**
 * Copies `log` byte for byte, verifying its chain, and returns the number of events added.
 * It resumes an interrupted copy. Neither log may have another writer.
 */
export async function copyLog(log: LogReader, target: Log): Promise<number> {
  await assertCopyable(log, target);
  const copiedModels = new Set<string>();
  let eventCount = 0;

  for (const { id } of await log.listSources()) {
    await target.claimSourceNumber(id);
    let head: Head = (await target.getHead(id)) ?? GENESIS;
    let commit: StoredEvent[] = [];
    let commitLength = 0;
    let checkpoint: Head | undefined;

    const flushCommit = async () => {
      if (commit.length > 0) await target.append(id, head, commit);
      head = commit.at(-1) ?? head;
      eventCount += commit.length;
      [commit, commitLength] = [[], 0];
    };

    for await (const { event, stored } of iterateEvents(log, id, head)) {
      if (event.type === "checkpointed") {
        await target.putBlob(event.state_sha256, await readCheckpoint(log, event));
        checkpoint = stored;
      }
      if (event.type === "source_started" && !copiedModels.has(event.setup.model_sha256)) {
        await storeModel(target, await loadModel(log, event.setup.model_sha256));
        copiedModels.add(event.setup.model_sha256);
      }
      if (commitLength + stored.text.length > MAX_COMMIT_LENGTH) await flushCommit();
      commit.push(stored);
      commitLength += stored.text.length;
    }
    await flushCommit();

    checkpoint ??= await log.getLastCheckpoint(id);
    if (checkpoint) await target.setLastCheckpoint(id, checkpoint);
  }
  return eventCount;
}
