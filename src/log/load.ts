import { sha256 } from "../events/digest.js";
import type { Event, EventByType } from "../events/events.js";
import { IllegalEventError } from "../machines/lifecycle.js";
import { CHECKPOINT_LAYOUT } from "../projections/checkpoint.js";
import { SourceState } from "../projections/source-state.js";
import { decodeEvent, GENESIS, getChainStart, readChain, readEvent, readStoredEvent } from "./chain.js";
import { CorruptLogError, type Head, type LogReader, LogUnavailableError } from "./log.js";

const SEARCH_BATCH_SIZE = 500;

export interface LoadedState {
  state: SourceState;
  head: Head;
}

/** Complete commits of one source, from a state without motion up to event `to`. */
export interface Span {
  number: number;
  start: LoadedState;
  to: number;
}

/** Loads the current state: the last checkpoint, and the verified events since. */
export async function loadSource(log: LogReader, source: string): Promise<LoadedState & { checkpointSeq: number }> {
  const last = await readLastCheckpointEvent(log, source);
  const loaded = (last && (await loadCheckpoint(log, last.event, last.head))) ?? (await loadOriginState(log, source));
  const checkpointSeq = loaded.head.seq;
  return { ...(await foldNewEvents(loaded, log)), checkpointSeq };
}

/** Loads the state just after event `seq`. */
export async function loadStateAt(log: LogReader, source: string, seq: number): Promise<LoadedState> {
  return foldNewEvents(await loadNearestCheckpoint(log, source, seq), log, seq);
}

/** Loads the state before the first event: empty, or an excerpt's starting checkpoint. */
export async function loadOriginState(log: LogReader, source: string): Promise<LoadedState> {
  const origin = log.getOrigin?.(source);
  if (!origin) return { state: SourceState.createEmpty(source), head: GENESIS };

  const checkpoint = await readCheckpoint(log, { source, ...origin });
  try {
    const state = SourceState.fromCheckpoint(checkpoint.toString());
    if (state.data.source === source && state.data.seq === origin.seq) return { state, head: origin };
  } catch {
    // A malformed checkpoint is reported below.
  }
  throw new LogUnavailableError(`The starting checkpoint of ${source} is not its state at event ${origin.seq}.`);
}

/** Loads the latest checkpoint at or before `seq`, or else the origin state. */
export async function loadNearestCheckpoint(log: LogReader, source: string, seq: number): Promise<LoadedState> {
  const firstSeq = getChainStart(log, source).seq + 1;

  for (let to = seq; to >= firstSeq; to -= SEARCH_BATCH_SIZE) {
    const batches = await Array.fromAsync(log.read(source, Math.max(firstSeq, to - SEARCH_BATCH_SIZE + 1), to));
    const head = batches.flat().findLast((stored) => decodeEvent(source, stored).type === "checkpointed");
    const loaded = head && (await loadCheckpoint(log, await readEvent(log, source, head.seq), head));
    if (loaded) return loaded;
  }
  return loadOriginState(log, source);
}

/** Advances `loaded` in place, to event `to` or to the end of the log. */
export async function foldNewEvents(loaded: LoadedState, log: LogReader, to?: number): Promise<LoadedState> {
  for await (const batch of readChain(log, loaded.state.data.source, loaded.head, to)) {
    for (const { event, stored } of batch) {
      foldEvent(loaded.state, event);
      loaded.head = stored;
    }
  }
  return loaded;
}

/** `state.apply`, with an illegal event reported as `CorruptLogError`. */
export function foldEvent(state: SourceState, event: Event): void {
  try {
    state.apply(event);
  } catch (error) {
    throw error instanceof IllegalEventError ? new CorruptLogError(event.source, event.seq, error.message) : error;
  }
}

/** Throws if the log no longer contains the event. */
export async function readLastCheckpointEvent(log: LogReader, source: string) {
  const head = await log.getLastCheckpoint(source);
  if (!head) return undefined;

  const stored = await readStoredEvent(log, source, head.seq);
  if (!stored) {
    const missingSeq = Math.min(((await log.getHead(source))?.seq ?? 0) + 1, head.seq);
    throw new CorruptLogError(source, missingSeq, `it is missing, though the last checkpoint is event ${head.seq}`);
  }

  const event = await readEvent(log, source, head.seq);
  if (stored.hash !== head.hash || event.type !== "checkpointed") {
    throw new CorruptLogError(source, head.seq, "it is not the event that the last checkpoint names");
  }
  return { event, head };
}

/** Reads and verifies the state that was stored just before `event`. */
export async function readCheckpoint(
  log: LogReader,
  event: Pick<EventByType<"checkpointed">, "source" | "seq" | "state_sha256">,
): Promise<Buffer> {
  const bytes = await log.getBlob(event.state_sha256);
  if (bytes && sha256(bytes) === event.state_sha256) return Buffer.from(bytes);
  throw new CorruptLogError(event.source, event.seq, `its checkpoint is ${bytes ? "altered" : "missing"}`);
}

export function isKnownLayout(layout: number): boolean {
  return layout >= 1 && layout <= CHECKPOINT_LAYOUT;
}

async function loadCheckpoint(log: LogReader, event: Event, head: Head): Promise<LoadedState | undefined> {
  if (event.type !== "checkpointed" || !isKnownLayout(event.layout)) return undefined;

  const state = SourceState.fromCheckpoint((await readCheckpoint(log, event)).toString());
  foldEvent(state, event);
  return { state, head };
}
