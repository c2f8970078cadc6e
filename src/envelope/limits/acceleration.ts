import { JOINT_UNITS } from "../../events/joints.js";
import { describeJointQuantity, listLimitedJoints } from "./joint.js";
import type { Limit } from "./limit.js";

export const accelerationLimit: Limit = {
  ...describeJointQuantity("acceleration"),
  isPositionDependent: false,

  buildBounds: (envelope, description) =>
    listLimitedJoints(envelope, description).flatMap(({ joint, index, limits: { acc_max } }) =>
      acc_max ? [{ part: joint.id, unit: `${JOINT_UNITS[joint.kind].vel}^2`, index, lo: -acc_max, hi: acc_max }] : [],
    ),

  /** Differentiates the measured speed, because an engine's own acceleration can be hundreds of times too high. */
  createProbe({ description: { step_s }, readings: { vel } }) {
    const previous = vel.slice();
    const values = new Float64Array(vel.length);

    return {
      values,
      update() {
        for (let joint = 0; joint < vel.length; joint++) {
          values[joint] = ((vel[joint] as number) - (previous[joint] as number)) / step_s;
          previous[joint] = vel[joint] as number;
        }
      },
    };
  },
};
