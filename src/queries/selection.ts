import type { Event, EventByType } from "../events/events.js";
import { parseProposalId } from "../events/ids.js";
import { getChainStart, iterateEvents, readEvent } from "../log/chain.js";
import {
  foldEvent,
  type LoadedState,
  loadNearestCheckpoint,
  loadOriginState,
  loadStateAt,
  type Span,
} from "../log/load.js";
import type { LogReader, NumberedSource } from "../log/log.js";
import { NotInLogError, selectSources } from "../log/sources.js";
import type { SourceState } from "../projections/source-state.js";
import { findProposedEvent } from "./log-search.js";

/** A part of a log. An empty selection is the whole log. */
export interface Selection {
  source?: string;
  /** Epoch milliseconds, inclusive. */
  since?: number;
  until?: number;
  /** One proposal with its preceding context. It overrides the time range. */
  proposal?: string;
}

export async function findProposalInSources(log: LogReader, sources: NumberedSource[], proposalId: string) {
  const source = sources.find(({ number }) => number === parseProposalId(proposalId).sourceNumber);
  return source && findProposedEvent(log, source.id, proposalId, (await log.getHead(source.id))?.seq ?? 0);
}

export async function getProposedEvent(log: LogReader, proposalId: string): Promise<EventByType<"proposed">> {
  const proposed = await findProposalInSources(log, await log.listSources(), proposalId);
  if (!proposed) throw new NotInLogError(`There is no proposal ${proposalId} in this log.`);
  return proposed;
}

/** Yields one span per matching source. Throws `NotInLogError` if there is none. */
export async function* selectSpans(log: LogReader, selection: Selection = {}): AsyncIterable<Span> {
  const proposed = selection.proposal === undefined ? undefined : await getProposedEvent(log, selection.proposal);
  let isEmpty = true;

  for (const { id, number } of await selectSources(log, selection.source)) {
    if (proposed && proposed.source !== id) continue;

    const range = await (proposed ? findProposalRange(log, proposed) : findTimeRange(log, id, selection));
    if (!range) continue;
    isEmpty = false;
    yield { number, start: await loadIdleStateBefore(log, id, range.from), to: range.to };
  }
  if (isEmpty) throw new NotInLogError("The log has no events that match.");
}

async function findTimeRange(log: LogReader, source: string, { since, until }: Selection) {
  const head = await log.getHead(source);
  if (!head) return undefined;
  if (since === undefined && until === undefined) return { from: getChainStart(log, source).seq + 1, to: head.seq };

  // A clock can be set back, so timestamps are not monotonic and every event is read.
  let range: { from: number; to: number } | undefined;
  for await (const { event } of iterateEvents(log, source, undefined, head.seq)) {
    const { at, seq } = event;
    if (at >= (since ?? at) && at <= (until ?? at)) range = { from: range?.from ?? seq, to: seq };
  }
  return range;
}

/** From the previous move or the requester's last observation, whichever is older, until the proposal has settled. */
async function findProposalRange(log: LogReader, { source, seq, proposal_id, seen }: EventByType<"proposed">) {
  const { state, head } = await loadStateAt(log, source, seq);
  const firstSeq = getChainStart(log, source).seq + 1;

  const observedSeq = Math.max(firstSeq, state.machine.observed.seq);
  const observed = await readEvent(log, source, observedSeq);
  const previousMove = "proposal_id" in observed ? state.proposals.findEntry(observed.proposal_id) : undefined;
  const from = Math.max(firstSeq, Math.min(previousMove?.seq ?? observedSeq, seen?.seq ?? observedSeq));

  for await (const { event } of iterateEvents(log, source, head)) {
    if (isProposalSettled(state, proposal_id) && isCommitStart(state, event)) break;
    foldEvent(state, event);
  }
  return { from, to: state.data.seq };
}

/** True once a recorded proposal has ended and its motion has come to rest. */
export function isProposalSettled(state: SourceState, proposalId: string): boolean {
  return !state.proposals.live.has(proposalId) && state.data.run?.proposal_id !== proposalId;
}

/** The events of a commit share a timestamp, and `proposed` is always committed alone. */
function isCommitStart(state: SourceState, event: Event): boolean {
  return event.at !== state.data.at || event.type === "proposed";
}

/** The last state before `seq` that a replay can start from: between commits, with nothing approved or moving. */
async function loadIdleStateBefore(log: LogReader, source: string, seq: number): Promise<LoadedState> {
  const firstSeq = getChainStart(log, source).seq + 1;

  for (let to = seq; to > firstSeq;) {
    const { state, head } = await loadNearestCheckpoint(log, source, to - 1);
    let idleSeq: number | undefined;

    for await (const { event } of iterateEvents(log, source, head, to)) {
      if (!state.data.run && !state.proposals.getActive() && isCommitStart(state, event)) idleSeq = event.seq - 1;
      foldEvent(state, event);
    }
    if (idleSeq !== undefined) return loadStateAt(log, source, idleSeq);
    to = head.seq;
  }
  return loadOriginState(log, source);
}
