import type { Event, EventByType, EventType } from "../events/events.js";
import { formatObservationId, parseProposalId } from "../events/ids.js";
import type { Refusal } from "../events/refusal.js";
import { Lifecycle } from "../machines/lifecycle.js";
import { proposalMachine } from "../machines/proposal-machine.js";
import type { ProposalState, ProposalStatus } from "../protocol/replies.js";
import { describeHoldViolations } from "./hold-text.js";

const VERIFIED_MESSAGES = {
  motion: "The machine came to rest at the target.",
  offsets: "The offset reads back as it was set.",
};

/** The fold of one proposal's events. */
export class LiveProposal {
  private readonly lifecycle: Lifecycle;

  constructor(
    readonly proposedEvent: EventByType<"proposed">,
    readonly status: ProposalStatus = {
      proposal_id: proposedEvent.proposal_id,
      state: "proposed",
      code: null,
      message: null,
      approvals: [],
    },
  ) {
    const missingApprovalCount = proposedEvent.approvals_needed - status.approvals.length;
    this.lifecycle = new Lifecycle(proposalMachine, status.state, { missingApprovalCount });
  }

  get ended(): boolean {
    return this.lifecycle.ended;
  }

  /** Whether the machine and its guards accept an event of `type` now. */
  can(type: EventType): boolean {
    return this.lifecycle.can(type);
  }

  apply(event: Event): void {
    const { status } = this;
    if (event.type === "disturbance_began" || event.type === "hold_began") return;
    if (event.type === "came_to_rest") {
      status.observation_id = formatObservationId(parseProposalId(status.proposal_id).sourceNumber, event.seq);
      if (event.hold_violations) status.hold_violations = event.hold_violations;
      return;
    }

    this.lifecycle.send(event.type);
    status.state = this.lifecycle.state as ProposalState;

    switch (event.type) {
      case "endorsed":
      case "approved":
        status.approvals = [...status.approvals, { by: event.by.id, at: event.at }];
        break;
      case "refused":
        this.setOutcome(event.refusal, event.refusal);
        if (event.by) status.declined_by = event.by.id;
        if (event.note !== undefined) status.note = event.note;
        break;
      case "failed":
        this.setOutcome(event.refusal, event.refusal);
        break;
      case "stopped":
        this.setOutcome(event, event.violation);
        status.message += describeHoldViolations(status.hold_violations);
        if (event.other_violations) status.other_violations = event.other_violations;
        break;
      case "verified":
        this.setOutcome({ code: "verified", message: VERIFIED_MESSAGES[this.proposedEvent.plan.kind] });
        break;
      case "recommended":
        this.setOutcome({ code: "recommended", message: "Approved as a recommendation. This source never moves." });
        break;
    }
  }

  private setOutcome({ code, message }: { code: string; message: string }, cause?: Refusal): void {
    this.status.code = code;
    this.status.message = message;
    if (cause?.limit !== undefined) this.status.violation = cause;
  }
}

export function hasEnded({ code }: ProposalStatus): boolean {
  return code !== null;
}
