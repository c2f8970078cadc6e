import type { KinematicModel } from "../../adapters/mujoco/kinematic-model.js";
import { intersectRanges, type Range, sortRange } from "../../adapters/mujoco/ranges.js";
import type { JointRating } from "../../adapters/mujoco/urdf/ratings.js";
import type { Joint } from "../events/description.js";
import { MIN_MOVE_DURATION_S, PEAK_ACCELERATION, PEAK_SPEED } from "../planning/reference.js";

/** The peak jerk of a minimum-jerk move of length 1 that takes 1 s. */
const PEAK_JERK = 60;

/** The model's own bounds on a target's limits. A missing one is infinite. */
export interface RatedLimits {
  range: Range;
  vel_max: number;
  acc_max: number;
}

/**
 * Converts a URDF's `ratings` to bounds by target id. An envelope has no jerk limit, and a gripper has no acc_max, so
 * each becomes the bound on the next lower derivative that keeps the shortest planned move within it.
 */
export function computeRatedLimits(
  model: KinematicModel,
  ratings = new Map<string, JointRating>(),
): Map<string, RatedLimits> {
  const { description, gripper } = model.modelIndex;
  const limits = new Map(
    ratings.entries().map(([id, { range, velocity, acceleration, jerk }]) => {
      const acc_max = Math.min(acceleration, (jerk * MIN_MOVE_DURATION_S * PEAK_ACCELERATION) / PEAK_JERK);
      return [id, { range, vel_max: velocity, acc_max }];
    }),
  );
  if (!gripper) return limits;

  const opening: RatedLimits = { range: [-Infinity, Infinity], vel_max: Infinity, acc_max: Infinity };
  for (const { joints, length } of gripper.drives) {
    const finger = limits.get(model.getScalarJoints().find(({ joint }) => joint === joints[0]?.joint)?.id ?? "");
    if (!finger) continue;

    const scale = (gripper.range[1] - gripper.range[0]) / (length[1] - length[0]);
    const range = sortRange(finger.range.map((end) => gripper.range[0] + (end - length[0]) * scale));
    const speed = Math.min(finger.vel_max, (finger.acc_max * MIN_MOVE_DURATION_S * PEAK_SPEED) / PEAK_ACCELERATION);
    opening.range = intersectRanges(opening.range, range) as Range;
    opening.vel_max = Math.min(opening.vel_max, speed * Math.abs(scale));
  }
  return limits.set((description.joints[gripper.joint] as Joint).id, opening);
}

/** Returns `joints` with each range narrowed to its rated one. */
export function narrowRanges(joints: Joint[], limits?: Map<string, { range: Range }>): Joint[] {
  return joints.map((joint) => {
    const range = intersectRanges(joint.range, limits?.get(joint.id)?.range ?? null);
    return range?.some(Number.isFinite) ? { ...joint, range } : joint;
  });
}
