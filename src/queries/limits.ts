import type { LimitBound } from "../envelope/bounds.js";
import type { Limit } from "../protocol/queries.js";

/** JSON has no infinity and no NaN. */
export function toFiniteOrNull(value: number): number | null {
  return Number.isFinite(value) ? value : null;
}

export function serializeLimit({ code, part, quantity, unit, lo, hi }: LimitBound): Limit {
  return { code, part, quantity, unit, lo: toFiniteOrNull(lo), hi: toFiniteOrNull(hi) };
}
