import type { TargetArguments } from "../events/commands.js";
import type { Description, Joint } from "../events/description.js";
import type { Envelope, JointLimits } from "../events/envelope.js";
import { JOINT_UNITS } from "../events/joints.js";
import type { Target } from "../events/proposal.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import { getJointLimits, getToolLimits } from "../events/target-limits.js";
import { isWithin } from "./interval.js";

/** The device's tolerance suits a joint, and is too coarse for the opening of sliding fingers. */
const FINGER_TOLERANCE_FRACTION = 0.2;

export interface AllowedTarget {
  target: Target;
  /** Its index in the description's joints. */
  jointIndex: number;
  limits: JointLimits;
}

export function checkCommandAllowed(envelope: Envelope, command: string): Refused | undefined {
  const allowed: readonly string[] = envelope.allowed_commands;
  if (allowed.includes(command)) return undefined;

  const message = `The command ${command} is not allowed here. Allowed commands: ${allowed.join(", ") || "none"}.`;
  return refuse("command_not_allowed", message, { part: command });
}

export function checkTarget(
  envelope: Envelope,
  description: Description,
  requested: TargetArguments,
): Answer<AllowedTarget> {
  const { target, value } = requested;
  const limits = getJointLimits(envelope, target);
  const jointIndex = description.joints.findIndex(({ id }) => id === target);
  const servo = description.joints[jointIndex];
  if (!limits || !servo) return refuseTarget(envelope, target);

  const unit = JOINT_UNITS[servo.kind].pos;
  const [lo, hi] = getTargetRange(limits, servo);
  return checkTargetValue(requested, unit, lo, hi) ?? succeed({ target: { target, value, unit }, jointIndex, limits });
}

/** Refuses a `target` that the command cannot act on, because it is of the other kind or is not listed. */
export function refuseTarget(envelope: Envelope, target: string): Refused {
  const refuseKind = (kind: string, command: string) =>
    refuse("target_kind", `${target} is a ${kind}, and takes ${command}.`, { part: target });
  if (getToolLimits(envelope, target)) return refuseKind("tool", "set_tool_offset");
  if (getJointLimits(envelope, target)) return refuseKind("joint", "set_position_target");

  const allowed = Object.keys(envelope.targets).join(", ");
  return refuse("target_not_allowed", `${target} is not a target here. Targets: ${allowed}.`, { part: target });
}

export function checkTargetValue(
  requested: TargetArguments,
  unit: string,
  lo: number,
  hi: number,
): Refused | undefined {
  const { target, value } = requested;
  const range = `${lo} to ${hi} ${unit}`;

  if (requested.unit !== unit) {
    const message = `${target} takes ${unit}, not "${requested.unit}", and nothing is converted. Its range is ${range}.`;
    return refuse("unit", message, { part: target, value, unit });
  }
  if (!isWithin(value, lo, hi)) {
    const message = `${value} ${unit} is outside the range of ${target}, which is ${range}. Choose a value inside it.`;
    return refuse("range", message, { part: target, value, unit, limit: value < lo ? lo : hi });
  }
  return undefined;
}

/** Returns the intersection of the envelope's range and the servo's own. */
export function getTargetRange({ pos_min, pos_max }: JointLimits, { range }: Joint): [lo: number, hi: number] {
  return [Math.max(pos_min, range?.[0] ?? pos_min), Math.min(pos_max, range?.[1] ?? pos_max)];
}

export function getTargetTolerance(envelope: Envelope, description: Description, target: string): number {
  const joint = description.joints.find(({ id }) => id === target);
  const fraction = joint?.drive === "gripper" && joint.kind === "slide" ? FINGER_TOLERANCE_FRACTION : 1;
  return getJointLimits(envelope, target)?.tolerance ?? description.tolerance * fraction;
}
