import { isSameActor } from "../events/actors.js";
import type { Event, EventType } from "../events/events.js";
import { StopCode } from "../events/motion.js";
import type { SourceState } from "../projections/source-state.js";
import type { Selection } from "./selection.js";

export interface EventFilter extends Selection {
  /** An actor's id, or a person's name without the prefix. */
  person?: string;
  /** How a proposal or a request ended: its state or its code. */
  outcome?: string;
}

/** Each is named for the proposal's final state. */
export const TERMINAL_EVENT_TYPES: readonly EventType[] = ["verified", "failed", "stopped", "refused", "recommended"];
export const OUTCOMES: readonly string[] = [...new Set([...TERMINAL_EVENT_TYPES, ...StopCode.options])];

/** `state` is the state before `event`. */
export function matchesFilter(filter: EventFilter, event: Event, state: SourceState): boolean {
  const { since = event.at, until = event.at, proposal, person, outcome } = filter;

  return (
    event.at >= since &&
    event.at <= until &&
    (proposal === undefined || getRelatedProposalId(event, state) === proposal) &&
    (person === undefined || involvesActor(event, state, person.includes(":") ? person : `person:${person}`)) &&
    (outcome === undefined || listOutcomes(event).includes(outcome))
  );
}

const INTERRUPTING_TYPES = new Set<EventType>(["stop_latched", "disturbed", "source_started", "source_interrupted"]);

function getRelatedProposalId(event: Event, state: SourceState): string | undefined {
  return INTERRUPTING_TYPES.has(event.type) ? state.data.run?.proposal_id : getMentionedProposalId(event);
}

/** The proposal that `event` belongs to, or that its refused request named. */
export function getMentionedProposalId(event: Event): string | undefined {
  if ("proposal_id" in event) return event.proposal_id;

  const args = event.type === "request_refused" && "arguments" in event.request ? event.request.arguments : {};
  return "proposal_id" in args ? (args.proposal_id as string) : undefined;
}

/** True for the actor's own events, and for those of proposals that they made or approved. */
function involvesActor(event: Event, state: SourceState, actor: string): boolean {
  const by = "by" in event ? event.by : undefined;
  const live = "proposal_id" in event ? state.proposals.live.get(event.proposal_id) : undefined;
  const approvers = live?.status.approvals.map((approval) => approval.by) ?? [];
  const actors = [typeof by === "object" ? by.id : by, live?.proposedEvent.by.id, ...approvers];
  return actors.some((id) => id !== undefined && isSameActor(id, actor));
}

function listOutcomes(event: Event): string[] {
  switch (event.type) {
    case "verified":
    case "recommended":
      return [event.type];
    case "stopped":
      return [event.type, event.code];
    case "failed":
      return [event.type, event.refusal.code];
    // A request refused by a latched stop is not a stopped move.
    case "refused":
    case "request_refused":
      return event.refusal.code === "stopped" ? ["refused"] : ["refused", event.refusal.code];
    case "refusals_counted":
      return ["refused", ...Object.keys(event.counts).filter((code) => code !== "stopped")];
    default:
      return [];
  }
}
