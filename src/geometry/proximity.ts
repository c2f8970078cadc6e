import { DisplacementBound, type Odometer } from "./displacement.js";
import type { DistanceQuery } from "./distances.js";
import type { PosedBody } from "./posed-bodies.js";
import type { PosedSolid } from "./posed-solid.js";

/** The `other` body of a distance to a zone. */
export const NO_BODY = -1;
/** The distance reported while nothing is nearer. */
export const FAR_M = 100;

/** How far the reported bound may lie below the smallest sample: a fraction of the margin, or a distance if larger. */
interface Tolerance {
  fraction: number;
  minM: number;
}

/** Always given up, so that a pair need not be measured at every step. */
const SKIP_TOLERANCE: Tolerance = { fraction: 0.04, minM: 1e-5 };
/** The most that is given up before a step is subdivided. */
const STEP_TOLERANCE: Tolerance = { fraction: 0.09, minM: 1e-3 };
/** A part of a step is not subdivided further once its motion is this short, or at this depth. */
const RESOLUTION_M = 5e-5;
const MAX_DEPTH = 12;
/** A lower bound this far above the smallest sample lasts long enough, so the distance is not measured exactly. */
const CUTOFF_M = 0.02;

/** A moving body, and something that it must keep its distance from. */
export interface ProximityPair {
  body: number;
  /** A body, or `NO_BODY`. */
  other: number;
  /** Returns the distances between one solid of `body` and everything that it must keep from. */
  createQueries(solid: PosedSolid): DistanceQuery[];
  /** By default, all solids of `body`. */
  solids?: readonly PosedSolid[];
  /** The pair counts only at steps for which this returns true. By default, it always counts. */
  isActive?: () => boolean;
  /** Added to the pair's distance. */
  allowanceM?: number;
}

interface TrackedPair {
  pair: ProximityPair;
  displacement: DisplacementBound;
  /** For the body's bounding sphere. */
  coarseQueries: DistanceQuery[];
  /** For each solid, with its allowance. They are created when the coarse ones first do not suffice. */
  fineQueries: { query: DistanceQuery; allowanceM: number }[] | undefined;
  /** A lower bound on the distance in the displacement's reference pose. */
  distanceM: number;
}

/**
 * A lower bound on the smallest distance among some pairs over a whole motion, between its steps too. This is
 * conservative advancement: a pair is measured again only when its displacement could have taken it below the bound.
 */
export class ProximityTracker {
  /** Never above the true distance. It is below `limitM` only if a pair came within `RESOLUTION_M` of that. */
  lowerBoundM = FAR_M;
  nearestPair: ProximityPair | undefined;

  private minSampleM = FAR_M;
  private readonly trackedPairs: TrackedPair[] = [];
  /** By pair: the odometer's total at which it must be examined again. `dueM` is the smallest. */
  private readonly dueTotalsM: number[] = [];
  private dueM = Number.NEGATIVE_INFINITY;

  /** Distances above `ceilingM` are not reported. With `limitM` as the ceiling, only a violation is. */
  constructor(
    private readonly odometer: Odometer,
    private readonly posedBodies: readonly PosedBody[],
    private readonly limitM: number,
    ceilingM = FAR_M,
  ) {
    this.minSampleM = ceilingM;
    this.lowerBoundM = ceilingM;
  }

  /**
   * Adds pairs before the first step, and measures them. With `recoverySlackM`, a solid that starts nearer than the
   * limit may stay so, and come that much nearer.
   */
  addInitialPairs(pairs: readonly ProximityPair[], recoverySlackM?: number): void {
    this.odometer.scene.updatePoses();
    const added = pairs.map((pair) => this.addPair(pair));
    for (const tracked of added) tracked.distanceM = computeCoarseBound(tracked);

    // The nearest first, so that its distance spares most of the others an exact measurement.
    for (const tracked of added.sort((a, b) => a.distanceM - b.distanceM)) {
      const isActive = tracked.pair.isActive?.() ?? true;
      if (recoverySlackM !== undefined && tracked.distanceM < this.limitM + recoverySlackM) {
        for (const fine of this.getFineQueries(tracked)) {
          const deficitM = this.limitM + recoverySlackM - fine.query.computeDistance(FAR_M);
          fine.allowanceM = Math.max(fine.allowanceM, deficitM);
        }
      }
      tracked.displacement.reset();
      tracked.distanceM = isActive ? this.sampleDistance(tracked, 0) : Number.NEGATIVE_INFINITY;
    }
  }

  /** Adds a pair that counts from the step that `update` examines next. */
  addPair(pair: ProximityPair): TrackedPair {
    const tracked: TrackedPair = {
      pair,
      displacement: new DisplacementBound(this.odometer, this.posedBodies, pair.body, pair.other),
      coarseQueries: pair.createQueries((this.posedBodies[pair.body] as PosedBody).boundingSphere),
      fineQueries: undefined,
      distanceM: Number.NEGATIVE_INFINITY,
    };
    this.trackedPairs.push(tracked);
    this.dueTotalsM.push(Number.NEGATIVE_INFINITY);
    this.dueM = Number.NEGATIVE_INFINITY;
    return tracked;
  }

  /** Must be called once after every step, after the odometer's update. */
  update(): void {
    const { totalM } = this.odometer;
    if (totalM < this.dueM) return;

    this.lowerToTolerance();
    const { dueTotalsM } = this;
    let dueM = Number.POSITIVE_INFINITY;

    for (let index = 0; index < dueTotalsM.length; index++) {
      let pairDueM = dueTotalsM[index] as number;
      if (!(totalM < pairDueM)) {
        const tracked = this.trackedPairs[index] as TrackedPair;
        pairDueM = (tracked.pair.isActive?.() ?? true) ? totalM + this.examinePair(tracked) : totalM;
        dueTotalsM[index] = pairDueM;
      }
      if (!(pairDueM >= dueM)) dueM = pairDueM;
    }
    this.dueM = dueM;
  }

  /** Makes `lowerBoundM` hold for the pair over the last step. Returns how much further the pair may be displaced. */
  private examinePair(tracked: TrackedPair): number {
    const { scene } = this.odometer;
    const { displacement, distanceM } = tracked;
    const endM = distanceM - displacement.computeDisplacement(scene.positions);
    const startM = distanceM - displacement.computeDisplacement(scene.previousPositions);
    if (endM > this.lowerBoundM && startM >= this.lowerBoundM) return endM - this.lowerBoundM;

    const previousLengthM = displacement.computeStepLength();
    scene.updatePoses();
    displacement.reset();
    const lengthM = Math.max(displacement.computeStepLength(), previousLengthM || 0);
    tracked.distanceM = this.sampleDistance(tracked, lengthM);
    this.lowerToTolerance();

    const knownStartM = Number.isNaN(startM) ? Number.NEGATIVE_INFINITY : startM;
    if (this.boundInterval(tracked, 0, 1, knownStartM, tracked.distanceM, lengthM, 0)) {
      scene.updatePoses();
      displacement.reset();
    }
    return tracked.distanceM - this.lowerBoundM;
  }

  /**
   * Makes `lowerBoundM` hold between two fractions of the last step. `startM` and `endM` are lower bounds at its
   * ends, and `stepLengthM` bounds the rate of change from both. Returns true if it changed the scene's poses.
   */
  private boundInterval(
    tracked: TrackedPair,
    start: number,
    end: number,
    startM: number,
    endM: number,
    stepLengthM: number,
    depth: number,
  ): boolean {
    const lengthM = stepLengthM * (end - start);
    // Tested first, because the sum is NaN if `startM` is unknown (-Infinity) and the pair has no shapes (Infinity).
    const oneSidedM = Math.max(startM, endM) - lengthM;
    if (oneSidedM >= this.lowerBoundM) return false;
    const boundM = Math.max((startM + endM - lengthM) / 2, oneSidedM);
    if (boundM >= this.lowerBoundM) return false;

    if (!(boundM < this.computeFloor(STEP_TOLERANCE)) || lengthM < RESOLUTION_M || depth === MAX_DEPTH) {
      if (this.lowerBoundM >= this.limitM && !(boundM >= this.limitM)) this.nearestPair = tracked.pair;
      this.lowerBoundM = boundM;
      return false;
    }

    const middle = (start + end) / 2;
    this.odometer.scene.updatePoses(middle);
    tracked.displacement.reset();
    const middleLengthM = Math.max(stepLengthM, tracked.displacement.computeStepLength());
    const middleM = this.sampleDistance(tracked, lengthM);
    this.lowerToTolerance();

    this.boundInterval(tracked, start, middle, startM, middleM, middleLengthM, depth + 1);
    this.boundInterval(tracked, middle, end, middleM, endM, middleLengthM, depth + 1);
    return true;
  }

  /** Returns the pair's distance at the scene's poses, or a lower bound that is well above the smallest sample. */
  private sampleDistance(tracked: TrackedPair, lengthM: number): number {
    const cutoffM = this.minSampleM + Math.max(CUTOFF_M, lengthM);
    const coarseM = computeCoarseBound(tracked);
    if (coarseM >= cutoffM) return coarseM;

    let minM = Number.POSITIVE_INFINITY;
    for (const { query, allowanceM } of this.getFineQueries(tracked)) {
      const neededM = Math.min(cutoffM, minM) - allowanceM;
      const boundM = query.computeLowerBound();
      minM = Math.min(minM, allowanceM + (boundM >= neededM ? boundM : query.computeDistance(neededM)));
    }

    if (!(minM >= this.minSampleM)) {
      this.minSampleM = minM;
      this.lowerBoundM = Math.min(this.lowerBoundM, minM);
      this.nearestPair = tracked.pair;
    }
    return minM;
  }

  private getFineQueries(tracked: TrackedPair) {
    tracked.fineQueries ??= this.createFineQueries(tracked.pair);
    return tracked.fineQueries;
  }

  private createFineQueries({ body, solids, createQueries, allowanceM = 0 }: ProximityPair) {
    return (solids ?? (this.posedBodies[body] as PosedBody).solids).flatMap((solid) =>
      createQueries(solid).map((query) => ({ query, allowanceM })),
    );
  }

  private lowerToTolerance(): void {
    if (this.nearestPair) this.lowerBoundM = Math.min(this.lowerBoundM, this.computeFloor(SKIP_TOLERANCE));
  }

  /**
   * Returns the lowest bound that `tolerance` permits. It is below the limit only if a sample is. A violation's depth
   * tells the requester how much to correct, so it gives up no fraction.
   */
  private computeFloor({ fraction, minM }: Tolerance): number {
    const marginM = this.minSampleM - this.limitM;
    return this.minSampleM - (marginM >= 0 ? Math.min(Math.max(fraction * marginM, minM), marginM / 2) : minM);
  }
}

function computeCoarseBound({ coarseQueries, pair }: TrackedPair): number {
  let minM = Number.POSITIVE_INFINITY;
  for (const query of coarseQueries) minM = Math.min(minM, query.computeLowerBound());
  return minM + (pair.allowanceM ?? 0);
}
