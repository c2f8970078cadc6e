import type { Envelope, MotionLimitCode } from "../../events/envelope.js";
import { accelerationLimit } from "./acceleration.js";
import { clearanceLimit } from "./clearance.js";
import { contactLimit } from "./contact.js";
import { contactForceLimit } from "./contact-force.js";
import { forceLimit, rangeLimit, speedLimit } from "./joint.js";
import type { FigureFormatter, Limit } from "./limit.js";
import { objectSpeedLimit } from "./object-speed.js";
import { toolSpeedLimit } from "./tool-speed.js";
import { workspaceLimit } from "./workspace.js";
import { zoneLimit } from "./zone.js";

/** Stored slices list their extremes in this order, so a new limit goes last. */
export const LIMITS: Record<MotionLimitCode, Limit> = {
  range: rangeLimit,
  vel: speedLimit,
  force: forceLimit,
  workspace: workspaceLimit,
  acc: accelerationLimit,
  tool_speed: toolSpeedLimit,
  zone: zoneLimit,
  clearance: clearanceLimit,
  contact: contactLimit,
  contact_force: contactForceLimit,
  object_speed: objectSpeedLimit,
};

/** Returns undefined for a refusal code that no monitored limit gives. */
export function findLimit(code: string): Limit | undefined {
  return Object.hasOwn(LIMITS, code) ? LIMITS[code as MotionLimitCode] : undefined;
}

export function getLimitLabel({ code, part }: { code: string; part: string }): string {
  return findLimit(code)?.getLabel(part) ?? `${part} ${code.replaceAll("_", " ")}`;
}

export function isPositionDependent(code: string): boolean {
  return findLimit(code)?.isPositionDependent ?? false;
}

export function formatLimitSettings(envelope: Envelope, formatter: FigureFormatter): [label: string, text: string][] {
  return Object.values(LIMITS).flatMap((limit) => limit.formatSettings?.(envelope, formatter) ?? []);
}
