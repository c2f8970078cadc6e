import type { Description } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { MotionPlan, OffsetPlan, Segment } from "../events/motion.js";
import { getJointLimits } from "../events/target-limits.js";
import { computeDistance } from "../geometry/vector.js";
import { computeForwardKinematics } from "./kinematics.js";
import { computeStepTiming, secondsToSteps } from "./timing.js";

/** Servos overshoot their reference, so a plan keeps to this fraction of each limit on speed and acceleration. */
const LIMIT_FRACTION = 0.8;
export const MIN_MOVE_DURATION_S = 0.3;
/** The peak speed and acceleration of a minimum-jerk move of length 1 that takes 1 s. */
export const PEAK_SPEED = 1.875;
export const PEAK_ACCELERATION = 5.7735;
const TOOL_SAMPLES = 32;

type Path = Segment["path"];

/** The steps in which all joints can follow a path together inside their limits, at a fraction of full speed. */
export function computeSegmentSteps(envelope: Envelope, description: Description, path: Path, speed = 1): number {
  const durationsS = [MIN_MOVE_DURATION_S, computeToolDurationS(envelope, description, path)];

  for (const [joint, { id }] of description.joints.entries()) {
    const limits = getJointLimits(envelope, id);
    if (!limits) continue;

    const slopes = computeSlopes(path.map((waypoint) => waypoint[joint] as number));
    const [maxSlope, maxCurvature] = [getMaxMagnitude(slopes), getMaxMagnitude(computeSlopes(slopes))];
    durationsS.push((PEAK_SPEED * maxSlope) / (LIMIT_FRACTION * limits.vel_max));

    const acceleration = PEAK_ACCELERATION * maxSlope + PEAK_SPEED * PEAK_SPEED * maxCurvature;
    if (limits.acc_max) durationsS.push(Math.sqrt(acceleration / (LIMIT_FRACTION * limits.acc_max)));
  }
  return secondsToSteps(Math.max(...durationsS) / speed, description.step_s);
}

/** The steps of all of a plan's references, without the waits for rest between them. */
export function countReferenceSteps({ segments }: Pick<MotionPlan, "segments">): number {
  return segments.reduce((sum, { steps }) => sum + steps, 0);
}

/** The last step that a plan can reach, if each segment takes all the time allowed to come to rest. */
export function computeHorizonStep(
  plan: Pick<MotionPlan, "start_step" | "segments"> | OffsetPlan,
  step_s: number,
): number {
  if (!("segments" in plan)) return plan.start_step;
  return plan.start_step + countReferenceSteps(plan) + plan.segments.length * computeStepTiming(step_s).settleSteps;
}

/** The fraction of a minimum-jerk move's path that remains at the fraction `t` of its duration. */
export function computeRemainingFraction(t: number): number {
  return 1 - t * t * t * (10 + t * (6 * t - 15));
}

/** Writes to `setpoints` the point where the fraction `remaining` of `path` is left. Only + - * /, which agree on every processor. */
export function writePathPoint(path: readonly Float64Array[], remaining: number, setpoints: Float64Array): void {
  const spanCount = path.length - 1;
  const remainingSpans = remaining * spanCount;
  const wholeSpans = Math.max(0, Math.min(spanCount - 1, Math.floor(remainingSpans)));
  const from = path[spanCount - wholeSpans - 1] as Float64Array;
  const to = path[spanCount - wholeSpans] as Float64Array;

  for (let joint = 0; joint < to.length; joint++) {
    const end = to[joint] as number;
    // Adding 0 turns -0 into 0, as the log's JSON does, so that a replay has the same bytes.
    setpoints[joint] = end - (end - (from[joint] as number)) * (remainingSpans - wholeSpans) + 0;
  }
}

/** V8 has several element kinds for plain arrays, and a loop that sees more than one allocates at every step. */
export function toTypedWaypoints(path: Path): Float64Array[] {
  return path.map((positions) => Float64Array.from(positions));
}

function computeToolDurationS({ tool_speed_max }: Envelope, { joints, tool }: Description, path: Path): number {
  if (!tool_speed_max || !tool) return 0;

  const waypoints = toTypedWaypoints(path);
  const positions = new Float64Array(joints.length);
  const toolPositions = Array.from({ length: TOOL_SAMPLES + 1 }, (_, sample) => {
    writePathPoint(waypoints, sample / TOOL_SAMPLES, positions);
    return computeForwardKinematics({ joints, tool }, positions).position;
  });
  const maxSlope = getMaxMagnitude(
    toolPositions.slice(1).map((position, index) => computeDistance(position, toolPositions[index] as typeof position)),
  );
  return (PEAK_SPEED * maxSlope * TOOL_SAMPLES) / (LIMIT_FRACTION * tool_speed_max);
}

/** The rates of change of evenly spaced values, over a path of length 1. */
function computeSlopes(values: number[]): number[] {
  return values.slice(1).map((value, index) => (value - (values[index] as number)) * (values.length - 1));
}

function getMaxMagnitude(values: number[]): number {
  return Math.max(0, ...values.map(Math.abs));
}
