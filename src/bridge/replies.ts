import type { Event, EventByType } from "../events/events.js";
import type { Preview } from "../events/proposal.js";
import { type Answer, type RefusalCode, refuse, succeed } from "../events/refusal.js";
import type { LiveProposal } from "../projections/live-proposal.js";
import type { ProposalEntry } from "../projections/proposal-index.js";
import type { SourceState } from "../projections/source-state.js";
import type { ProposalStatus, Reply } from "../protocol/replies.js";
import type { MutationKind } from "./source-service.js";

export type FoundProposal = Pick<LiveProposal, "proposedEvent" | "status">;

/** `event` is the first that the request caused. A clear with no latched stop causes none. */
export function buildMutationReply(state: SourceState, event: Event | undefined): Answer<Reply<MutationKind>> {
  const getSummary = (proposal_id: string) => {
    const { state: name, code } = (state.proposals.findEntry(proposal_id) as ProposalEntry).status;
    return { proposal_id, state: name, code };
  };

  switch (event?.type) {
    case "proposed":
      return succeed(buildProposedReply(event));
    case "endorsed":
    case "approved": {
      const { by, digest, proposal_id } = event;
      const approvals_missing = event.type === "endorsed" ? 1 : 0;
      return succeed({ approved: true, approver: by.id, digest, ...getSummary(proposal_id), approvals_missing });
    }
    case "refused":
      return succeed({ declined: true, ...getSummary(event.proposal_id) });
    case "episode_reset":
      return succeed({ reset: true, source: event.source });
    case "tool_changed":
      return succeed({ changed: true, source: event.source, tool: event.tool });
    case "disturbed":
      return succeed({ disturbed: true, source: event.source, disturbance: event.disturbance });
    default:
      return succeed({ stopped: false });
  }
}

/** The answer to a reused idempotency key. `event` has the first answer, and `status` is that of its proposal now. */
export function buildRepeatedReply(
  state: SourceState,
  event: Event,
  status?: ProposalStatus,
): Answer<Reply<"propose">> {
  const prefix = "This repeats the first answer for this idempotency_key";

  if (event.type === "proposed") {
    const { state: name, code } = status as ProposalStatus;
    const first = buildProposedReply(event);
    const progress = code === null ? `is now ${name}` : `has ended as ${code}`;
    const advice = name === "proposed" ? first.next : "Observe with that proposal_id for its details.";
    const next = `${prefix}: nothing new was filed, and ${event.proposal_id} ${progress}. ${advice}`;
    return succeed({ ...first, repeated: true, state: name, code, next });
  }

  const { refusal } = event as EventByType<"request_refused">;
  const message = `${prefix}. The source is now ${state.name}; use a new key to try again. It was: ${refusal.message}`;
  return { ok: false, error: { ...refusal, message, repeated: true, source_state: state.name } };
}

function buildProposedReply(event: EventByType<"proposed">): Reply<"propose"> {
  const { proposal, digest, preview, approvals_needed, unattended } = event;
  const approvers = approvals_needed === 1 ? "A person" : "Two people";
  const next =
    `Nothing has moved. ${approvers} must approve this; you cannot. To learn how it ends, call ` +
    `physical_get_observation with proposal_id "${proposal.proposal_id}" and wait_s 30, until its code is not null.`;
  return { proposal, digest, status: "validated", next, unattended: unattended ?? false, preview };
}

export function buildPreviewReply(state: SourceState, preview: Preview): Reply<"propose"> {
  const next = "This move passes every check. Nothing was filed: call again without preview_only to propose it.";
  const { unattended } = state.setup.policy;
  return { proposal: null, digest: null, status: "previewed", next, unattended, preview };
}

/** Returns an ended proposal's result, or its refusal. */
export function buildResultReply({ proposedEvent, status }: FoundProposal): Answer<Reply<"apply">> {
  if (status.state === "refused") return refuse(status.code as RefusalCode, status.message as string, status.violation);

  const { digest: proposal_digest, envelope_digest } = proposedEvent;
  return succeed({ ...status, outcome_ok: status.state === "verified", proposal_digest, envelope_digest });
}
