/**
 * The thread that writes the log, so that a disk sync never delays a stop. Queued writes share one commit.
 * It imports no project code, so Node can also run it from the TypeScript source.
 */
import { renameSync, writeFileSync } from "node:fs";
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import type { Head } from "../log.js";

/** Runs `sql` once for each of `rows`, if there is no `expectedHead` or the source ends at it. */
export interface WriteRequest {
  sql: string;
  rows: SQLInputValue[][];
  expectedHead?: Head & { source: string };
}

export type WriteResult = { applied: boolean } | { error: { message: string; code: unknown } };

const SCHEMA = `
  BEGIN;
  CREATE TABLE sources (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
  CREATE TABLE events (
    source TEXT NOT NULL, seq INTEGER NOT NULL, hash TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (source, seq));
  CREATE TABLE checkpoints (source TEXT PRIMARY KEY, seq INTEGER NOT NULL, hash TEXT NOT NULL);
  CREATE TABLE blobs (sha256 TEXT PRIMARY KEY, bytes BLOB NOT NULL);
  COMMIT;`;

/** SQLite's default interval between WAL checkpoints. */
const CHECKPOINT_FRAMES = 1000;

if (workerData.isNew) createDatabase(workerData.path);

const port = parentPort as MessagePort;
const database = new DatabaseSync(workerData.path, { timeout: 2000 });
const statements = new Map<string, StatementSync>();
/** Whether this writer has set `user_version` to 1 in the database file itself. */
let isFileMarked = false;
let framesAfterCheckpoint = 0;

database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0");
database.exec("PRAGMA busy_timeout = 0");
const selectHead = database.prepare("SELECT seq, hash FROM events WHERE source = ? ORDER BY seq DESC LIMIT 1");

/** The file appears under `path` only with its tables, and only its owner can read it. */
function createDatabase(path: string): void {
  const temporaryPath = `${path}.new`;
  writeFileSync(temporaryPath, "", { mode: 0o600 });

  const created = new DatabaseSync(temporaryPath);
  created.exec(`PRAGMA journal_mode = WAL; ${SCHEMA} PRAGMA wal_checkpoint(TRUNCATE)`);
  created.close();
  renameSync(temporaryPath, path);
}

function runWalCheckpoint(mode: "NOOP" | "PASSIVE") {
  return database.prepare(`PRAGMA wal_checkpoint(${mode})`).get() as { log: number; checkpointed: number };
}

/**
 * Moves the WAL's commits into the database file, and leaves `user_version` at 1 there and at 0 in the WAL. A reader
 * that sees 1 and no WAL therefore knows that the two were separated. Any other checkpoint makes the file whole, and 0.
 */
function checkpointAndMarkFile(): void {
  try {
    database.exec("PRAGMA user_version = 1");
    const { log, checkpointed } = runWalCheckpoint("PASSIVE");
    database.exec("PRAGMA user_version = 0");
    isFileMarked ||= checkpointed === log;
    framesAfterCheckpoint = runWalCheckpoint("NOOP").log;
  } catch {
    // The commits are safe in the WAL. The next append tries again.
    isFileMarked = false;
  }
}

function isCheckpointDue(): boolean {
  const { log } = runWalCheckpoint("NOOP");
  framesAfterCheckpoint = Math.min(framesAfterCheckpoint, log);
  return log - framesAfterCheckpoint >= CHECKPOINT_FRAMES;
}

function applyWrite({ sql, rows, expectedHead }: WriteRequest): WriteResult {
  if (expectedHead) {
    const { seq, hash } = selectHead.get(expectedHead.source) ?? workerData.genesis;
    if (seq !== expectedHead.seq || hash !== expectedHead.hash) return { applied: false };
  }
  const statement = statements.getOrInsertComputed(sql, () => database.prepare(sql));
  for (const row of rows) statement.run(...row);
  return { applied: true };
}

function commitWrites(requests: WriteRequest[]): WriteResult[] {
  try {
    database.exec("BEGIN IMMEDIATE");
    const results = requests.map(applyWrite);
    database.exec("COMMIT");
    return results;
  } catch (error) {
    if (database.isTransaction) database.exec("ROLLBACK");
    const { message, code } = error as NodeJS.ErrnoException;
    return requests.map(() => ({ error: { message, code } }));
  }
}

port.on("message", (request: WriteRequest | "close") => {
  if (request === "close") {
    // After this, a copy of the database file alone is a copy of the log.
    if (database.prepare("PRAGMA user_version").get()?.user_version) database.exec("PRAGMA user_version = 0");
    database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    database.close();
    return port.close();
  }
  const requests = [request];
  for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) requests.push(next.message);
  const results = commitWrites(requests);
  const isCommitted = results.every((result) => "applied" in result);

  // No event is acknowledged before the file is marked. Blobs may be, so that a refused start changes nothing.
  if (isCommitted && !isFileMarked && requests.some(({ expectedHead }) => expectedHead)) checkpointAndMarkFile();
  port.postMessage(results);
  if (isCommitted && isCheckpointDue()) checkpointAndMarkFile();
});
port.postMessage("ready");
