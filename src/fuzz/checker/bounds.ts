import type { Description } from "../../events/description.js";
import type { Envelope } from "../../events/envelope.js";

/** The precision of recorded readings. */
export const ROUNDING = 1e-6;

type Series = "pos" | "vel" | "force" | "points";
type Measurements = Record<Series, ArrayLike<number | null>>;

export interface Bound {
  name: string;
  /** The `code` and `part` of a violation of it, joined by a space. */
  key: string;
  series: Series;
  index: number;
  lo: number;
  hi: number;
}

export function buildBounds({ targets, workspace }: Envelope, { joints, points, unmeasured }: Description): Bound[] {
  const jointBounds = Object.entries(targets).flatMap(([id, limits]): Bound[] => {
    if (!("pos_min" in limits)) return [];

    const index = joints.findIndex((joint) => joint.id === id);
    const { force_max } = limits;
    const force: Bound = {
      name: `the force of ${id}`,
      key: `force ${id}`,
      series: "force",
      index,
      lo: -force_max,
      hi: force_max,
    };
    const isCapped = unmeasured?.includes("force") && (joints[index]?.force_limit ?? NaN) <= force_max;
    return [
      {
        name: `the position of ${id}`,
        key: `range ${id}`,
        series: "pos",
        index,
        lo: limits.pos_min,
        hi: limits.pos_max,
      },
      { name: `the speed of ${id}`, key: `vel ${id}`, series: "vel", index, lo: -limits.vel_max, hi: limits.vel_max },
      ...(isCapped ? [] : [force]),
    ];
  });

  const box = workspace ? [workspace.x, workspace.y, workspace.z] : [];
  const pointBounds = points.flatMap((id, point) =>
    box.map(([lo, hi], axis): Bound => {
      return {
        name: `the ${"xyz"[axis]} of ${id}`,
        key: `workspace ${id}_${"xyz"[axis]}`,
        series: "points",
        index: 3 * point + axis,
        lo,
        hi,
      };
    }),
  );
  return [...jointBounds, ...pointBounds];
}

/** A recovery may exceed a bound by its initial excess plus 1/1000 of the range. */
export function widenBounds(bounds: readonly Bound[], start: Measurements): Bound[] {
  return bounds.map((bound) => {
    const { lo, hi } = bound;
    const [value, tolerance] = [start[bound.series][bound.index] ?? lo, (hi - lo) / 1000];
    return { ...bound, lo: value < lo ? value - tolerance : lo, hi: value > hi ? value + tolerance : hi };
  });
}

/** Describes the first bound that `readings` exceed by more than `tolerance`. NaN exceeds every bound. */
export function findViolation(bounds: readonly Bound[], readings: Measurements, tolerance = 0): string | undefined {
  for (const { name, series, index, lo, hi } of bounds) {
    const value = readings[series][index] ?? NaN;
    if (!(value >= lo - tolerance && value <= hi + tolerance)) return `${name} is ${value}, outside ${lo} to ${hi}`;
  }
  return undefined;
}

export function filterViolatedBounds(bounds: readonly Bound[], readings: Measurements, tolerance: number): Bound[] {
  return bounds.filter((bound) => findViolation([bound], readings, tolerance));
}

export function getLastStep({ episode }: Envelope, { step_s }: Description): number {
  return episode ? Math.min(episode.max_steps, episode.max_sim_time_s / step_s + 1e-3) : 0;
}
