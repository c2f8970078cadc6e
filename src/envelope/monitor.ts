import type { Simulator } from "../device/device.js";
import type { Description } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { Plan } from "../events/motion.js";
import type { Refusal } from "../events/refusal.js";
import { buildLimitBounds, buildViolation, isRecovery, widenBoundsForRecovery } from "./bounds.js";
import { checkEpisodeLimit, getLastEpisodeStep } from "./episode.js";
import { isWithin } from "./interval.js";
import { LIMITS } from "./limits/index.js";
import type { LimitBound, Probe } from "./limits/limit.js";
import { SceneTracker } from "./scene-tracker.js";

/** A bound, the array that holds its value, and the extremes that the value has reached. */
interface LimitTracker {
  bound: LimitBound;
  probe: Probe | undefined;
  /** The lowest and the highest value during the last step. They are one array for a value that is sampled. */
  values: Float64Array;
  maxValues: Float64Array;
  index: number;
  lo: number;
  hi: number;
  min: number;
  max: number;
}

/** Checks every limit at every physics step, and records the extremes of each measured value. */
export class Monitor {
  private readonly scene: SceneTracker | undefined;
  private readonly probes: Probe[] = [];
  private readonly trackers: LimitTracker[];
  private readonly lastStep: number;

  constructor(
    private readonly envelope: Envelope,
    private readonly description: Description,
    { readings, scene }: Pick<Simulator, "readings" | "scene">,
    plan?: Plan,
  ) {
    const bodies = description.scene?.bodies;
    this.scene = scene && bodies && new SceneTracker(envelope, bodies, scene, isRecovery(plan));
    this.lastStep = getLastEpisodeStep(envelope, description.step_s);

    const bounds = widenBoundsForRecovery(buildLimitBounds(envelope, description), plan, readings);
    const context = { envelope, description, readings, scene: this.scene };
    const probesByCode = new Map<string, Probe | undefined>();
    for (const [code, limitBounds] of Map.groupBy(bounds, (bound) => bound.code)) {
      const probe = LIMITS[code].createProbe?.(context, limitBounds);
      probesByCode.set(code, probe);
      if (probe) this.probes.push(probe);
    }

    this.trackers = bounds.map((bound) => {
      const { code, reading, index, lo, hi } = bound;
      const probe = probesByCode.get(code);
      // An empty array reads as undefined, so a limit that cannot be measured is never satisfied.
      const values = probe?.values ?? (reading ? readings[reading] : new Float64Array());
      const maxValues = probe?.maxValues ?? values;
      return {
        bound,
        probe,
        values,
        maxValues,
        index,
        lo,
        hi,
        min: Number.POSITIVE_INFINITY,
        max: Number.NEGATIVE_INFINITY,
      };
    });
  }

  /** Must be called once after every step. Returns true if every limit is satisfied. NaN satisfies none. */
  checkStep(step: number): boolean {
    let isInside = step <= this.lastStep;
    this.scene?.update();
    for (const probe of this.probes) probe.update();

    for (const tracker of this.trackers) {
      const value = tracker.values[tracker.index] as number;
      const maxValue = tracker.maxValues[tracker.index] as number;
      if (!(value >= tracker.lo && maxValue <= tracker.hi)) isInside = false;

      // Math.min and Math.max propagate NaN, so one invalid step invalidates its whole slice.
      if (!(value >= tracker.min)) tracker.min = Math.min(tracker.min, value);
      if (!(maxValue <= tracker.max)) tracker.max = Math.max(tracker.max, maxValue);
    }
    return isInside;
  }

  /** Returns the first limit that the present state violates. */
  getCurrentViolation(): Refusal | undefined {
    return this.listCurrentViolations()[0];
  }

  listCurrentViolations(): Refusal[] {
    return this.trackers
      .filter((tracker) => !isWithin(readWorstValue(tracker), tracker.lo, tracker.hi))
      .map((tracker) => buildViolation(tracker.bound, readWorstValue(tracker), this.getBodyIds(tracker)));
  }

  /** Returns every violation at `step`, the last that was checked. There is one if `checkStep` returned false. */
  listViolations(step: number): Refusal[] {
    return this.listCurrentViolations().concat(checkEpisodeLimit(this.envelope, this.description.step_s, step) ?? []);
  }

  /** Returns, for each bound, the bodies that gave its worst value so far. */
  getViolatingBodies(): string[][] {
    return this.trackers.map((tracker) => this.getBodyIds(tracker));
  }

  /** Returns each bound's present value. A distance is the smallest since the monitor was created. */
  readValues(): number[] {
    return this.trackers.map(readWorstValue);
  }

  /** Returns each bound's minimum and maximum since the last call, and resets them. */
  takeExtremes(): number[] {
    const extremes: number[] = [];
    for (const tracker of this.trackers) {
      extremes.push(tracker.min, tracker.max);
      tracker.min = Number.POSITIVE_INFINITY;
      tracker.max = Number.NEGATIVE_INFINITY;
    }
    return extremes;
  }

  private getBodyIds({ probe, index }: LimitTracker): string[] {
    return (probe?.getBodies?.(index) ?? []).flatMap((body) => this.description.scene?.bodies[body]?.id ?? []);
  }
}

/** Returns the value during the last step that was nearest to a bound, or furthest beyond one. */
function readWorstValue({ values, maxValues, index, lo, hi }: LimitTracker): number {
  const [min = Number.NaN, max = Number.NaN] = [values[index], maxValues[index]];
  return min - lo < hi - max ? min : max;
}
