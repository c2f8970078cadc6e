import { MAX_SOURCE_NUMBER } from "../events/ids.js";
import { type Refused, refuse } from "../events/refusal.js";
import { sanitizeText } from "../events/values.js";

/** A position in one source's hash chain. */
export interface Head {
  seq: number;
  hash: string;
}

/** `hash` covers the previous hash and the exact bytes of `text`. */
export interface StoredEvent extends Head {
  text: string;
}

/** The position before an excerpt's first event, with the hash of the checkpoint there. */
export interface Origin extends Head {
  state_sha256: string;
}

export interface NumberedSource {
  id: string;
  number: number;
}

/** Reading a log never changes it. */
export interface LogReader {
  /** Ordered by source number. */
  listSources(): Promise<NumberedSource[]>;
  /** For a log that may begin in mid-chain, as a bundle does. Undefined if `source` begins at event 1. */
  getOrigin?(source: string): Origin | undefined;
  /** Undefined if `source` has no events. */
  getHead(source: string): Promise<Head | undefined>;
  /** Yields the events from `from` to `to` inclusive, in order and in bounded batches. */
  read(source: string, from: number, to?: number): AsyncIterable<StoredEvent[]>;
  /** The position of the latest `checkpointed` event. It is stored separately, so it reveals truncation. */
  getLastCheckpoint(source: string): Promise<Head | undefined>;
  /** Blobs are model files, manifests and checkpoints. */
  getBlob(sha256: string): Promise<Uint8Array | undefined>;
  /** For a store that can tell that it lacks events although its chains are valid: the cause and the remedy. */
  describeMissingEvents?(): Promise<string | undefined>;
  close(): Promise<void>;
}

/** The port that every store implements. */
export interface Log extends LogReader {
  /** The number is assigned on first use and never changes. */
  claimSourceNumber(source: string): Promise<number>;
  /**
   * Stores `events` atomically and resolves once they are durable. Rejects with `ExpectedVersionConflictError`
   * unless the head is `expectedHead`. After any other rejection they may or may not be stored.
   */
  append(source: string, expectedHead: Head, events: readonly StoredEvent[]): Promise<void>;
  setLastCheckpoint(source: string, head: Head): Promise<void>;
  /** Does nothing if the blob exists. */
  putBlob(sha256: string, bytes: Uint8Array): Promise<void>;
}

export class ExpectedVersionConflictError extends Error {
  override name = "ExpectedVersionConflictError";

  constructor(source: string, expectedHead: Head) {
    super(`the log of ${source} does not end at event ${expectedHead.seq}`);
  }
}

/** The log differs from what was written. The source must not move. */
export class CorruptLogError extends Error {
  override name = "CorruptLogError";

  constructor(
    readonly source: string,
    readonly seq: number,
    cause: string,
  ) {
    super(`The log of ${source} is broken at event ${seq}: ${cause}.`);
  }
}

/** The store cannot be opened or used. The message is for its operator. */
export class LogUnavailableError extends Error {
  override name = "LogUnavailableError";
}

export function throwSourceLimitError(): never {
  throw new LogUnavailableError(`A log holds at most ${MAX_SOURCE_NUMBER} sources.`);
}

export function isLogError(error: unknown): error is CorruptLogError | LogUnavailableError {
  return error instanceof CorruptLogError || error instanceof LogUnavailableError;
}

/** Rethrows any other error. */
export function convertLogErrorToRefusal(error: unknown): Refused {
  if (isLogError(error)) return refuse("log_unavailable", sanitizeText(error.message));
  throw error;
}
