/** Checks on a runner's data. Each function returns the first validation error, or undefined. */
import { checkSegmentArrival } from "../envelope/arrival.js";
import { readBoundValue } from "../envelope/bounds.js";
import { isWithin } from "../envelope/interval.js";
import { filterObjects } from "../events/bodies.js";
import type { Description, Readings, Snapshot } from "../events/description.js";
import { sha256 } from "../events/digest.js";
import type { MotionResult, Plan } from "../events/motion.js";
import { countReferenceSteps } from "../planning/reference.js";
import type { SourceState } from "../projections/source-state.js";
import type { PlannedStep } from "../protocol/planning.js";

function validateLength(name: string, values: unknown[] | undefined, expected: number | undefined) {
  if (values?.length === expected) return undefined;
  return `${name}.length is ${values?.length}; expected ${expected}`;
}

export function validateReadings({ joints, points, sensors, scene, tools }: Description, readings: Readings) {
  return (
    validateLength("readings.pos", readings.pos, joints.length) ??
    validateLength("readings.vel", readings.vel, joints.length) ??
    validateLength("readings.force", readings.force, joints.length) ??
    validateLength("readings.points", readings.points, points.length * 3) ??
    validateLength("readings.sensors", readings.sensors, sensors.length) ??
    validateLength("readings.scene.objects", readings.scene?.objects, scene && filterObjects(scene.bodies).length) ??
    validateLength("readings.offsets", readings.offsets, tools?.length) ??
    validateLength("readings.ages", readings.ages, readings.ages && joints.length)
  );
}

/** Requires the last `readings` of an interval to match the description and lie within the interval's `extremes`. */
export function validateExtremes({ machine, limitBounds }: SourceState, readings: Readings, extremes: number[]) {
  const shapeError =
    validateReadings(machine.description, readings) ?? validateLength("extremes", extremes, limitBounds.length * 2);
  if (shapeError) return shapeError;

  for (const [index, bound] of limitBounds.entries()) {
    if (!bound.reading) continue;

    const [value, lo, hi] = [
      readBoundValue(bound, readings),
      extremes[2 * index] as number,
      extremes[2 * index + 1] as number,
    ];
    if (!isWithin(value, lo, hi))
      return `the ${bound.code} reading of ${bound.part} is ${value}; expected within its extremes, ${lo} to ${hi}`;
  }
  return undefined;
}

export function validateSnapshot(description: Description, { bytes, hash, setpoints, readings }: Snapshot) {
  const expectedHash = sha256(Buffer.from(bytes, "base64"));
  if (hash !== expectedHash) return `snapshot.hash is ${hash}; expected ${expectedHash}`;
  return (
    validateLength("snapshot.setpoints", setpoints, description.joints.length) ??
    validateReadings(description, readings)
  );
}

/** Requires that `planned` has `stepCount` steps, and names only the joints of the description. */
export function validatePlannedSteps({ joints }: Description, planned: PlannedStep[], stepCount: number) {
  const isConsistent = ({ step: { targets }, segment: { path, goal } }: PlannedStep) =>
    targets.length > 0 &&
    targets.every(({ target }) => joints.some(({ id }) => id === target)) &&
    path.every(({ length }) => length === joints.length) &&
    goal.joints.every(({ joint }) => joint < joints.length);

  if (!planned.every(isConsistent)) return "a planned step does not match the machine's joints";
  return validateLength("the planned steps", planned, stepCount);
}

/** Without a hold, a motion may end only after its last segment, or after a segment that missed its goal. */
export function validateMotionEnd(
  description: Description,
  plan: Plan,
  result: MotionResult,
  end: Pick<Snapshot, "step" | "readings">,
) {
  if (plan.kind === "offsets") return undefined;

  const { segment = 0 } = result;
  const lastSegment = plan.segments.length - 1;
  const segmentError = `the motion ends in segment ${segment}; expected ${lastSegment}`;
  if (segment > lastSegment) return segmentError;

  const minStep = plan.start_step + countReferenceSteps({ segments: plan.segments.slice(0, segment + 1) });
  if (end.step < minStep) return `the motion ends at step ${end.step}; expected at least ${minStep}`;
  return segment < lastSegment && !checkSegmentArrival(description, plan, result, end.readings)
    ? segmentError
    : undefined;
}
