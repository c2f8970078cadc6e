import type { Event, EventByType } from "../../events/events.js";
import type { Refusal } from "../../events/refusal.js";
import { findArrivalError } from "./arrival.js";
import { type Bound, findViolation, getLastStep, ROUNDING } from "./bounds.js";
import type { Reporter } from "./promises.js";
import type { MotionRecord, ProposalRecord, ReferenceModel } from "./reference-model.js";

/** Every other hold code is a limit. */
const NON_LIMIT_CODES = ["stopped", "fault", "unrecorded", "stalled", "interrupted", "shutdown"];

/** `matchesTwin` says that the real simulator has not been made to diverge. */
export function checkMotion(state: ReferenceModel, event: Event, matchesTwin: boolean, report: Reporter): void {
  if (event.type === "verified" || event.type === "failed" || event.type === "stopped") {
    const entry = state.proposals.get(event.proposal_id);
    if (entry) checkEnding(state, entry, event, matchesTwin, report);
  }
  if (event.type === "stop_latched" && event.by === "monitor" && state.motion) {
    const named = [event.violation, ...(event.other_violations ?? [])];
    checkLimitsNamed(state.motion.violated.beforeHold, named, event.stop_id, report);
  }
  if (event.type !== "slice_applied" && event.type !== "hold_began" && event.type !== "came_to_rest") return;

  const { motion } = state;
  if (motion?.entry.proposed.proposal_id !== event.proposal_id) {
    return void report(2, `${event.type} names ${event.proposal_id}, which is not moving`);
  }

  if (event.type === "slice_applied") checkSlice(motion, event, report);
  if (event.type === "hold_began") checkHold(state, motion, event, matchesTwin, report);
  if (event.type !== "came_to_rest") return;

  checkLimitsNamed(motion.violated.inHold, event.hold_violations ?? [], `the hold of ${event.proposal_id}`, report);
  if (!event.abandoned) checkRest(motion, event, matchesTwin, report);
}

function checkLimitsNamed(violated: Bound[], named: (Refusal | undefined)[], subject: string, report: Reporter) {
  const missing = violated.find(({ key }) => !named.some((each) => `${each?.code} ${each?.part}` === key));
  if (missing) report(5, `${subject} does not name ${missing.name}, which is outside its limits`);
}

/** Why a hold must follow this slice, if it must. */
export function getHoldCause(
  state: ReferenceModel,
  { step, readings }: EventByType<"slice_applied">,
): string | undefined {
  if (step > getLastStep(state.setup.envelope, state.description)) return `step ${step} is past the episode`;
  return findViolation(state.motion?.bounds ?? state.bounds, readings, ROUNDING);
}

function checkSlice(motion: MotionRecord, { proposal_id: id, step }: EventByType<"slice_applied">, report: Reporter) {
  if (step <= motion.step) report(11, `${id} went back from step ${motion.step} to ${step}`);
  if (motion.interrupted && !motion.hold) report(11, `${id} was resumed after an interruption`);
}

function checkHold(
  state: ReferenceModel,
  motion: MotionRecord,
  event: EventByType<"hold_began">,
  matchesTwin: boolean,
  report: Reporter,
) {
  const { proposal_id: id, code } = event;

  if (!state.isStopped) report(8, `${id} was held for ${code}, and no stop was latched`);
  if (event.step !== motion.step) report(13, `hold.step of ${id} is ${event.step}; expected ${motion.step}`);
  if (matchesTwin && !motion.disturbed && !motion.interrupted && !NON_LIMIT_CODES.includes(code)) {
    report(5, `undisturbed ${id} violated ${code}, yet passed its dry run`);
  }
}

function checkRest(motion: MotionRecord, event: EventByType<"came_to_rest">, matchesTwin: boolean, report: Reporter) {
  const { proposal_id: id, snapshot } = event;
  const { preview, proposal } = motion.entry.proposed;
  if (proposal.command === "set_tool_offset" && !motion.hold && !motion.interrupted) return;

  if (snapshot.step !== motion.step || snapshot.hash !== motion.hash)
    report(13, `the rest state of ${id} differs from its last slice`);
  if (motion.interrupted && !motion.hold) report(11, `${id} ended without a hold after an interruption`);
  if (!matchesTwin || motion.disturbed || motion.hold) return;

  const steps = snapshot.step - motion.start.step;
  if (steps > preview.steps) report(6, `${id} took ${steps} steps; its dry run covered ${preview.steps}`);
  else if (snapshot.hash !== preview.end_hash) report(3, `the end state of ${id} differs from its preview`);
}

function checkEnding(
  state: ReferenceModel,
  { stage, motion, proposed }: ProposalRecord,
  { type, proposal_id: id }: EventByType<"verified" | "failed" | "stopped">,
  matchesTwin: boolean,
  report: Reporter,
) {
  if (stage === "ended") report(3, `${id} ended twice`);
  if (type === "stopped") {
    if (!state.isStopped) report(8, `${id} ended as stopped, and no stop was latched`);
    return;
  }

  const rest = motion?.rest;
  if (!motion || !rest || motion.hold || rest.abandoned !== undefined) {
    return void report(7, `${id} ended as ${type} before its motion completed`);
  }
  if (type === "failed") {
    if (matchesTwin && !motion.disturbed) report(6, `undisturbed ${id} failed, yet passed its dry run`);
    return;
  }

  const [lo, hi] = proposed.proposal.expected_outcome.within;
  const miss = findArrivalError(state, proposed.proposal, motion.start.readings, rest.snapshot.readings);

  if (miss) report(7, `${id} is verified, yet ${miss}`);
  if (rest.watched === null || rest.watched < lo || rest.watched > hi) {
    report(7, `${id} is verified, yet its outcome was ${rest.watched}, outside ${lo} to ${hi}`);
  }
}
