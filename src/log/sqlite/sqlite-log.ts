import { mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { renameDurably } from "../../cell/atomic-write.js";
import { MAX_SOURCE_NUMBER } from "../../events/ids.js";
import {
  ExpectedVersionConflictError,
  type Head,
  type Log,
  LogUnavailableError,
  type StoredEvent,
  throwSourceLimitError,
} from "../log.js";
import { LOG_FILE, SqliteReader, wrapOpenErrors } from "./sqlite-reader.js";
import { WriterThread } from "./writer-thread.js";

const SQLITE_BUSY = 5;
const LOCK_FILE = "lock.db";
/** The name of a log until it is wholly restored, and the prefix of SQLite's files beside it. */
const RESTORING_FILE = "restoring.db";

/** The embedded log: one SQLite file, read on this thread and written on another. */
export class SqliteLog extends SqliteReader implements Log {
  private readonly resources: AsyncDisposableStack;

  private constructor(
    path: string,
    private readonly writer: WriterThread,
    stack: AsyncDisposableStack,
  ) {
    super(pathToFileURL(path), 0);
    this.resources = stack.move();
  }

  /** Creates the log if it is missing, and locks `directory` against other writers. */
  static override open(directory: string): Promise<SqliteLog> {
    return wrapOpenErrors(directory, async () => {
      await using stack = new AsyncDisposableStack();
      lockDirectory(directory, stack);

      // Only a new file gets tables: one that has lost them must not be accepted as an empty log.
      const path = resolve(directory, LOG_FILE);
      const size = statSync(path, { throwIfNoEntry: false })?.size;
      if (size === 0) throw new Error(`${LOG_FILE} is empty. Restore a backup, or remove it to start a new log`);
      if (size === undefined) assertNoPartOfLog(directory);
      else await assertNoMissingEvents(directory);

      return new SqliteLog(path, stack.use(await WriterThread.start(path, size === undefined)), stack);
    });
  }

  /** Creates a log in an empty `directory`. It becomes the directory's log only once `fill` has resolved. */
  static async restore<Result>(directory: string, fill: (log: Log) => Promise<Result>): Promise<Result> {
    await using lock = new AsyncDisposableStack();
    const path = resolve(directory, RESTORING_FILE);

    const log = await wrapOpenErrors(directory, async () => {
      // The first check leaves a directory that is refused unchanged. The second is under the lock.
      assertEmpty(directory);
      lockDirectory(directory, lock);
      assertEmpty(directory);
      removeRestoringFiles(directory);
      lock.defer(() => removeRestoringFiles(directory));

      await using stack = new AsyncDisposableStack();
      return new SqliteLog(path, stack.use(await WriterThread.start(path, true)), stack);
    });

    const result = await fill(log).finally(() => log.close());
    await renameDurably(path, resolve(directory, LOG_FILE));
    return result;
  }

  async claimSourceNumber(source: string): Promise<number> {
    const sql = "INSERT OR IGNORE INTO sources (id) SELECT ? WHERE (SELECT count(*) FROM sources) < ?";
    await this.writer.commit({ sql, rows: [[source, MAX_SOURCE_NUMBER]] });
    return (await this.listSources()).find(({ id }) => id === source)?.number ?? throwSourceLimitError();
  }

  async append(source: string, expectedHead: Head, events: readonly StoredEvent[]): Promise<void> {
    const applied = await this.writer.commit({
      sql: "INSERT INTO events VALUES (?, ?, ?, ?)",
      rows: events.map(({ seq, hash, text }) => [source, seq, hash, text]),
      expectedHead: { source, seq: expectedHead.seq, hash: expectedHead.hash },
    });
    if (!applied) throw new ExpectedVersionConflictError(source, expectedHead);
  }

  async setLastCheckpoint(source: string, { seq, hash }: Head): Promise<void> {
    const sql = `INSERT INTO checkpoints VALUES (?, ?, ?)
                 ON CONFLICT DO UPDATE SET seq = excluded.seq, hash = excluded.hash WHERE excluded.seq > seq`;
    await this.writer.commit({ sql, rows: [[source, seq, hash]] });
  }

  async putBlob(sha256: string, bytes: Uint8Array): Promise<void> {
    await this.writer.commit({ sql: "INSERT OR IGNORE INTO blobs VALUES (?, ?)", rows: [[sha256, bytes]] });
  }

  override async close(): Promise<void> {
    await super.close();
    await this.resources.disposeAsync();
  }
}

async function assertNoMissingEvents(directory: string): Promise<void> {
  const reader = await SqliteReader.open(directory);
  const cause = await reader.describeMissingEvents().finally(() => reader.close());
  if (cause) throw new Error(cause);
}

/** A new log would hide the one that these files belong to. */
function assertNoPartOfLog(directory: string): void {
  if (listRestoringFiles(directory).length > 0) {
    throw new Error("a restore into it did not finish. Run `holdpoint restore` again");
  }
  if (statSync(resolve(directory, `${LOG_FILE}-wal`), { throwIfNoEntry: false })?.size) {
    throw new Error(`${LOG_FILE} is missing. Put it back, or remove ${LOG_FILE}-wal too to start a new log`);
  }
}

function assertEmpty(directory: string): void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const ignored = [LOCK_FILE, `${LOCK_FILE}-journal`, "lost+found", ...listRestoringFiles(directory)];
  const name = readdirSync(directory).find((each) => !ignored.includes(each));
  if (name === undefined) return;

  throw new LogUnavailableError(
    `${directory} is not empty: it holds ${name}. A restore overwrites nothing. Move it aside, or choose another --data.`,
  );
}

function listRestoringFiles(directory: string): string[] {
  return readdirSync(directory).filter((name) => name.startsWith(RESTORING_FILE));
}

function removeRestoringFiles(directory: string): void {
  for (const name of listRestoringFiles(directory)) rmSync(resolve(directory, name));
}

/** An exclusive transaction is a file lock that the operating system releases however the process ends. */
function lockDirectory(directory: string, stack: AsyncDisposableStack): void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const lockDatabase = stack.use(new DatabaseSync(resolve(directory, LOCK_FILE)));
  try {
    lockDatabase.exec("BEGIN EXCLUSIVE");
  } catch (error) {
    if ((error as { errcode?: number }).errcode !== SQLITE_BUSY) throw error;
    throw new LogUnavailableError(
      `Another Holdpoint is running on ${directory}. Stop it, or choose another --data directory.`,
    );
  }
}
