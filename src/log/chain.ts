import { sha256 } from "../events/digest.js";
import { type Event, FORMAT_VERSION, getEventSchema } from "../events/events.js";
import { tryParseJson } from "../events/json.js";
import { upcastEvent } from "../events/upcast.js";
import { formatIssues, parseWithSchema } from "../protocol/validation.js";
import { CorruptLogError, type Head, type LogReader, LogUnavailableError, type StoredEvent } from "./log.js";

export const GENESIS: Head = { seq: 0, hash: "0".repeat(64) };

export interface ChainedEvent {
  event: Event;
  stored: StoredEvent;
}

/** The head that precedes the first event in `log`. */
export function getChainStart(log: LogReader, source: string): Head {
  return log.getOrigin?.(source) ?? GENESIS;
}

export function isSameHead(expected: Head, actual: Head | undefined): boolean {
  return expected.seq === actual?.seq && expected.hash === actual.hash;
}

export function computeLinkHash(previousHash: string, text: string): string {
  return sha256(previousHash + text);
}

export function chainEvents({ hash }: Head, events: readonly Event[]): StoredEvent[] {
  return events.map((event) => {
    const text = JSON.stringify(event);
    hash = computeLinkHash(hash, text);
    return { seq: event.seq, hash, text };
  });
}

/** Parses, upcasts and validates a stored event. It does not check the hash chain. */
export function decodeEvent(source: string, { seq, text }: StoredEvent): Event {
  const json = tryParseJson<{ v?: unknown } | null>(text);
  if (json === undefined) throw new CorruptLogError(source, seq, "it is not JSON");
  if (typeof json?.v === "number" && json.v > FORMAT_VERSION) {
    const versions = `format ${json.v}, and this Holdpoint reads up to format ${FORMAT_VERSION}`;
    throw new LogUnavailableError(`Event ${seq} of ${source} is in ${versions}. Use a newer Holdpoint.`);
  }

  const parsed = parseWithSchema(getEventSchema(json), upcastEvent(json));
  if ("issues" in parsed) {
    throw new CorruptLogError(source, seq, `it is not a valid event (${formatIssues(parsed.issues, 2)})`);
  }
  const event = parsed.value;
  if (event.seq !== seq || event.source !== source) {
    throw new CorruptLogError(source, seq, `its header names event ${event.seq} of ${event.source}`);
  }
  return event;
}

function verifyAndDecodeEvent(source: string, previous: Head, stored: StoredEvent): Event {
  const seq = previous.seq + 1;
  if (stored.seq !== seq) {
    throw new CorruptLogError(source, seq, `it is missing or out of order, and event ${stored.seq} is at its position`);
  }
  if (computeLinkHash(previous.hash, stored.text) !== stored.hash) {
    throw new CorruptLogError(source, seq, "it was altered: its bytes do not match its hash");
  }
  return decodeEvent(source, stored);
}

/** Yields batches of the events that follow `previous`, each verified against the hash chain. */
export async function* readChain(log: LogReader, source: string, previous: Head, to?: number) {
  for await (const batch of log.read(source, previous.seq + 1, to)) {
    const verified: ChainedEvent[] = [];
    try {
      for (const stored of batch) {
        verified.push({ event: verifyAndDecodeEvent(source, previous, stored), stored });
        previous = stored;
      }
    } finally {
      // Valid events are yielded before the error is thrown, so callers find faults in log order.
      yield verified;
    }
  }
}

/** `readChain` without batches. */
export async function* iterateEvents(log: LogReader, source: string, after = getChainStart(log, source), to?: number) {
  for await (const batch of readChain(log, source, after, to)) yield* batch;
}

/** Does not check the hash chain. */
export async function readEventRange(log: LogReader, source: string, from: number, to: number): Promise<Event[]> {
  return (await Array.fromAsync(log.read(source, from, to))).flat().map((stored) => decodeEvent(source, stored));
}

export async function readStoredEvent(log: LogReader, source: string, seq: number): Promise<StoredEvent | undefined> {
  for await (const [stored] of log.read(source, seq, seq)) if (stored) return stored;
  return undefined;
}

/** Verifies the event against the stored hash of its predecessor. */
export async function readEvent(log: LogReader, source: string, seq: number): Promise<Event> {
  const start = getChainStart(log, source);
  const previous = seq === start.seq + 1 ? start : await readStoredEvent(log, source, seq - 1);
  const stored = await readStoredEvent(log, source, seq);
  if (!previous || !stored) throw new CorruptLogError(source, stored ? seq - 1 : seq, "it is missing");
  return verifyAndDecodeEvent(source, previous, stored);
}
