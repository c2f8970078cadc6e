import type { Refusal } from "../events/refusal.js";
import { buildViolation, type LimitBound } from "./bounds.js";
import { isWithin } from "./interval.js";
import { getExtremes } from "./margins.js";

/**
 * Returns the limits that a slice's `extremes` violate, if `known` lacks them or has a smaller excess.
 * `bodies` has, for each bound, the bodies that gave its worst value.
 */
export function findWorseViolations(
  bounds: readonly LimitBound[],
  extremes: readonly number[],
  bodies: readonly string[][],
  known: readonly Refusal[],
): Refusal[] {
  return bounds.flatMap((bound, index) => {
    const [min, max] = getExtremes(extremes, index);
    const worst = bound.lo - min > max - bound.hi ? min : max;
    if (isWithin(worst, bound.lo, bound.hi)) return [];

    const violation = buildViolation(bound, worst, bodies[index] ?? []);
    const previous = known.find((each) => isSameLimit(each, violation));
    return previous && computeExcess(previous) >= computeExcess(violation) ? [] : [violation];
  });
}

/** Keeps the limits in the order in which they were first violated. */
export function mergeViolations(known: readonly Refusal[], worse: readonly Refusal[]): Refusal[] {
  return [...new Map([...known, ...worse].map((each) => [`${each.code} ${each.part}`, each])).values()];
}

function isSameLimit(a: Refusal, b: Refusal): boolean {
  return a.code === b.code && a.part === b.part;
}

function computeExcess({ value = 0, limit = 0 }: Refusal): number {
  return Math.abs(value - limit);
}
