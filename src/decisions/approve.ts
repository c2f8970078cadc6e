import { checkRateLimit } from "../envelope/rate.js";
import type { UncommittedEvent } from "../events/events.js";
import { type Answer, type Refusal, type Refused, refuse, succeed } from "../events/refusal.js";
import type { Policy } from "../events/setup.js";
import type { Identity } from "../events/values.js";
import { findApprovalObstacle } from "../projections/approval-rules.js";
import type { LiveProposal } from "../projections/live-proposal.js";
import type { SourceState } from "../projections/source-state.js";
import type { Prediction } from "../protocol/motion-reports.js";
import { authorizeOperatorAction, refuseActor } from "./authorization.js";
import { requireIdle } from "./availability.js";
import { type Decision, grantRequest, type RequestContext, refuseRequest } from "./decision.js";
import { hasExpired, refuseStaleProposals } from "./invalidation.js";
import { evaluatePrediction } from "./prediction.js";

export function decideApproval(state: SourceState, context: RequestContext<"approve">, now: number): Decision {
  const { by } = context;
  const { proposal_id, digest } = context.request.arguments;
  const { policy } = state.setup;

  const found = authorizeOperatorAction(by, policy) ?? findPending(state, proposal_id);
  if (!found.ok) return refuseRequest(context, found);

  const proposal = found.data;
  const refusal =
    checkApprover(proposal, by, policy) ?? checkDigestAndExpiry(state, proposal, digest, now) ?? requireIdle(state);
  if (refusal) return refuseRequest(context, refusal);

  const approval = { proposal_id, by, digest };
  if (!proposal.can("approved")) return grantRequest([{ type: "endorsed", ...approval }]);

  const events: UncommittedEvent[] = [
    { type: "approved", ...approval },
    ...refuseStaleProposals(state, `${proposal_id} was approved`, proposal),
  ];
  if (policy.capability !== "control") return grantRequest([...events, { type: "recommended", proposal_id }]);
  if (!canReusePreview(state, proposal)) return grantRequest(events);

  const { start_hash, end_hash } = proposal.proposedEvent.preview;
  const checked: UncommittedEvent = { type: "dry_run_checked", proposal_id, start_hash, end_hash, reused: true };
  return grantRequest([...events, checked, decideMoveStart(state, proposal_id, now)]);
}

/** Decides an approved proposal whose preview could not be reused, on a fresh dry run of its plan. */
export function decideDryRun(
  state: SourceState,
  { proposedEvent }: LiveProposal,
  prediction: Prediction,
  now: number,
): UncommittedEvent[] {
  const { proposal_id, proposal, plan, preview } = proposedEvent;
  const refuseProposal = (refusal: Refusal): UncommittedEvent[] => [{ type: "refused", proposal_id, refusal }];

  const verdict = evaluatePrediction(state, proposal, plan, prediction);
  if (!verdict.ok) return refuseProposal(verdict.error);

  const { start_hash, end_hash } = verdict.data;
  // Ticks change the state while an offset is pending, so only a motion's hash must match.
  if (end_hash !== preview.end_hash && plan.kind === "motion") {
    return refuseProposal({
      code: "stale",
      message: "A fresh dry run ends elsewhere than the preview that was approved.",
    });
  }
  if (hasOutdatedGoals(state, proposedEvent)) {
    return refuseProposal({
      code: "stale",
      message: "An earlier release planned it, without all of its goals. Propose it again.",
    });
  }
  return [
    { type: "dry_run_checked", proposal_id, start_hash, end_hash, reused: false },
    decideMoveStart(state, proposal_id, now),
  ];
}

/** A plan of event format 1 has no goal for an orientation, and one for only one of two expected objects. */
function hasOutdatedGoals({ data }: SourceState, { v, arguments: args }: LiveProposal["proposedEvent"]): boolean {
  if (v > 1 || data.rules_version <= 1) return false;
  const hasTwoObjects = args.expected_object !== undefined && args.steps?.at(-1)?.expected_object !== undefined;
  return hasTwoObjects || (args.steps ?? [args]).some(({ orientation }) => orientation !== undefined);
}

export function decideDecline(state: SourceState, context: RequestContext<"decline">): Decision {
  const { by } = context;
  const { proposal_id, note } = context.request.arguments;

  const found = authorizeOperatorAction(by, state.setup.policy) ?? findPending(state, proposal_id);
  if (!found.ok) return refuseRequest(context, found);

  const refusal: Refusal = { code: "declined", message: `${by.id} declined it.` };
  return grantRequest([{ type: "refused", proposal_id, refusal, by, note }]);
}

function findPending(state: SourceState, id: string): Answer<LiveProposal> {
  const live = state.proposals.live.get(id);
  if (live?.status.state === "proposed") return succeed(live);

  const status = state.proposals.findEntry(id)?.status;
  if (!status) return refuse("not_found", `No proposal ${id} is waiting.`);
  if (status.code === "stale" || status.code === "expired" || status.code === "revoked" || status.code === "declined") {
    return refuse(status.code, `${id} has ended as ${status.code}. ${status.message}`);
  }
  return refuse("approval", `${id} is ${status.state}, and no longer waits for anyone.`);
}

function checkApprover(
  { proposedEvent, status }: LiveProposal,
  by: Identity,
  { unattended }: Policy,
): Refused | undefined {
  const obstacle = findApprovalObstacle(by, {
    requested_by: proposedEvent.by.id,
    approvals: status.approvals,
    unattended,
  });
  return obstacle && refuseActor(by, obstacle);
}

function checkDigestAndExpiry(
  state: SourceState,
  proposal: LiveProposal,
  digest: string,
  now: number,
): Refused | undefined {
  const id = proposal.proposedEvent.proposal_id;
  if (digest !== proposal.proposedEvent.digest) {
    return refuse("digest_mismatch", `That is not the digest of ${id}. Look at the proposal again before approving.`);
  }
  return hasExpired(state, proposal, now) ? refuse("expired", `${id} has expired.`) : undefined;
}

/** True for the same state in the same epoch. The order carries `start_hash`, which the runner checks again. */
function canReusePreview(state: SourceState, { proposedEvent }: LiveProposal): boolean {
  if (proposedEvent.plan.kind === "offsets") return false;
  return proposedEvent.seq > state.data.epoch && proposedEvent.preview.start_hash === state.machine.snapshot.hash;
}

function decideMoveStart(state: SourceState, proposal_id: string, now: number): UncommittedEvent {
  const refusal = checkRateLimit(state.setup.envelope, state.data.starts, now);
  return refusal ? { type: "refused", proposal_id, refusal } : { type: "move_started", proposal_id };
}
