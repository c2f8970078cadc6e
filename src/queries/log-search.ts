import { setImmediate } from "node:timers/promises";
import type { LogSearch } from "../bridge/local-source.js";
import type { Event, EventByType, SeenObservation } from "../events/events.js";
import { parseProposalId } from "../events/ids.js";
import { tryParseJson } from "../events/json.js";
import { decodeEvent, getChainStart, readEvent } from "../log/chain.js";
import { isKnownLayout, readCheckpoint } from "../log/load.js";
import { CorruptLogError, type LogReader } from "../log/log.js";
import { LiveProposal } from "../projections/live-proposal.js";
import { buildObservation } from "../projections/observation.js";
import { SourceState } from "../projections/source-state.js";

/** A scan yields to the event loop after parsing this much, since it runs on the thread that serves stops. */
const YIELD_INTERVAL_CHARS = 100_000;

type EventFilter = (json: { type?: unknown; proposal_id?: unknown }) => boolean;

export const logSearch: LogSearch = { findProposal, rebuildSeenObservation };

/** Finds a proposal in `state` or, if it has been evicted, in `log`. */
export async function findProposal(log: LogReader, state: SourceState, id: string) {
  const { live, lastEnded } = state.proposals;
  const inMemory = lastEnded?.proposedEvent.proposal_id === id ? lastEnded : live.get(id);
  if (inMemory) return inMemory;

  const { source, seq } = state.data;
  const entry = state.proposals.findEntry(id);
  if (entry) {
    const proposedEvent = await readProposedEvent(log, source, entry.seq);
    return proposedEvent && { proposedEvent, status: entry.status };
  }

  const { sourceNumber, counter } = parseProposalId(id);
  if (sourceNumber !== state.setup.source_number || counter > state.proposals.count) return undefined;

  const proposedEvent = await findProposedEvent(log, source, id, seq);
  if (!proposedEvent) return undefined;

  const proposal = new LiveProposal(proposedEvent);
  for await (const event of scanEvents(log, source, proposedEvent.seq + 1, seq, (json) => json.proposal_id === id)) {
    proposal.apply(event);
    if (proposal.ended) break;
  }
  return proposal;
}

/** Binary search: the proposal count increases with `seq`. */
export async function findProposedEvent(log: LogReader, source: string, id: string, lastSeq: number) {
  let [low, high] = [1, lastSeq];

  while (low <= high) {
    const middle = Math.floor((low + high) / 2);
    const next = await findNextProposalCount(log, source, id, middle, high);

    if (next?.match) return next.match;
    if (next && next.count < parseProposalId(id).counter) low = next.seq + 1;
    else high = middle - 1;
  }
  return undefined;
}

/** Rebuilds the observation that a requester was served. */
export async function rebuildSeenObservation(log: LogReader, state: SourceState, seen: SeenObservation) {
  const { source } = state.data;
  const isCurrentMachine = state.machine.observed.description_seq === seen.description_seq;
  const attached = isCurrentMachine ? state.machine : await readRunnerAttachedEvent(log, source, seen.description_seq);

  const event = await readEvent(log, source, seen.seq);
  const { step, readings } =
    event.type === "slice_applied" ? event : "snapshot" in event ? event.snapshot : attached.home;
  return buildObservation(state, attached.description, { ...seen, step, readings });
}

async function readRunnerAttachedEvent(log: LogReader, source: string, seq: number) {
  const event = await readEvent(log, source, seq);
  if (event.type !== "runner_attached")
    throw new CorruptLogError(source, seq, `its type is ${event.type}; expected runner_attached`);
  return event;
}

/** Undefined for a proposal that an excerpt's checkpoints index, but that precedes its events. */
async function readProposedEvent(log: LogReader, source: string, seq: number) {
  if (seq <= getChainStart(log, source).seq) return undefined;
  return (await readEvent(log, source, seq)) as EventByType<"proposed">;
}

/**
 * Finds the first proposal or readable checkpoint in the range, so that the checkpoint interval bounds the scan.
 * `match` is the `proposed` event of `id`, if the scan locates it.
 */
async function findNextProposalCount(log: LogReader, source: string, id: string, from: number, to: number) {
  const hasCount: EventFilter = ({ type }) => type === "proposed" || type === "checkpointed";

  for await (const event of scanEvents(log, source, from, to, hasCount)) {
    const { seq } = event;
    if (event.type === "proposed") {
      return { seq, count: parseProposalId(event.proposal_id).counter, match: event.proposal_id === id && event };
    }
    if (event.type !== "checkpointed" || !isKnownLayout(event.layout)) continue;

    const checkpoint = await readCheckpoint(log, event).catch(() => undefined);
    if (!checkpoint) continue;

    const { proposals } = SourceState.fromCheckpoint(checkpoint.toString());
    const entry = proposals.findEntry(id);
    return { seq, count: proposals.count, match: entry && (await readProposedEvent(log, source, entry.seq)) };
  }
  return undefined;
}

/** Validates and yields only the events that match `filter`. An event that is not JSON throws `CorruptLogError`. */
async function* scanEvents(log: LogReader, source: string, from: number, to: number, filter: EventFilter) {
  let charCount = 0;

  for await (const batch of log.read(source, from, to)) {
    for (const stored of batch) {
      const json = tryParseJson<Event | null>(stored.text);
      if (!json || filter(json)) yield decodeEvent(source, stored);

      charCount += stored.text.length;
      if (charCount < YIELD_INTERVAL_CHARS) continue;
      charCount = 0;
      await setImmediate();
    }
  }
}
