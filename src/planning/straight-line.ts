import { computeDistance, computeLength, computeRotationError, interpolatePose } from "../geometry/vector.js";
import { type JointBounds, type PoseTarget, solvePoseLocally } from "./inverse-kinematics.js";
import { type Arm, computeForwardKinematics } from "./kinematics.js";
import type { Work } from "./work.js";

/** Between waypoints this close, moving the joints evenly strays from the line by about a tenth of a millimetre. */
const SPACING = { metres: 0.015, radians: 0.05 };
const MAX_WAYPOINTS = 400;
/** A joint that must move further between two waypoints is flipping through a singularity. */
const MAX_JOINT_JUMP = 0.35;

/** Joint waypoints that carry the tool along a line, or else the fraction of the line that it can follow. */
export function* planStraightLine(
  arm: Arm,
  bounds: JointBounds,
  start: number[],
  target: PoseTarget,
): Work<number[][] | { reachedFraction: number }> {
  const from = computeForwardKinematics(arm, start);
  const to = { position: target.position, orientation: target.orientation ?? from.orientation };
  const spans = Math.max(
    computeDistance(from.position, to.position) / SPACING.metres,
    computeLength(computeRotationError(from.orientation, to.orientation)) / SPACING.radians,
  );
  const count = Math.min(MAX_WAYPOINTS, Math.max(1, Math.ceil(spans)));

  const path = [start];
  for (let index = 1; index <= count; index++) {
    const previous = path.at(-1) as number[];
    const { position, orientation } = interpolatePose(from, to, index / count);
    const { solved, positions } = yield* solvePoseLocally(arm, bounds, previous, {
      position,
      orientation: target.orientation && orientation,
    });

    const jumps = positions.some((value, joint) => Math.abs(value - (previous[joint] as number)) > MAX_JOINT_JUMP);
    if (!solved || jumps) return { reachedFraction: (index - 1) / count };
    path.push(positions);
  }
  return path;
}
