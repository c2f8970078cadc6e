import { checkCommandAllowed, getTargetTolerance } from "../envelope/targets.js";
import { filterObjects } from "../events/bodies.js";
import type { Goal, Segment } from "../events/motion.js";
import type { ProposedStep } from "../events/proposal.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import type { Quaternion } from "../events/scene.js";
import { computeSegmentSteps } from "../planning/reference.js";
import { limitWork, type Work } from "../planning/work.js";
import type { PlannedStep, PlanResult } from "../protocol/planning.js";
import type { Arguments } from "../protocol/requests.js";
import { MAX_RECOVERY_SPEED } from "./commands/recover.js";
import { getMotionCommand, type MotionRequest, parseCommand, type Step } from "./commands/registry.js";
import type { PlanningState } from "./planning-state.js";
import { MAX_ITERATIONS, MAX_PLAN_BYTES } from "./work-budget.js";

const DEFAULT_TOOL_TOLERANCE_M = 0.005;
const DEFAULT_ORIENTATION_TOLERANCE_RAD = 0.03;

/** False for an offset, and for a single step that is planned in constant time. */
export function needsWorker(state: PlanningState, args: Arguments<"propose">): boolean {
  const command = parseCommand(args);
  return command.kind === "motion" && !planSteps(state, command).next().done;
}

/** Plans the motion that `args` requests, within the request's budget. */
export function* planMotion(
  state: PlanningState,
  args: Arguments<"propose">,
  maxIterations = MAX_ITERATIONS,
): Generator<void, PlanResult> {
  const work = planSteps(state, parseCommand(args) as MotionRequest);
  const { result, iterations } = yield* limitWork(work, maxIterations);
  if (result) return { answer: result, iterations };

  const message = `Planning needs more than ${MAX_ITERATIONS} iterations, the most that one request may use. Make it in parts.`;
  return { answer: refuse("work_budget", message, { limit: MAX_ITERATIONS, unit: "1" }), iterations };
}

/** Checks each step against the envelope, and plans it from the end of the previous one. */
function* planSteps(
  state: PlanningState,
  { steps, isSequence, isRecovery }: MotionRequest,
): Work<Answer<PlannedStep[]>> {
  const { envelope } = state.setup;
  const planned: PlannedStep[] = [];
  let byteCount = 0;

  for (const [index, step] of steps.entries()) {
    if (index > 0) yield 0;
    // An envelope can list neither an unknown command nor `recover`, so both are refused inside a sequence.
    const next =
      step.name === "unknown"
        ? (checkCommandAllowed(envelope, step.requestedName) as Refused)
        : ((isRecovery ? undefined : checkCommandAllowed(envelope, step.name)) ??
          (yield* planStep(state, step, planned.at(-1)?.segment)));

    if (!next.ok) return isSequence ? attachStepNumber(next, index + 1) : next;
    planned.push(next.data);
    byteCount += JSON.stringify(next.data).length;
    if (byteCount > MAX_PLAN_BYTES) return attachStepNumber(refuseLargePlan(byteCount), index + 1);
  }
  return succeed(planned);
}

function attachStepNumber({ error }: Refused, in_step: number): Refused {
  return { ok: false, error: { ...error, in_step, message: `Step ${in_step}: ${error.message}` } };
}

function refuseLargePlan(value: number): Refused {
  const message = `The plan has grown to ${value} bytes; at most ${MAX_PLAN_BYTES} are allowed. Make it in parts.`;
  return refuse("too_large", message, { limit: MAX_PLAN_BYTES, value, unit: "1" });
}

function* planStep(state: PlanningState, requested: Step, previous: Segment | undefined): Work<Answer<PlannedStep>> {
  const { description, snapshot } = state.machine;
  const from = previous?.path.at(-1) ?? snapshot.setpoints;

  let route = getMotionCommand(requested).planRoute(state, requested.params, from);
  if (!("ok" in route)) {
    // `needsWorker` goes no further.
    yield 0;
    route = yield* route;
  }
  if (!route.ok) return route;

  const { expected_object, final_expected_object } = requested as Pick<ProposedStep, `${"" | "final_"}expected_object`>;
  const unknownObject =
    requireObject(state, expected_object?.object) ?? requireObject(state, final_expected_object?.object);
  if (unknownObject) return unknownObject;

  const { waypoints: path, orientation, ...resolved } = route.data;
  const speed = Math.min(requested.speed ?? 1, requested.name === "recover" ? MAX_RECOVERY_SPEED : 1);
  const step: ProposedStep = { command: requested.name, ...resolved, speed, expected_object, final_expected_object };
  const steps = computeSegmentSteps(state.setup.envelope, description, path, speed);
  const goal = buildGoal(state, step, orientation, from, previous?.goal);
  return succeed({ step, segment: { steps, path, goal } });
}

function requireObject(state: PlanningState, part: string | undefined): Refused | undefined {
  const objectIds = filterObjects(state.machine.description.scene?.bodies).map(({ id }) => id);
  if (part === undefined || objectIds.includes(part)) return undefined;
  return refuse("outcome_entity", `There is no object ${part}. Objects: ${objectIds.join(", ") || "none"}.`, { part });
}

function buildGoal(
  state: PlanningState,
  step: ProposedStep,
  orientation: Quaternion | undefined,
  from: number[],
  previous: Goal | undefined,
): Goal {
  const { envelope } = state.setup;
  const { description } = state.machine;
  const { tool_tolerance = DEFAULT_TOOL_TOLERANCE_M, tool_orientation_tolerance = DEFAULT_ORIENTATION_TOLERANCE_RAD } =
    envelope;
  const [object, final_object] = [step.expected_object, step.final_expected_object].map(
    (expected) => expected && { id: expected.object, position: expected.position, tolerance: expected.tolerance },
  );

  const moved = step.targets.map(({ target, value }) => ({
    joint: description.joints.findIndex(({ id }) => id === target),
    value,
    tolerance: getTargetTolerance(envelope, description, target),
  }));
  const unmoved = previous?.joints.filter(({ joint }) => !moved.some((each) => each.joint === joint)) ?? [];

  return {
    joints: [...moved, ...unmoved],
    tool: step.pose && { position: step.pose.position, tolerance: tool_tolerance },
    orientation: orientation && { quaternion: orientation, tolerance: tool_orientation_tolerance },
    object,
    final_object,
    releases: moved.some(
      ({ joint, value }) => description.joints[joint]?.drive === "gripper" && value > (from[joint] as number),
    ),
  };
}
