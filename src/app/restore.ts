import { statSync } from "node:fs";
import { Journal } from "../bridge/journal.js";
import { decideStops } from "../decisions/invalidation.js";
import { BundleReader } from "../log/bundle/bundle-reader.js";
import { readEvent, readStoredEvent } from "../log/chain.js";
import { copyLog } from "../log/copy.js";
import { type Log, type LogReader, LogUnavailableError } from "../log/log.js";
import { SqliteLog } from "../log/sqlite/sqlite-log.js";
import { getVerifiedHead } from "../log/verify.js";
import { type NatsAddress, NatsError } from "../nats/address.js";
import { withWritableJetStreamLog } from "./broker.js";
import { type LogLocation, withLogReader } from "./log-reader.js";
import { createSqliteErrorHandler } from "./sqlite-errors.js";

/**
 * Restores the bundle or copied data directory at `path` into the empty store at `target`. Every source is stopped and
 * no token is copied, because a stop or a revocation may have come after the backup.
 */
export function restoreLog(path: string, target: LogLocation) {
  const { data, nats } = target;
  const isDirectory = statSync(path, { throwIfNoEntry: false })?.isDirectory();

  return withLogReader(isDirectory ? undefined : path, { data: path }, async (backup) => {
    await assertWholeLog(backup, path);
    const head = await getVerifiedHead(backup);
    const lacks_newest_events = (await backup.describeMissingEvents?.()) !== undefined;
    const sources = await (nats === undefined
      ? SqliteLog.restore(data, (log) => copyAndStop(backup, head, log)).catch(createSqliteErrorHandler(data))
      : restoreToBroker(backup, head, { ...target, nats }));
    return { head, sources, lacks_newest_events };
  });
}

async function assertWholeLog(backup: LogReader, path: string): Promise<void> {
  const sources = await backup.listSources();
  const isExcerpt =
    (backup instanceof BundleReader && backup.isPartial) ||
    sources.some(({ id, number }, index) => number !== index + 1 || backup.getOrigin?.(id));
  if (isExcerpt)
    throw new LogUnavailableError(`${path} holds only part of a log. \`holdpoint backup\` writes all of it.`);
}

/** Nodes refuse the log while it is marked as being copied. A stream cannot be emptied, so a second run resumes. */
function restoreToBroker(backup: LogReader, head: string, address: NatsAddress) {
  return withWritableJetStreamLog(address, async (log, tokens) => {
    const hasLog = (await log.listSources()).length > 0 && !(await log.isCopyInProgress());
    if (hasLog || (await tokens.entries()).length > 0) {
      const contents = hasLog ? "a log" : "tokens";
      throw new NatsError(`This broker is not empty: it holds ${contents}. A restore overwrites nothing.`);
    }

    await log.setCopyInProgress(true);
    const sources = await copyAndStop(backup, head, log);
    await log.setCopyInProgress(false);
    return sources;
  });
}

/** Returns each source's event count in `backup`, and the time of its last event. */
async function copyAndStop(backup: LogReader, head: string, target: Log) {
  const ends = await Array.fromAsync(await backup.listSources(), async ({ id }) => {
    return { id, end: await backup.getHead(id) };
  });
  const started = ends.flatMap(({ id, end }) => (end ? { id, ...end } : []));

  // The first stop is appended only after the copy is verified.
  const [first] = started;
  if (!first) throw new LogUnavailableError("The backup has no events.");
  if (!(await hasRestoreStop(target, first.id, first.seq, head))) {
    await copyLog(backup, target);
    if ((await getVerifiedHead(target)) !== head) throw new LogUnavailableError("The log changed during the restore.");
  }

  return Array.fromAsync(started, async ({ id, seq }) => {
    const { at } = await readEvent(backup, id, seq);
    if (!(await hasRestoreStop(target, id, seq, head))) await appendRestoreStop(target, id, head, at);
    return { id, events: seq, last_event_at: at };
  });
}

/** The id names the backup, so that only a restore of the same backup resumes. */
function formatStopId(head: string): string {
  return `stop_restored_${head.slice(0, 16)}`;
}

async function hasRestoreStop(target: LogReader, source: string, lastSeq: number, head: string): Promise<boolean> {
  const next = await readStoredEvent(target, source, lastSeq + 1);
  return next !== undefined && JSON.parse(next.text).stop_id === formatStopId(head);
}

async function appendRestoreStop(target: Log, source: string, head: string, lastEventMs: number): Promise<void> {
  const journal = await Journal.open(target, source);
  const end = new Date(lastEventMs).toISOString();
  const message = `The log was restored from a backup that ends at ${end}. Any later move or stop is not in it.`;
  const stop = { stop_id: formatStopId(head), by: "bridge", code: "restored", message } as const;
  await journal.commit(decideStops(journal.state, [stop]), Date.now());
}
