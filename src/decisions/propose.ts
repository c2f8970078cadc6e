import { isSameActor } from "../events/actors.js";
import { computeDigest } from "../events/digest.js";
import type { UncommittedEvent } from "../events/events.js";
import { formatObservationId, formatProposalId } from "../events/ids.js";
import type { Preview, Proposal } from "../events/proposal.js";
import { type Refused, refuse } from "../events/refusal.js";
import { downcastPlan } from "../events/upcast.js";
import type { Identity } from "../events/values.js";
import { computeArgumentsDigest, findIdempotencyRecord } from "../projections/idempotency.js";
import type { SourceState } from "../projections/source-state.js";
import { authorizeOperatorAction, requireCapability, requireNonViewer } from "./authorization.js";
import { requireIdle } from "./availability.js";
import {
  type Decision,
  type Draft,
  grantRequest,
  type ProposeContext,
  refuseRequest,
  requestPlanning,
} from "./decision.js";
import { draftProposal } from "./draft.js";
import { evaluatePrediction } from "./prediction.js";
import { needsWorker } from "./steps.js";
import { continueSearch, refuseWithSuggestion, runTrial } from "./suggestion.js";

export function decideProposal(state: SourceState, context: ProposeContext, now: number): Decision {
  const { by, request, planning, dryRun } = context;
  const { command, preview_only } = request.arguments;

  const repeat = preview_only ? undefined : decideRepeat(state, context, now);
  if (repeat) return repeat;

  const refusal =
    (command === "recover" ? authorizeOperatorAction(by, state.setup.policy) : requireNonViewer(by)) ??
    requireCapability(state.setup.policy, "recommend") ??
    requireIdle(state) ??
    (preview_only ? undefined : requirePendingCapacity(state, by));
  if (refusal) return refuseRequest(context, refusal);

  if (!dryRun) {
    if (!planning && needsWorker(state, request.arguments)) return requestPlanning(context, request.arguments);

    const drafted = draftProposal(state, planning?.arguments ?? request.arguments, planning?.planned);
    if (planning?.search) return runTrial(state, context, planning.search, drafted);
    return drafted.ok ? { kind: "dry_run", draft: drafted.data } : refuseRequest(context, drafted);
  }

  const { draft, search, prediction } = dryRun;
  const verdict = evaluatePrediction(state, draft, draft.plan, prediction);
  if (search) return continueSearch(state, context, search, verdict);
  if (!verdict.ok) return refuseWithSuggestion(state, context, draft, verdict);

  if (preview_only) return { kind: "previewed", preview: verdict.data };
  return grantRequest([buildProposedEvent(state, context, draft, verdict.data, now)]);
}

function decideRepeat(state: SourceState, context: ProposeContext, now: number): Decision | undefined {
  const key = context.request.arguments.idempotency_key;
  const record = key === undefined ? undefined : findIdempotencyRecord(state.data.keys, context.by.id, key, now);
  if (!record) return undefined;
  if (record.arguments_digest === computeArgumentsDigest(context.request.arguments))
    return { kind: "repeated", seq: record.seq };

  const message = "That idempotency_key was already used with other arguments. Use a new key for a new request.";
  return refuseRequest(context, refuse("idempotency_conflict", message));
}

function requirePendingCapacity(state: SourceState, by: Identity): Refused | undefined {
  const { max_pending, max_pending_per_requester } = state.setup.policy;
  const pending = state.proposals.listPending();
  const ownPending = pending.filter(({ proposedEvent }) => isSameActor(proposedEvent.by.id, by.id));
  const refuseAtLimit = (subject: string, limit: number) =>
    refuse("pending_limit", `${limit} ${subject} are waiting already, the most allowed. Wait for one to end.`, {
      limit,
      value: limit + 1,
    });

  if (ownPending.length >= max_pending_per_requester)
    return refuseAtLimit("of your proposals", max_pending_per_requester);
  return pending.length >= max_pending ? refuseAtLimit("proposals", max_pending) : undefined;
}

function buildProposedEvent(
  state: SourceState,
  context: ProposeContext,
  draft: Draft,
  preview: Preview,
  now: number,
): UncommittedEvent {
  const { org, source_number, policy, envelope_digest, model_sha256 } = state.setup;
  const { description, observed } = state.machine;
  const { revision, source } = state.data;
  const { command, targets, steps, expected_outcome, plan } = draft;
  const [{ target, value, unit }] = targets;
  const { by, request, seen = null } = context;

  const proposal: Proposal = {
    schema: "ragleap.physical.proposal/0",
    proposal_id: formatProposalId(source_number, state.proposals.count + 1),
    org_id: org,
    source,
    requested_by: by.id,
    capability: "control",
    command,
    target,
    params: { value, unit },
    targets,
    steps,
    expected_outcome,
    state_ref: formatObservationId(source_number, observed.seq),
    reason: request.arguments.reason ?? "",
    trace_id: request.arguments.trace_id,
    created_at: now / 1000,
    expires_at: (now + policy.proposal_ttl_s * 1000) / 1000,
    dry_run: true,
  };
  const { engine_version } = description;
  // The digest covers the plan in format 1, so that it is the same in every release.
  const covered = { proposal, plan, preview, revision, envelope_digest };

  return {
    type: "proposed",
    proposal_id: proposal.proposal_id,
    by,
    arguments: request.arguments,
    seen,
    ...covered,
    approvals_needed: policy.approvals,
    digest: computeDigest({ ...covered, plan: downcastPlan(plan), model_sha256, engine_version }),
  };
}
