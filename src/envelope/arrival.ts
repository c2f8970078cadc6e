import atan2 from "@stdlib/math-base-special-atan2";
import { filterObjects } from "../events/bodies.js";
import type { Description, Joint, Readings } from "../events/description.js";
import { JOINT_UNITS } from "../events/joints.js";
import type { Goal, MotionPlan, MotionResult, Plan, Segment } from "../events/motion.js";
import type { ExpectedOutcome } from "../events/proposal.js";
import type { Refusal } from "../events/refusal.js";
import { roundToMillionth, type Vector } from "../events/values.js";
import { computeDistance, computeNorm, multiplyQuaternions } from "../geometry/vector.js";
import { computeForwardKinematics } from "../planning/kinematics.js";
import { REST_SPEED, SETTLE_S } from "../planning/timing.js";
import { isWithin } from "./interval.js";
import { checkOffsetReadback } from "./offsets.js";
import { mustComeToRest } from "./rest.js";

const MAX_LISTED_IDS = 8;

/** Returns why a completed motion, predicted or real, did not arrive, or undefined if it did. */
export function checkArrival(
  description: Description,
  plan: Plan,
  outcome: ExpectedOutcome,
  result: MotionResult,
  readings: Readings,
) {
  const { outside } = result;
  return (
    (plan.kind === "offsets"
      ? checkOffsetReadback(description, plan.offsets, readings)
      : checkSegmentArrival(description, plan, result, readings)) ??
    (outside && { ...outside, message: `it does not end inside the envelope: ${outside.message}` }) ??
    checkOutcomeWindow(outcome, result.watched ?? Number.NaN)
  );
}

/** Returns why the segment that ended last did not meet its goal, or undefined if it did. */
export function checkSegmentArrival(
  description: Description,
  plan: MotionPlan,
  result: MotionResult,
  readings: Readings,
): Refusal | undefined {
  const segment = result.segment ?? 0;
  const { goal } = plan.segments[segment] as Segment;

  const miss =
    checkGraspRetained(description, goal, result, readings) ??
    checkAtRest(description, plan, result, readings) ??
    checkJointPositions(description, goal, readings) ??
    checkToolPosition(description, goal, readings) ??
    checkToolOrientation(description, goal, readings) ??
    checkObjectPosition(description, goal.final_object, readings) ??
    checkObjectPosition(description, goal.object, readings);
  if (!miss || plan.segments.length === 1) return miss;
  return {
    ...miss,
    in_step: segment + 1,
    message: `${miss.message}, in step ${segment + 1} of ${plan.segments.length}`,
  };
}

function checkGraspRetained(
  { scene }: Description,
  { releases }: Goal,
  { carried }: MotionResult,
  readings: Readings,
): Refusal | undefined {
  if (releases || carried === undefined || readings.scene?.held === carried) return undefined;

  const part = scene?.bodies[carried]?.id;
  return { code: "dropped", message: `the gripper loses ${part}`, part };
}

/** Checks the runner's `settled` against the last speeds, which are all that `readings` show of the rest window. */
function checkAtRest(
  { joints }: Description,
  plan: MotionPlan,
  { settled, moving = [] }: MotionResult,
  { vel }: Readings,
): Refusal | undefined {
  const fastJoints = joints.filter(
    (joint, index) => mustComeToRest(joint, plan) && !isWithin(vel[index], -REST_SPEED, REST_SPEED),
  );
  const ids = [...new Set([...fastJoints.map(({ id }) => id), ...moving])];
  if (settled && ids.length === 0) return undefined;

  const message = `the machine does not come to rest within ${SETTLE_S} s of the end of its reference`;
  if (ids.length === 0) return { code: "no_rest", message };

  const remainder = ids.length > MAX_LISTED_IDS ? ` and ${ids.length - MAX_LISTED_IDS} more` : "";
  const names = ids.slice(0, MAX_LISTED_IDS).join(", ") + remainder;
  return { code: "no_rest", message: `${message} (still moving: ${names})`, part: ids[0] };
}

function checkJointPositions({ joints }: Description, goal: Goal, readings: Readings): Refusal | undefined {
  for (const { joint, value: expected, tolerance } of goal.joints) {
    const { id, kind, drive } = joints[joint] as Joint;
    const value = readings.pos[joint] ?? Number.NaN;

    const isClosedOnObject = drive === "gripper" && value > expected && (readings.scene?.held ?? null) !== null;
    if (isClosedOnObject || isWithin(value, expected - tolerance, expected + tolerance)) continue;

    const unit = JOINT_UNITS[kind].pos;
    const message = `${id} comes to rest at ${roundToMillionth(value)} ${unit}, more than ${tolerance} from ${expected}`;
    return { code: "outcome_miss", message, part: id, value, unit, limit: tolerance };
  }
  return undefined;
}

function checkToolPosition({ tool, points }: Description, goal: Goal, readings: Readings): Refusal | undefined {
  if (!goal.tool || !tool) return undefined;
  const position = readings.points.slice(3 * tool.point, 3 * tool.point + 3) as Vector;
  return checkPosition(points[tool.point] as string, position, goal.tool);
}

/** Forward kinematics over the measured positions includes the passive joints that carry the tool. */
function checkToolOrientation(
  { joints, tool, points }: Description,
  goal: Goal,
  { pos }: Readings,
): Refusal | undefined {
  if (!goal.orientation || !tool) return undefined;

  const { quaternion, tolerance } = goal.orientation;
  const positions = pos.map((position) => position ?? Number.NaN);
  const [w, x, y, z] = computeForwardKinematics({ joints, tool }, positions).orientation;
  const [cosine, ...axis] = multiplyQuaternions(quaternion, [w, -x, -y, -z]);
  const value = 2 * atan2(computeNorm(...axis), Math.abs(cosine));
  if (value <= tolerance) return undefined;

  const part = points[tool.point] as string;
  const message = `${part} ends turned ${roundToMillionth(value)} rad from the requested orientation, where ${tolerance} is allowed`;
  return { code: "outcome_miss", message, part, value, unit: "rad", limit: tolerance };
}

function checkObjectPosition({ scene }: Description, object: Goal["object"], readings: Readings): Refusal | undefined {
  if (!object) return undefined;
  const index = filterObjects(scene?.bodies).findIndex(({ id }) => id === object.id);
  return checkPosition(object.id, readings.scene?.objects[index]?.position as Vector, object);
}

function checkPosition(
  part: string,
  actual: Vector,
  expected: { position: Vector; tolerance: number },
): Refusal | undefined {
  const value = computeDistance(actual, expected.position);
  if (value <= expected.tolerance) return undefined;

  const distanceText = `${roundToMillionth(value)} m from (${expected.position.join(", ")}), where ${expected.tolerance} is allowed`;
  const message = `${part} ends at (${actual.map(roundToMillionth).join(", ")}), ${distanceText}`;
  return { code: "outcome_miss", message, part, value, unit: "m", limit: expected.tolerance };
}

export function checkOutcomeWindow(
  { entity, quantity, within: window, unit, by_sim_time_s }: ExpectedOutcome,
  value: number,
): Refusal | undefined {
  const [lo, hi] = window;
  if (isWithin(value, lo, hi)) return undefined;

  const message =
    `the ${quantity} of ${entity} is ${roundToMillionth(value)} ${unit} at ${roundToMillionth(by_sim_time_s)} s (or at rest, if earlier), ` +
    `outside the expected ${lo} to ${hi}`;
  return { code: "outcome_miss", message, part: entity, value, unit, limit: value < lo ? lo : hi };
}
