import { checkReadings } from "../envelope/bounds.js";
import { checkEpisodeLimit, getLastEpisodeStep } from "../envelope/episode.js";
import { getTargetTolerance } from "../envelope/targets.js";
import { JOINT_UNITS } from "../events/joints.js";
import type { ExpectedOutcome, ProposedStep, Target } from "../events/proposal.js";
import { type Answer, type Refusal, type Refused, refuse, succeed } from "../events/refusal.js";
import type { OutcomeArguments } from "../events/requests.js";
import { getJointLimits } from "../events/target-limits.js";
import { roundToMillionth } from "../events/values.js";
import { computeHorizonStep, countReferenceSteps } from "../planning/reference.js";
import { simTimeToStep } from "../planning/timing.js";
import { runToCompletion } from "../planning/work.js";
import type { SourceState } from "../projections/source-state.js";
import type { PlanResult } from "../protocol/planning.js";
import type { Arguments } from "../protocol/requests.js";
import { type MotionRequest, parseCommand } from "./commands/registry.js";
import { draftOffsets } from "./commands/set-tool-offset.js";
import { type Draft, refuseInvalidPrediction, refuseViolation } from "./decision.js";
import { resolveOutcome } from "./expected-outcome.js";
import { validatePlannedSteps } from "./report-validation.js";
import { planMotion } from "./steps.js";
import { computeMaxSteps, MAX_SIMULATED_S } from "./work-budget.js";

/** Checks a command against the envelope and the starting state. Without `planned`, it plans in this thread. */
export function draftProposal(state: SourceState, args: Arguments<"propose">, planned?: PlanResult): Answer<Draft> {
  const command = parseCommand(args);
  switch (command.kind) {
    case "motion":
      return draftMotion(state, command, planned ?? runToCompletion(planMotion(state, args)), args.expected_outcome);
    case "offsets":
      return draftOffsets(state, command.targets, args.expected_outcome);
  }
}

function draftMotion(
  state: SourceState,
  request: MotionRequest,
  { answer: planned }: PlanResult,
  expected?: OutcomeArguments,
): Answer<Draft> {
  const { description, snapshot } = state.machine;
  const recovery = request.isRecovery || undefined;
  if (recovery && description.free_running) {
    return refuse("command_not_allowed", "This source makes no moves, so it has none to recover from.");
  }

  if (!planned.ok) return planned;
  const validationError = validatePlannedSteps(description, planned.data, request.steps.length);
  if (validationError) return refuseInvalidPrediction(validationError);

  const steps = planned.data.map(({ step }) => step);
  const motion = { start_step: snapshot.step, segments: planned.data.map(({ segment }) => segment) };
  const finalTargets = new Map(steps.flatMap(({ targets }) => targets).map((target) => [target.target, target]));
  const targets = [...finalTargets.values()] as Draft["targets"];

  const outcome = expected
    ? checkJointOutcome(state, expected)
    : succeed(buildArrivalOutcome(state, targets[0], computeHorizonStep(motion, description.step_s)));
  if (!outcome.ok) return outcome;

  const refusal =
    (recovery ? undefined : checkStartingState(state)) ?? checkDuration(state, countReferenceSteps(motion));
  if (refusal) return refusal;

  const { entity, quantity, by_sim_time_s } = outcome.data;
  const joint = description.joints.findIndex(({ id }) => id === entity);
  const watch = { step: simTimeToStep(by_sim_time_s, description.step_s), joint, quantity };
  const plan = { kind: "motion" as const, ...motion, recovery, watch };
  const command = request.isSequence ? "steps" : (steps[0] as ProposedStep).command;
  return succeed({ command, targets, steps, expected_outcome: outcome.data, plan });
}

export function refuseStartOutsideEnvelope(violation: Refusal): Refused {
  const advice = "No move is taken until a person has brought it back, by a recovery or a reset.";
  return refuseViolation(violation, "The machine is outside its envelope already:", advice);
}

function checkStartingState(state: SourceState): Refused | undefined {
  const violation = checkReadings(state.limitBounds, state.machine.snapshot.readings);
  return violation && refuseStartOutsideEnvelope(violation);
}

function checkDuration(state: SourceState, stepCount: number): Refused | undefined {
  const { description, snapshot } = state.machine;
  const violation = checkEpisodeLimit(state.setup.envelope, description.step_s, snapshot.step + stepCount);
  if (violation) return refuseViolation(violation, "During this move");

  const limit = computeMaxSteps(description);
  if (stepCount <= limit) return undefined;
  const message = `This move would take more than ${MAX_SIMULATED_S} s, the most that one move may. Make it in parts.`;
  return refuse("max_steps", message, { limit, value: stepCount, unit: "1" });
}

function checkJointOutcome(state: SourceState, expected: OutcomeArguments): Answer<ExpectedOutcome> {
  const { envelope } = state.setup;
  const { entity, quantity } = expected;

  const joint = state.machine.description.joints.find(({ id }) => id === entity);
  if (!joint || !getJointLimits(envelope, entity)) {
    const message = `The outcome names ${entity}, which is not one of: ${Object.keys(envelope.targets).join(", ")}.`;
    return refuse("outcome_entity", message, { part: entity });
  }
  return resolveOutcome(state, expected, JOINT_UNITS[joint.kind][quantity], `The outcome's ${quantity} of ${entity}`);
}

/** The default outcome: within tolerance of the target by `horizonStep`. */
function buildArrivalOutcome(
  state: SourceState,
  { target, value, unit }: Target,
  horizonStep: number,
): ExpectedOutcome {
  const { envelope } = state.setup;
  const { joints, step_s } = state.machine.description;
  const tolerance = getTargetTolerance(envelope, state.machine.description, target);

  // A gripper that closes on an object stops short of its target.
  const isGripper = joints.some(({ id, drive }) => id === target && drive === "gripper");
  const highest = isGripper ? (getJointLimits(envelope, target)?.pos_max ?? value) : value;

  const by_sim_time_s = roundToMillionth(Math.min(horizonStep, getLastEpisodeStep(envelope, step_s)) * step_s);
  return { entity: target, quantity: "pos", within: [value - tolerance, highest + tolerance], unit, by_sim_time_s };
}
