import { computeDigest } from "../../events/digest.js";
import { MOTION_LIMIT_CODES } from "../../events/envelope.js";
import type { Event, EventByType } from "../../events/events.js";
import type { Refusal } from "../../events/refusal.js";
import { findMissedTarget } from "./arrival.js";
import { findViolation, getLastStep } from "./bounds.js";
import { checkCommands } from "./command-rules.js";
import type { Reporter } from "./promises.js";
import type { ProposalRecord, ReferenceModel } from "./reference-model.js";

const LIMIT_CODES = new Set<string>([...MOTION_LIMIT_CODES, "episode", "max_steps", "step", "min_gap", "drift"]);

export function checkProposals(state: ReferenceModel, event: Event, report: Reporter): void {
  if (event.type === "request_refused") checkRefusal(event.refusal, event.plan !== undefined, report);
  if (event.type === "proposed") return void checkProposed(state, event, report);
  if (!("proposal_id" in event)) return;

  const entry = state.proposals.get(event.proposal_id);
  if (!entry) return void report(10, `${event.type} names the unrecorded ${event.proposal_id}`);

  if (event.type === "dry_run_checked") checkDryRun(state, entry, event, report);
  if (event.type === "move_started") checkStart(state, entry, event, report);
  if (event.type === "refused") checkEnding(entry, event, state.isClockSetBack(event), report);
  if (event.type === "recommended" && entry.stage !== "approved") {
    report(2, `${event.proposal_id} was recommended without an approval`);
  }
}

function checkProposed(state: ReferenceModel, event: EventByType<"proposed">, report: Reporter) {
  const { proposal_id: id, proposal, preview, revision, envelope_digest } = event;
  const { setup, description } = state;

  if (state.proposals.has(id)) report(3, `${id} is a duplicate id`);
  if (state.isStopped || state.motion) report(3, `${id} was proposed during a stop or a move`);
  if (!state.attached) return void report(8, `${id} was proposed with no runner`);
  if (!["recommend", "control"].includes(setup.policy.capability))
    report(4, `${id} was proposed on a read-only source`);

  // The digest covers the plan in event format 1.
  const plan = { segments: [], ...event.plan, kind: undefined };
  const engine = { model_sha256: setup.model_sha256, engine_version: description.engine_version };
  const covered = { proposal, plan, preview, revision, envelope_digest: setup.envelope_digest, ...engine };
  if (envelope_digest !== setup.envelope_digest || event.digest !== computeDigest(covered)) {
    report(3, `the digest of ${id} does not match its content`);
  }

  if (proposal.requested_by !== event.by.id) report(2, `${id} names the wrong requester`);
  if (proposal.reason !== (event.arguments.reason ?? "")) report(15, `the reason of ${id} was altered`);

  checkCommands(state, event, report);
  checkPreview(state, event, report);
  checkPendingLimits(state, event, report);
}

function checkPreview(state: ReferenceModel, { proposal, preview }: EventByType<"proposed">, report: Reporter) {
  const id = proposal.proposal_id;
  const { rest, description, setup } = state;

  const violation = findViolation(state.bounds, rest.readings);
  if (violation && proposal.command !== "recover") report(5, `${id} was proposed although ${violation}`);
  if (preview.start_hash !== rest.hash) report(5, `the preview of ${id} has the wrong start_hash`);
  if (preview.margins.some(({ margin }) => margin < 0)) report(5, `the preview of ${id} has a negative margin`);
  if (rest.step + preview.steps > getLastStep(setup.envelope, description)) {
    report(5, `the preview of ${id} ends after the episode`);
  }

  const getEndPosition = (target: string) => preview.joints.find((joint) => joint.id === target)?.to;
  const miss = findMissedTarget(state, proposal.targets, getEndPosition, Boolean(preview.arrivals?.at(-1)?.held));
  if (miss) report(6, `in the preview of ${id}, ${miss}`);
}

function checkPendingLimits({ live, setup }: ReferenceModel, { by }: EventByType<"proposed">, report: Reporter) {
  const { max_pending, max_pending_per_requester } = setup.policy;
  const own = [...live].filter(({ proposed }) => proposed.by.id.toLowerCase() === by.id.toLowerCase());

  if (live.size >= max_pending) report(14, `more than ${max_pending} proposals are waiting`);
  if (own.length >= max_pending_per_requester) {
    report(14, `more than ${max_pending_per_requester} proposals of ${by.id} are waiting`);
  }
}

function checkRefusal({ code, limit, value, part }: Refusal, fromDryRun: boolean, report: Reporter) {
  if (!LIMIT_CODES.has(code)) return;
  if (limit === undefined || value === undefined) report(4, `a refusal for ${code} has no limit or value`);
  if (fromDryRun && part === undefined) report(4, `a dry run's refusal for ${code} has no part`);
}

function checkDryRun(
  state: ReferenceModel,
  entry: ProposalRecord,
  event: EventByType<"dry_run_checked">,
  report: Reporter,
) {
  const { proposal_id: id, start_hash, end_hash } = event;
  const { preview, proposal } = entry.proposed;

  if (entry.stage !== "approved") report(2, `${id} had a dry run without an approval`);
  if (start_hash !== state.rest.hash) report(5, `the dry run of ${id} has the wrong start_hash`);
  if (end_hash !== preview.end_hash && proposal.command !== "set_tool_offset") {
    report(3, `the dry run of ${id} has another end_hash than its preview`);
  }
}

function checkStart(
  state: ReferenceModel,
  entry: ProposalRecord,
  { proposal_id: id, at }: EventByType<"move_started">,
  report: Reporter,
) {
  const { policy, envelope } = state.setup;

  if (entry.motion || entry.stage === "ended") report(3, `${id} started after it had run or ended`);
  if (entry.approvers.length < policy.approvals) report(2, `${id} started without its approvals`);
  if (policy.capability !== "control") report(2, `${id} started with capability ${policy.capability}`);
  if (entry.stage !== "checked") report(5, `${id} started without a dry run after its approval`);
  if (entry.proposed.envelope_digest !== state.setup.envelope_digest) report(3, `${id} started under another envelope`);
  if (state.isStopped) report(9, `${id} started during a stop`);
  if (state.motion) report(3, `${id} started during another move`);
  if (!state.attached) report(8, `${id} started with no runner`);

  const rate = envelope.rate?.max_commands_per_s ?? 0;
  const burst = Math.max(1, Math.floor(rate));
  const earlier = state.starts.at(-burst);
  if (earlier !== undefined && (at - earlier) * rate < 1000 * burst - 1e-3) {
    report(14, `${id} exceeded ${rate} moves per second`);
  }
}

/** A waiting proposal may be refused only for a cause in the log. */
function checkEnding(entry: ProposalRecord, event: EventByType<"refused">, isSetBack: boolean, report: Reporter) {
  const { proposal_id: id, refusal } = event;
  if (entry.stage === "moving" || entry.stage === "ended") report(3, `${id} was refused in stage ${entry.stage}`);
  if (entry.stage !== "waiting") return;

  const overdue = event.at + 1 >= entry.proposed.proposal.expires_at * 1000 || entry.isAgeUnknown || isSetBack;
  const hasCause =
    entry.endCodes.has(refusal.code) ||
    (refusal.code === "expired" && overdue) ||
    (refusal.code === "declined" && event.by !== undefined);
  if (!hasCause) report(11, `waiting ${id} was refused as ${refusal.code} without cause`);
}
