import type { Margin } from "../events/proposal.js";
import { roundToMillionth } from "../events/values.js";
import type { LimitBound } from "./bounds.js";
import { isWithin } from "./interval.js";
import { LIMITS } from "./limits/index.js";

/** A distance has no upper bound to give it a span, so it is ranked against this one. */
const DISTANCE_SPAN_M = 1;

/** Returns the closest approach to each bound, sorted by the margin's fraction of the bound's span. */
export function computeMargins(
  bounds: readonly LimitBound[],
  extremes: readonly number[],
  nearestBodies: string[][] = [],
): Margin[] {
  return bounds
    .map(({ code, part, unit, lo, hi }, index) => {
      const [min, max] = getExtremes(extremes, index);
      const [limit, worst, margin] = min - lo < hi - max ? [lo, min, min - lo] : [hi, max, hi - max];
      const span = Number.isFinite(hi) ? hi - (Number.isFinite(lo) ? lo : -hi) : DISTANCE_SPAN_M;
      const bodies = nearestBodies[index];

      const entry = {
        code,
        part,
        unit,
        limit,
        worst: roundToMillionth(worst),
        margin: roundToMillionth(margin),
        ...(bodies?.[0] && { bodies }),
      };
      return { spanFraction: margin / span, entry };
    })
    .filter(({ entry }) => LIMITS[entry.code].hasMargin?.(entry.worst) ?? true)
    .sort((a, b) => a.spanFraction - b.spanFraction)
    .map(({ entry }) => entry);
}

export function getExtremes(extremes: readonly number[], boundIndex: number): [min: number, max: number] {
  return [extremes[2 * boundIndex] ?? Number.NaN, extremes[2 * boundIndex + 1] ?? Number.NaN];
}

export function areExtremesWithinBounds(bounds: readonly LimitBound[], extremes: readonly number[]): boolean {
  return bounds.every(
    ({ lo, hi }, index) => isWithin(extremes[2 * index], lo, hi) && isWithin(extremes[2 * index + 1], lo, hi),
  );
}
