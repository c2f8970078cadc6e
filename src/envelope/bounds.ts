import type { LiveReadings } from "../device/device.js";
import type { Description, Readings } from "../events/description.js";
import type { Envelope, MotionLimitCode } from "../events/envelope.js";
import type { Plan } from "../events/motion.js";
import type { Refusal } from "../events/refusal.js";
import { roundToMillionth } from "../events/values.js";
import { isWithin } from "./interval.js";
import { LIMITS } from "./limits/index.js";
import { type LimitBound, UNBOUNDED } from "./limits/limit.js";

export type { LimitBound };

/** In a recovery, a reading that starts outside its bounds may go this fraction of their span further. */
const RECOVERY_SLACK = 0.0005;

/** Returns the bounds in the order of a slice's extremes: each joint's readings in turn, then the registry's order. */
export function buildLimitBounds(envelope: Envelope, description: Description): LimitBound[] {
  const getSortKey = ({ reading, index }: LimitBound) =>
    reading && reading !== "points" ? index : description.joints.length;

  return Object.entries(LIMITS)
    .flatMap(([code, { quantity, buildBounds }]) =>
      buildBounds(envelope, description).map((bound) => ({ code: code as MotionLimitCode, quantity, ...bound })),
    )
    .sort((a, b) => getSortKey(a) - getSortKey(b));
}

export function isRecovery(plan: Plan | undefined): boolean {
  return plan?.kind === "motion" && plan.recovery === true;
}

/** For a recovery, widens `bounds` to include the `start` readings. Other motions keep them. */
export function widenBoundsForRecovery(
  bounds: LimitBound[],
  plan: Plan | undefined,
  start: Readings | LiveReadings,
): LimitBound[] {
  if (!isRecovery(plan)) return bounds;

  return bounds.map((bound) => {
    const { lo, hi } = bound;
    const [value, slack] = [readBoundValue(bound, start), RECOVERY_SLACK * (hi - lo)];
    return { ...bound, lo: value < lo ? value - slack : lo, hi: value > hi ? value + slack : hi };
  });
}

/** Returns NaN for a bound whose value a probe computes. */
export function readBoundValue({ reading, index }: LimitBound, readings: Readings | LiveReadings): number {
  return (reading && readings[reading][index]) ?? Number.NaN;
}

/** Returns the first bound that `readings` violate. Only the monitor can check bounds that need a probe. */
export function checkReadings(bounds: readonly LimitBound[], readings: Readings | LiveReadings): Refusal | undefined {
  const bound = bounds.find((each) => each.reading && !isWithin(readBoundValue(each, readings), each.lo, each.hi));
  return bound && buildViolation(bound, readBoundValue(bound, readings), []);
}

export function buildViolation(bound: LimitBound, value: number, bodies: string[]): Refusal {
  const { code, part, unit, lo, hi } = bound;
  const message = LIMITS[code].describeViolation(bound, roundToMillionth(value), bodies);
  const limit = value < lo || hi === UNBOUNDED ? lo : hi;
  return { code, message, part, unit, value, limit, ...(bodies[0] && { bodies }) };
}
