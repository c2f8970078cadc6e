import { sha256 } from "../events/digest.js";
import type { EventByType } from "../events/events.js";
import { CHECKPOINT_LAYOUT } from "../projections/checkpoint.js";
import type { SourceState } from "../projections/source-state.js";
import { getChainStart, readChain, readStoredEvent } from "./chain.js";
import {
  foldEvent,
  isKnownLayout,
  loadOriginState,
  loadStateAt,
  readCheckpoint,
  readLastCheckpointEvent,
} from "./load.js";
import { CorruptLogError, type Head, type LogReader } from "./log.js";
import { type ChainRange, formatLogHead, type LogHead } from "./log-head.js";
import { CorruptModelError, loadModel } from "./models.js";

export interface SourceVerification extends Head {
  source: string;
  /** The first event in this log: 1, unless it is an excerpt. */
  from: number;
  /** False if the source was running at its last event: it still is, or it crashed, or later events are lost. */
  orderly_end: boolean;
  /** The first fault. `seq` and `hash` are then those of the last valid event. */
  fault?: { seq: number; message: string };
}

export interface LogVerification {
  ok: boolean;
  events: number;
  /** Covers the heads of all sources. */
  head: string;
  sources: SourceVerification[];
  /** Why the store is known to lack events. */
  missing_events?: string;
  /** Whether the log still contains every event that `earlierHead` covered. */
  earlier_head?: { ok: boolean; message: string };
}

/** Checks every hash, event schema, transition, checkpoint and stored model. */
export async function verifyLog(log: LogReader, earlierHead?: LogHead): Promise<LogVerification> {
  const verifiedModels = new Set<string>();
  let foundDigest = false;
  const sources: SourceVerification[] = [];
  const ranges: ChainRange[] = [];

  for (const { id, number } of await log.listSources()) {
    const result = await verifySource(log, id, verifiedModels, (hash) => {
      foundDigest ||= hash === earlierHead?.digest;
    });
    sources.push(result);
    if (result.seq > 0) ranges.push({ number, origin: log.getOrigin?.(id), end: result });
  }

  const head = formatLogHead(ranges);
  const missing_events = await log.describeMissingEvents?.();
  const ok = !missing_events && sources.every(({ fault }) => !fault);
  const events = sources.reduce((sum, { from, seq }) => sum + seq - from + 1, 0);
  if (!earlierHead) return { ok, events, head, sources, missing_events };

  let mismatch: string | undefined;
  if (earlierHead.positions.length > 0) mismatch = await findHeadMismatch(log, sources, earlierHead);
  else if (!foundDigest && !head.startsWith(earlierHead.digest)) {
    mismatch = "The given head is not in this log: it was truncated or rewritten since, or is another log.";
  }
  const message = mismatch ?? "The log still holds every event that the given head covers.";
  return { ok: ok && !mismatch, events, head, sources, missing_events, earlier_head: { ok: !mismatch, message } };
}

/** Verifies `log` and returns its head. Throws `CorruptLogError` at the first fault. */
export async function getVerifiedHead(log: LogReader): Promise<string> {
  const { head, sources } = await verifyLog(log);
  const corrupt = sources.find(({ fault }) => fault);
  if (corrupt?.fault) throw new CorruptLogError(corrupt.source, corrupt.fault.seq, "see `holdpoint verify`");
  return head;
}

/** Recomputes `earlierHead` at the positions that it names. */
async function findHeadMismatch(log: LogReader, results: SourceVerification[], earlierHead: LogHead) {
  const sources = await log.listSources();
  const spans = [];

  for (const { number, seq, originSeq } of earlierHead.positions) {
    const id = sources.find((each) => each.number === number)?.id;
    const result = results.find(({ source }) => source === id);
    if (!result) return `The given head covers a source numbered ${number}, and this log has none.`;

    const { source, from } = result;
    if (seq > result.seq) return `The log of ${source} was truncated: it had ${seq} events, and has ${result.seq}.`;
    const end = (originSeq ?? 0) >= from - 1 && (await readStoredEvent(log, source, seq));
    if (!end) return `The given head covers events of ${source} from before this excerpt.`;

    const start = originSeq === undefined ? undefined : await loadStateAt(log, source, originSeq);
    spans.push({ number, end, start });
  }

  // An excerpt's head covers its starting checkpoint, in the layout of the release that exported it.
  for (let layout = 1; layout <= CHECKPOINT_LAYOUT; layout++) {
    const ranges = spans.map(({ start, ...range }) => ({
      ...range,
      origin: start && { ...start.head, state_sha256: sha256(start.state.toCheckpoint(layout)) },
    }));
    if (formatLogHead(ranges).startsWith(earlierHead.digest)) return undefined;
  }
  return "The log was rewritten since the given head.";
}

/** Calls `onHash` with each hash that ends a valid chain from event 1, which an excerpt lacks. */
async function verifySource(log: LogReader, source: string, models: Set<string>, onHash: (hash: string) => void) {
  let { seq, hash } = getChainStart(log, source);
  const from = seq + 1;

  const verifyModel = async (modelHash: string) => {
    if (!models.has(modelHash)) await loadModel(log, modelHash);
    models.add(modelHash);
  };

  try {
    const { state, head } = await loadOriginState(log, source);
    if (state.data.setup) await verifyModel(state.setup.model_sha256);

    for await (const batch of readChain(log, source, head)) {
      for (const { event, stored } of batch) {
        if (event.type === "source_started") await verifyModel(event.setup.model_sha256);
        if (event.type === "checkpointed") await verifyCheckpoint(log, state, event);
        foldEvent(state, event);
        ({ seq, hash } = stored);
        if (from === 1) onHash(hash);
      }
    }
    await readLastCheckpointEvent(log, source);
    return { source, from, seq, hash, orderly_end: state.data.shut_down };
  } catch (thrown) {
    const isModelFault = thrown instanceof CorruptModelError;
    const error = isModelFault ? new CorruptLogError(source, seq + 1, thrown.message.slice(0, -1)) : thrown;
    if (!(error instanceof CorruptLogError)) throw error;
    return { source, from, seq, hash, orderly_end: false, fault: { seq: error.seq, message: error.message } };
  }
}

async function verifyCheckpoint(log: LogReader, state: SourceState, event: EventByType<"checkpointed">) {
  await readCheckpoint(log, event);
  if (isKnownLayout(event.layout) && sha256(state.toCheckpoint(event.layout)) !== event.state_sha256) {
    throw new CorruptLogError(event.source, event.seq, "its checkpoint differs from the fold of the earlier events");
  }
}
