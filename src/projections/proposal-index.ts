import type { Event, EventByType, EventType } from "../events/events.js";
import { IllegalEventError } from "../machines/lifecycle.js";
import type { ProposalStatus } from "../protocol/replies.js";
import { LiveProposal } from "./live-proposal.js";

/** Older proposals are read from the log. */
const MAX_ENDED = 200;
/** These can follow their proposal's end, because an interrupted motion continues until it is held. */
const MOTION_EVENTS = new Set<EventType>(["slice_applied", "disturbance_began", "hold_began", "came_to_rest"]);

type ProposalEvent = Extract<Event, { proposal_id: string }>;

export interface ProposalEntry {
  /** The sequence of its `proposed` event. */
  seq: number;
  requested_by: string;
  status: ProposalStatus;
}

/** The stored form: `filed` is the `proposed` event, and `fate` the status. */
export interface SavedProposals {
  count: number;
  live: { filed: EventByType<"proposed">; fate: ProposalStatus }[];
  ended: { seq: number; requested_by: string; fate: ProposalStatus }[];
}

/** A source's live proposals and its latest ended ones. */
export class ProposalIndex {
  count: number;
  /** Oldest first. */
  readonly live: Map<string, LiveProposal>;
  /** Cached for its requester's next call. It is not checkpointed. */
  lastEnded: LiveProposal | undefined;
  private readonly ended: Map<string, ProposalEntry>;

  constructor({ count, live, ended }: SavedProposals) {
    this.count = count;
    this.live = new Map(live.map(({ filed, fate }) => [filed.proposal_id, new LiveProposal(filed, fate)]));
    this.ended = new Map(ended.map(({ fate, ...entry }) => [fate.proposal_id, { ...entry, status: fate }]));
  }

  apply(event: ProposalEvent): void {
    const id = event.proposal_id;
    if (event.type === "proposed") {
      if (this.findEntry(id)) throw new IllegalEventError(`${id} is proposed twice`);
      this.live.set(id, new LiveProposal(event));
      this.count++;
      return;
    }
    if (MOTION_EVENTS.has(event.type) && !this.live.has(id)) return;

    const proposal = this.requireLive(event);
    proposal.apply(event);
    if (!proposal.ended) return;

    this.live.delete(id);
    this.lastEnded = proposal;
    this.ended.set(id, toEntry(proposal));
    if (this.ended.size > MAX_ENDED) this.ended.delete(this.ended.keys().next().value as string);
  }

  requireLive({ type, proposal_id }: ProposalEvent): LiveProposal {
    const proposal = this.live.get(proposal_id);
    if (!proposal) throw new IllegalEventError(`${type} names ${proposal_id}, which is not live`);
    return proposal;
  }

  findEntry(id: string): ProposalEntry | undefined {
    const proposal = this.live.get(id);
    return proposal ? toEntry(proposal) : this.ended.get(id);
  }

  listPending(): LiveProposal[] {
    return [...this.live.values()].filter(({ status }) => status.state === "proposed");
  }

  /** The one proposal that is past its last approval, if any. */
  getActive(): LiveProposal | undefined {
    return this.live.values().find(({ status }) => status.state !== "proposed");
  }

  /** Newest first. */
  listByRequester(requester: string): ProposalEntry[] {
    const entries = [...this.ended.values(), ...this.live.values().map(toEntry)];
    return entries.filter(({ requested_by }) => requested_by === requester).sort((a, b) => b.seq - a.seq);
  }

  toCheckpoint(): SavedProposals {
    const live = Array.from(this.live.values(), ({ proposedEvent, status }) => ({
      filed: proposedEvent,
      fate: status,
    }));
    const ended = Array.from(this.ended.values(), ({ status, ...entry }) => ({ ...entry, fate: status }));
    return { count: this.count, live, ended };
  }
}

function toEntry({ proposedEvent, status }: LiveProposal): ProposalEntry {
  return { seq: proposedEvent.seq, requested_by: proposedEvent.by.id, status };
}
