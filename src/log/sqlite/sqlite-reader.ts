import { accessSync, constants, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type SQLTagStore } from "node:sqlite";
import { setImmediate } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { type Head, type LogReader, LogUnavailableError, type NumberedSource, type StoredEvent } from "../log.js";

export const LOG_FILE = "log.db";

/** Preparing it fails if a table or a column is missing. */
const SCHEMA_CHECK = `SELECT id, number, text, sha256, bytes
                      FROM sources, blobs, events JOIN checkpoints USING (source, seq, hash)`;

/**
 * Reads an embedded log on a read-only connection, which sees only commits and never syncs or checkpoints.
 * A damaged row can hold a value of any type, so values are cast for verification to report it.
 */
export class SqliteReader implements LogReader {
  private readonly sql: SQLTagStore;
  private readonly walPath: string;

  protected constructor(url: URL, timeoutMs: number) {
    using stack = new DisposableStack();
    this.sql = stack.use(new DatabaseSync(url, { readOnly: true, timeout: timeoutMs })).createTagStore();
    this.sql.db.prepare(SCHEMA_CHECK);
    this.walPath = `${fileURLToPath(url)}-wal`;
    stack.move();
  }

  /** Safe while a bridge is running on `directory`. */
  static async open(directory: string): Promise<SqliteReader> {
    const url = pathToFileURL(join(directory, LOG_FILE));
    if (!existsSync(url)) throw new LogUnavailableError(`There is no log in ${directory}: ${LOG_FILE} is missing.`);

    // SQLite cannot create its WAL index in a read-only directory, and a closed log needs none.
    if (!isWritable(directory) && !existsSync(join(directory, `${LOG_FILE}-wal`))) url.search = "immutable=1";
    return wrapOpenErrors(directory, async () => new SqliteReader(url, 2000));
  }

  async listSources() {
    return this.sql.all`SELECT id, number FROM sources ORDER BY number` as unknown as NumberedSource[];
  }

  async getHead(source: string) {
    return this.sql.get`SELECT CAST(seq AS REAL) AS seq, hash FROM events
      WHERE source = ${source} ORDER BY events.seq DESC LIMIT 1` as Head | undefined;
  }

  async *read(source: string, from: number, to = Number.MAX_SAFE_INTEGER) {
    while (from <= to) {
      const events = this.sql.all`SELECT CAST(seq AS REAL) AS seq, CAST(hash AS TEXT) AS hash,
        CAST(text AS TEXT) AS text FROM events WHERE source = ${source} AND events.seq BETWEEN ${from} AND ${to}
        ORDER BY events.seq LIMIT 100` as unknown as StoredEvent[];
      const last = events.at(-1);
      if (!last) return;

      yield events;
      from = last.seq + 1;
      // A long read must not delay a stop.
      if (from <= to) await setImmediate();
    }
  }

  async getLastCheckpoint(source: string) {
    const row = this.sql.get`SELECT CAST(seq AS REAL) AS seq, hash FROM checkpoints WHERE source = ${source}`;
    return row as Head | undefined;
  }

  async getBlob(sha256: string) {
    const row = this.sql.get`SELECT CAST(bytes AS BLOB) AS bytes FROM blobs WHERE sha256 = ${sha256}`;
    return row?.bytes as Uint8Array | undefined;
  }

  /** The writer sets `user_version` to 1 in the database file while later commits are in the WAL. */
  async describeMissingEvents() {
    const isMarked = this.sql.get`PRAGMA user_version`?.user_version === 1;
    if (!isMarked || statSync(this.walPath, { throwIfNoEntry: false })?.size) return undefined;

    return (
      `${LOG_FILE} has no orderly end, and is without the ${LOG_FILE}-wal that holds its newest events. ` +
      "Put that file back, or accept the loss with `holdpoint restore DIRECTORY --data NEW_DIRECTORY`. " +
      "To copy a log safely, use `holdpoint backup`."
    );
  }

  async close() {
    this.sql.db[Symbol.dispose]();
  }
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Converts SQLite and file system errors to a `LogUnavailableError` that names `directory`. */
export function wrapOpenErrors<Result>(directory: string, open: () => Promise<Result>): Promise<Result> {
  return open().catch((error) => {
    if (error instanceof LogUnavailableError) throw error;
    throw new LogUnavailableError(`The log in ${directory} cannot be opened: ${error.message}`, { cause: error });
  });
}
