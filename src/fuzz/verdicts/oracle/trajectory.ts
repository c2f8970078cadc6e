import type { Constraint } from "./constraints.js";
import type { Scene } from "./scene.js";
import type { Joint } from "./tree.js";
import {
  buildRotation,
  computeNorm,
  computeRotationBetween,
  multiplyQuaternions,
  readQuaternion,
  readVector,
  subtract,
} from "./vector.js";

/** Gives ten poses between two steps. */
const SAMPLES_PER_STEP = 11;

export interface Query {
  constraint: Constraint;
  thresholdM: number;
}

/** A pose at which a constraint's distance is below the threshold. `step` is fractional between two steps. */
export interface Crossing extends Query {
  step: number;
  distanceM: number;
}

/** A query, with how far its distance is above its threshold at each end of an interval of samples. */
interface Interval {
  query: Query;
  startGapM: number;
  endGapM: number;
}

/** A motion through `frames`, in which every joint moves at a constant speed from one frame to the next. */
export class Trajectory {
  readonly stepCount: number;
  /** For each joint, the length or angle that it has travelled by each frame. */
  private readonly odometers = new Map<Joint, Float64Array>();

  constructor(
    private readonly scene: Scene,
    readonly frames: readonly Float64Array[],
    private readonly samplesPerStep = SAMPLES_PER_STEP,
  ) {
    this.stepCount = frames.length - 1;
    for (const joint of scene.tree.joints) {
      const odometer = new Float64Array(frames.length + 1);
      for (let step = 1, total = 0; step < odometer.length; step++) {
        total += computeDisplacement(joint, this.getFrame(step - 1), this.getFrame(step));
        odometer[step] = total;
      }
      this.odometers.set(joint, odometer);
    }
  }

  getFrame(step: number): Float64Array {
    return this.frames[Math.min(step, this.stepCount)] as Float64Array;
  }

  /** Returns the length or angle that `joint` travels between two steps, which may be fractional. */
  getTravel(joint: Joint, fromStep: number, toStep: number): number {
    const odometer = this.odometers.get(joint) as Float64Array;
    return interpolate(odometer, toStep) - interpolate(odometer, fromStep);
  }

  computePositions(step: number): Float64Array {
    const fraction = step % 1;
    const [from, to] = [this.getFrame(Math.floor(step)), this.getFrame(Math.ceil(step))];
    if (fraction === 0) return from;

    const positions = from.map((value, index) => value + fraction * ((to[index] as number) - value));
    for (const { type, address } of this.scene.tree.joints) {
      if (type !== "ball") continue;
      const start = readQuaternion(from, address);
      const { axis, angleRad } = computeRotationBetween(start, readQuaternion(to, address));
      positions.set(multiplyQuaternions(start, buildRotation(axis, fraction * angleRad)), address);
    }
    return positions;
  }

  /**
   * Returns the first sample from `fromStep` on at which a query's distance is below its threshold. The result is that
   * of measuring every sample: an interval is skipped only if the shapes travel too little in it to close their gap.
   */
  findCrossing(queries: readonly Query[], fromStep = 0): Crossing | undefined {
    if (queries.length === 0) return undefined;
    const [start, end] = [fromStep * this.samplesPerStep, this.stepCount * this.samplesPerStep];
    const [startGaps, endGaps] = [this.measureGaps(queries, start), this.measureGaps(queries, end)];
    const intervals = buildIntervals(queries, startGaps, endGaps);
    return (
      this.bisect(buildIntervals(queries, startGaps, startGaps), start, start) ?? this.bisect(intervals, start, end)
    );
  }

  private bisect(intervals: Interval[], start: number, end: number): Crossing | undefined {
    const [startStep, endStep] = [start / this.samplesPerStep, end / this.samplesPerStep];
    if (end - start <= 1) {
      const crossed = intervals.find(({ endGapM }) => endGapM < 0);
      return crossed && { ...crossed.query, step: endStep, distanceM: crossed.endGapM + crossed.query.thresholdM };
    }

    const open = intervals.filter(({ query, startGapM, endGapM }) => {
      let travelM = 0;
      for (const { joint, leverM } of query.constraint.levers)
        travelM += leverM * this.getTravel(joint, startStep, endStep);
      return endGapM < 0 || startGapM + endGapM < travelM;
    });
    if (open.length === 0) return undefined;

    const middle = Math.floor((start + end) / 2);
    const queries = open.map(({ query }) => query);
    const middleGaps = this.measureGaps(queries, middle);
    const [startGaps, endGaps] = [open.map(({ startGapM }) => startGapM), open.map(({ endGapM }) => endGapM)];
    return (
      this.bisect(buildIntervals(queries, startGaps, middleGaps), start, middle) ??
      this.bisect(buildIntervals(queries, middleGaps, endGaps), middle, end)
    );
  }

  private measureGaps(queries: readonly Query[], sample: number): number[] {
    this.scene.setPositions(this.computePositions(sample / this.samplesPerStep));
    return queries.map(({ constraint, thresholdM }) => constraint.measure(thresholdM) - thresholdM);
  }
}

/** Returns the length or angle between the positions of `joint` in two frames. */
export function computeDisplacement({ type, address }: Joint, from: Float64Array, to: Float64Array): number {
  if (type === "translation") return computeNorm(subtract(readVector(to, address), readVector(from, address)));
  if (type !== "ball") return Math.abs((to[address] as number) - (from[address] as number));
  return computeRotationBetween(readQuaternion(from, address), readQuaternion(to, address)).angleRad;
}

function buildIntervals(queries: readonly Query[], startGaps: number[], endGaps: number[]): Interval[] {
  return queries.map((query, index) => ({
    query,
    startGapM: startGaps[index] as number,
    endGapM: endGaps[index] as number,
  }));
}

function interpolate(values: Float64Array, position: number): number {
  const index = Math.floor(position);
  const value = values[index] as number;
  return value + (position - index) * ((values[index + 1] as number) - value);
}
