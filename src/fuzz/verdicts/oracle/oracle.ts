import { type Constraint, listConstraints } from "./constraints.js";
import { type Claim, type Limits, type OriginalModel, UnreadableModelError } from "./inputs.js";
import { loadModel } from "./load-model.js";
import { LooseObjects } from "./loose-objects.js";
import { checkArrival, checkRest, type Finding, formatAmount } from "./outcome.js";
import { Scene } from "./scene.js";
import { type Crossing, Trajectory } from "./trajectory.js";
import type { Joint } from "./tree.js";

/** A move that stays this far from every limit should be accepted. */
export const CLEAR_DISTANCE_M = 0.005;
/** Covers the rounding of a margin to a millionth, and of a mesh's vertices to single precision. */
const TOLERANCE = 2e-6;
/** No scene is this large, so such a margin stands for a limit with nothing to measure. */
const UNMEASURED_MARGIN_M = 50;
/** A clear move ends at this fraction of the speed that is plainly not rest. */
const CLEAR_REST_STRICTNESS = 0.5;

export interface Judgement {
  /** Why the gate's verdict or one of its margins is wrong. */
  finding: Finding | undefined;
  /** The motion keeps `CLEAR_DISTANCE_M` from every limit and from each body that it may touch, arrives and rests. */
  isClear: boolean;
}

/** Judges motions of one model under one envelope, from the positions of each step alone. */
export class Oracle implements Disposable {
  readonly servos: Joint[];
  private homeConstraints: Constraint[] = [];

  static async open(original: OriginalModel, limits: Limits): Promise<Oracle> {
    return new Oracle(new Scene(await loadModel(original), original), original, limits);
  }

  private constructor(
    readonly scene: Scene,
    private readonly original: OriginalModel,
    private readonly limits: Limits,
  ) {
    this.servos = original.servos.map((servo) => {
      const joint = scene.tree.joints.find(({ id }) => id === servo);
      if (!joint) throw new UnreadableModelError(`the oracle finds no joint named ${servo}`);
      return joint;
    });
  }

  [Symbol.dispose](): void {
    this.scene[Symbol.dispose]();
  }

  get constraints(): readonly Constraint[] {
    return this.homeConstraints;
  }

  /** Must be called before any motion is judged, because the overlaps at the home pose decide some exemptions. */
  setHome(positions: Float64Array): void {
    this.scene.setPositions(positions);
    this.homeConstraints = listConstraints(this.scene, this.original, this.limits);
  }

  /** Returns true if the machine at `positions` keeps `CLEAR_DISTANCE_M` from every limit. */
  isPoseClear(positions: Float64Array): boolean {
    return !this.createSearch([positions]).findCrossing(getClearThreshold);
  }

  /** Returns true if two bodies that may touch come within `CLEAR_DISTANCE_M`, or a loose object starts to move. */
  hasAllowedContact(frames: Float64Array[]): boolean {
    const { findCrossing } = this.createSearch(frames);
    return !!findCrossing(({ code, shape }) =>
      shape.body.role === "object" ? UNMEASURED_MARGIN_M : code === "allowed" ? CLEAR_DISTANCE_M : undefined,
    );
  }

  /** Returns true if the two bodies of `ids` have an exempt pair of shapes, or come within `CLEAR_DISTANCE_M`. */
  mayEngineReportContact(frames: Float64Array[], ids: readonly string[]): boolean {
    const isOfPair = ({ code, shape, other }: Constraint) =>
      code === "contact" && ids.includes(shape.id) && ids.includes(other?.id ?? "");
    const pairCount = ids.reduce((count, id) => count * this.scene.shapes.filter((shape) => shape.id === id).length, 1);
    if (this.constraints.filter(isOfPair).length < pairCount) return true;
    return !!this.createSearch(frames).findCrossing((each) => (isOfPair(each) ? CLEAR_DISTANCE_M : undefined));
  }

  judge(claim: Claim): Judgement {
    const { scene, limits } = this;
    const { trajectory, objects, findCrossing } = this.createSearch(claim.frames);
    const describeTime = ({ step }: Crossing) => `${formatAmount(step * claim.stepS, "s")} into the move`;
    const findMargin = (code: string, part: string) =>
      claim.margins.find((margin) => margin.code === code && margin.part === part)?.margin;

    const isNear = !!findCrossing(getClearThreshold);
    const fastest = objects.findFastest(claim.stepS);
    const speedMargin = (limits.object_speed_max ?? Infinity) - fastest.speed;
    const speedText = `${fastest.id} moves at ${formatAmount(fastest.speed, "m/s")} while it is not held`;
    const miss = checkArrival(scene, this.servos, limits, claim);

    const checkLimits = (): Finding | undefined => {
      const crossing =
        isNear && findCrossing(({ code, minimumM }) => (code === "allowed" ? undefined : minimumM - TOLERANCE));
      if (!crossing) return speedMargin < -TOLERANCE ? { kind: "object_speed", message: speedText } : undefined;
      const kind = crossing.constraint.code as Finding["kind"];
      return { kind, message: `${describeTime(crossing)}, ${describeCrossing(crossing)}` };
    };

    const checkMargins = (): Finding | undefined => {
      const createFinding = (name: string, margin: number | undefined, truth: string): Finding => ({
        kind: "margin",
        message: `the margin of ${name} is ${margin === undefined ? "left out" : `given as ${margin}`}, but ${truth}`,
      });
      const unmeasured = claim.margins.find(
        ({ code, margin }) => (code === "zone" || code === "clearance") && margin > UNMEASURED_MARGIN_M,
      );
      if (unmeasured) return createFinding(unmeasured.part, unmeasured.margin, "there is nothing so far to measure");

      const reportedSpeedMargin = findMargin("object_speed", "objects");
      const impliedSpeedMargin = claim.margins.length > 0 ? limits.object_speed_max : undefined;
      if ((reportedSpeedMargin ?? impliedSpeedMargin ?? -Infinity) > speedMargin + TOLERANCE)
        return createFinding("object_speed_max", reportedSpeedMargin, speedText);

      const crossing = findCrossing(({ code, part, minimumM }) => {
        // To give no margin is to say that there is nothing to measure.
        const isOmittable = claim.margins.length > 0 && (code === "zone" || code === "clearance");
        const margin =
          code === "contact" ? undefined : (findMargin(code, part) ?? (isOmittable ? UNMEASURED_MARGIN_M : undefined));
        return margin !== undefined && margin >= 0 ? minimumM + margin - TOLERANCE : undefined;
      });
      if (!crossing) return undefined;
      const { code, part } = crossing.constraint;
      return createFinding(part, findMargin(code, part), `${describeTime(crossing)}, ${describeCrossing(crossing)}`);
    };

    const violation = claim.isAccepted
      ? (checkLimits() ?? checkRest(scene, trajectory, claim.stepS) ?? miss)
      : undefined;
    return {
      finding: violation ? { ...violation, message: `it is accepted, but ${violation.message}` } : checkMargins(),
      isClear: !isNear && !miss && speedMargin > 0 && !checkRest(scene, trajectory, claim.stepS, CLEAR_REST_STRICTNESS),
    };
  }

  /** `findCrossing` searches the constraints for which `getThreshold` gives a number, each while it binds. */
  private createSearch(frames: Float64Array[]) {
    const trajectory = new Trajectory(this.scene, frames);
    const objects = new LooseObjects(this.scene, trajectory, this.constraints);
    const groups = Map.groupBy(this.constraints, (constraint) => objects.findFirstBoundStep(constraint));
    groups.delete(Infinity);

    const findCrossing = (getThreshold: (constraint: Constraint) => number | undefined) =>
      groups
        .entries()
        .map(([fromStep, constraints]) => {
          const queries = constraints.flatMap((constraint) => {
            const thresholdM = getThreshold(constraint);
            return thresholdM === undefined ? [] : { constraint, thresholdM };
          });
          return trajectory.findCrossing(queries, fromStep);
        })
        .find(Boolean);
    return { trajectory, objects, findCrossing };
  }
}

function getClearThreshold({ minimumM }: Constraint): number {
  return minimumM + CLEAR_DISTANCE_M;
}

function describeCrossing({ constraint: { code, part, shape, other }, distanceM }: Crossing): string {
  const boundary = code === "zone" ? `the zone ${part}` : `the workspace (${part})`;
  if (distanceM < 0)
    return other ? `${shape.id} touches ${other.id}` : `${shape.id} is on the wrong side of ${boundary}`;
  return `${shape.id} is ${formatAmount(distanceM, "m")} from ${other?.id ?? `the edge of ${boundary}`}`;
}
