import type { EventByType } from "../events/events.js";
import type { ProposalStatus, ProposalView, SourceStatus } from "../protocol/replies.js";
import { describeOrigin } from "./observation.js";
import type { SourceState } from "./source-state.js";

export function buildProposalView(proposedEvent: EventByType<"proposed">, status: ProposalStatus): ProposalView {
  const { proposal, digest, envelope_digest, preview, approvals_needed } = proposedEvent;
  const unattended = proposedEvent.unattended ?? false;
  return { ...proposal, digest, ...status, approvals_needed, unattended, envelope_digest, preview };
}

/** The pending proposals, oldest first. */
export function buildInbox(state: SourceState): ProposalView[] {
  return state.proposals.listPending().map(({ proposedEvent, status }) => buildProposalView(proposedEvent, status));
}

export function buildSourceStatus(state: SourceState, error: string | null = null): SourceStatus {
  const { source, machine, run, stops, disturbances, revision, seq } = state.data;
  const { adapter, policy } = state.setup;

  return {
    id: source,
    adapter,
    model_id: machine?.description.model_id ?? null,
    ...describeOrigin(machine?.description),
    capability: policy.capability,
    approvals_needed: policy.approvals,
    unattended: policy.unattended,
    state: state.name,
    stopped: stops.length > 0,
    stop_id: state.stop?.stop_id ?? null,
    stops,
    at_rest: run === null && state.name !== "offline",
    moving: run?.proposal_id ?? null,
    pending: state.proposals.listPending().length,
    disturbances,
    revision,
    seq,
    trouble: error,
  };
}
