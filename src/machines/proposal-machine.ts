import { assign, not, setup } from "xstate";
import type { EventType } from "../events/events.js";
import { isFinalApproval } from "../projections/approval-rules.js";

/** The only definition of a proposal's legal transitions. Each is an event in the log. */
export const proposalMachine = setup({
  types: { context: {} as { missingApprovalCount: number }, events: {} as { type: EventType } },
  guards: { isLastApproval: ({ context }) => isFinalApproval(context.missingApprovalCount) },
  actions: { countApproval: assign(({ context }) => ({ missingApprovalCount: context.missingApprovalCount - 1 })) },
}).createMachine({
  id: "proposal",
  initial: "proposed",
  // The strictest policy, under which every transition is reachable. `LiveProposal` supplies the actual count.
  context: { missingApprovalCount: 2 },
  states: {
    proposed: {
      on: {
        endorsed: { guard: not("isLastApproval"), actions: "countApproval" },
        approved: { guard: "isLastApproval", actions: "countApproval", target: "approved" },
        refused: "refused",
      },
    },
    approved: {
      on: { dry_run_checked: "dryRunChecked", recommended: "recommended", refused: "refused", stopped: "stopped" },
    },
    dryRunChecked: { on: { move_started: "applying", refused: "refused" } },
    applying: { on: { slice_applied: "applying", verified: "verified", failed: "failed", stopped: "stopped" } },

    verified: { type: "final" },
    failed: { type: "final" },
    stopped: { type: "final" },
    refused: { type: "final" },
    recommended: { type: "final" },
  },
});
