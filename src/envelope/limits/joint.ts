import type { Description, Joint } from "../../events/description.js";
import type { Envelope, JointLimits } from "../../events/envelope.js";
import { JOINT_UNITS } from "../../events/joints.js";
import { getJointLimits } from "../../events/target-limits.js";
import { isWithin } from "../interval.js";
import { createIssue, type Limit } from "./limit.js";

/** In m or rad. A joint can rest just beyond its end stop, and models round their ranges. Targets get no slack. */
export const RANGE_SLACK = 0.002;

export interface LimitedJoint {
  joint: Joint;
  /** Its index in the description's joints. */
  index: number;
  limits: JointLimits;
}

export function listLimitedJoints(envelope: Envelope, { joints }: Description): LimitedJoint[] {
  return joints.flatMap((joint, index) => {
    const limits = getJointLimits(envelope, joint.id);
    return limits ? [{ joint, index, limits }] : [];
  });
}

/** Returns the path, label and message that all limits on one `quantity` of a joint share. */
export function describeJointQuantity(
  quantity: string,
): Pick<Limit, "quantity" | "getEnvelopePath" | "getLabel" | "describeViolation"> {
  return {
    quantity,
    getEnvelopePath: (part) => ["targets", part],
    getLabel: (part) => `${part} ${quantity}`,
    describeViolation: ({ part, unit, lo, hi }, value) =>
      `the ${quantity} of ${part} is ${value} ${unit}, outside its limits, ${lo} to ${hi} ${unit}`,
  };
}

function buildBound({ joint, index }: LimitedJoint, reading: "pos" | "vel" | "force", lo: number, hi: number) {
  return { part: joint.id, unit: JOINT_UNITS[joint.kind][reading], reading, index, lo, hi };
}

export const rangeLimit: Limit = {
  ...describeJointQuantity("position"),
  isPositionDependent: true,

  validate: (envelope, description) =>
    listLimitedJoints(envelope, description).flatMap(({ joint: { id, kind, drive, range }, limits }) => {
      if (drive !== "servo" && drive !== "gripper") {
        const cause = drive === "none" ? "has no actuator" : "is driven by an actuator that is not a position servo";
        return [createIssue(["targets", id], `cannot be a target: the joint ${id} ${cause}`)];
      }
      if (!range) return [];

      const [lo, hi] = range;
      const message = `is beyond what the joint ${id} and its servo allow, ${lo} to ${hi} ${JOINT_UNITS[kind].pos}`;
      return [
        ...(limits.pos_min < lo - RANGE_SLACK ? [createIssue(["targets", id, "pos_min"], message)] : []),
        ...(limits.pos_max > hi + RANGE_SLACK ? [createIssue(["targets", id, "pos_max"], message)] : []),
      ];
    }),

  buildBounds: (envelope, description) =>
    listLimitedJoints(envelope, description).map((each) =>
      buildBound(each, "pos", each.limits.pos_min, each.limits.pos_max),
    ),
};

export const speedLimit: Limit = {
  ...describeJointQuantity("speed"),
  isPositionDependent: false,

  buildBounds: (envelope, description) =>
    listLimitedJoints(envelope, description).map((each) =>
      buildBound(each, "vel", -each.limits.vel_max, each.limits.vel_max),
    ),
};

/** An unmeasured force needs no bound only if the engine itself caps it at `force_max` or less. */
function listForceMonitoredJoints(envelope: Envelope, description: Description): LimitedJoint[] {
  const isMeasured = !description.unmeasured?.includes("force");
  return listLimitedJoints(envelope, description).filter(
    ({ joint, limits }) => isMeasured || !isWithin(joint.force_limit, 0, limits.force_max),
  );
}

export const forceLimit: Limit = {
  ...describeJointQuantity("force"),
  isPositionDependent: true,

  validate(envelope, description) {
    if (!description.unmeasured?.includes("force")) return [];

    return listForceMonitoredJoints(envelope, description).map(({ joint: { id, force_limit } }) => {
      const cap = force_limit === null ? "does not cap it" : `caps it only at ${force_limit}`;
      const message = `cannot be checked: ${description.adapter} cannot measure force, and ${cap}`;
      return createIssue(["targets", id, "force_max"], message);
    });
  },

  buildBounds: (envelope, description) =>
    listForceMonitoredJoints(envelope, description).map((each) =>
      buildBound(each, "force", -each.limits.force_max, each.limits.force_max),
    ),
};
