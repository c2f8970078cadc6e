/** The console imports this module, so it must import only types. */
import type { Envelope, JointLimits, ToolLimits } from "./envelope.js";

export function getJointLimits(envelope: Envelope, target: string): JointLimits | undefined {
  const limits = getTargetLimits(envelope, target);
  return limits && "pos_min" in limits ? limits : undefined;
}

export function getToolLimits(envelope: Envelope, target: string): ToolLimits | undefined {
  const limits = getTargetLimits(envelope, target);
  return limits && "offset_min" in limits ? limits : undefined;
}

/** Target ids are untrusted, so `constructor` must not find the prototype's. */
function getTargetLimits({ targets }: Envelope, target: string) {
  return Object.hasOwn(targets, target) ? targets[target] : undefined;
}
