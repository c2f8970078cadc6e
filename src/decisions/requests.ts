import { refuse } from "../events/refusal.js";
import { runToCompletion } from "../planning/work.js";
import type { SourceState } from "../projections/source-state.js";
import { decideApproval, decideDecline } from "./approve.js";
import { authorizeStop } from "./authorization.js";
import { attachPlan, type Decision, type RequestContext, refuseRequest } from "./decision.js";
import { decideClear, decideDisturbance, decideReset, decideToolChange } from "./operator-actions.js";
import { decideProposal } from "./propose.js";
import { planMotion } from "./steps.js";

/** The single entry point for requests. Pure: the same state, request and time always give the same decision. */
export function decideRequest(state: SourceState, context: RequestContext, now: number): Decision {
  const { request } = context;

  switch (request.kind) {
    case "propose":
      return decideProposal(state, { ...context, request }, now);
    case "approve":
      return decideApproval(state, { ...context, request }, now);
    case "decline":
      return decideDecline(state, { ...context, request });
    case "clear":
      return decideClear(state, { ...context, request });
    case "reset":
      return decideReset(state, { ...context, request });
    case "change_tool":
      return decideToolChange(state, { ...context, request });
    case "disturb":
      return decideDisturbance(state, { ...context, request });
    case "stop": {
      const forbidden = authorizeStop(context.by, state.setup.policy);
      if (!forbidden) throw new Error("A stop that is allowed goes straight to the runner, and is never queued.");
      return refuseRequest(context, forbidden);
    }
    case "malformed":
      return refuseRequest(context, refuse(request.code, request.message));
  }
}

/** `decideRequest` for a caller that has no worker. Also returns `context` with the work that planning has spent. */
export function decideWithPlanning(state: SourceState, context: RequestContext, now: number) {
  for (;;) {
    const decision = decideRequest(state, context, now);
    if (decision.kind !== "plan") return { decision, context };

    const planned = runToCompletion(planMotion(state, decision.arguments, decision.maxIterations));
    context = attachPlan(context, decision, planned);
  }
}
