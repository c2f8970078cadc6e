import { type Constraint, listLevers } from "./constraints.js";
import type { Convex, Scene, Shape } from "./scene.js";
import { computeDisplacement, type Trajectory } from "./trajectory.js";
import { computeNorm, subtract } from "./vector.js";

/** Twice the documented distances, so that the oracle binds an object only where the gate must. */
const MOVED_DISTANCE_M = 2e-4;
const RESTING_DISTANCE_M = 0.002;

/** What the loose objects do in one motion: from which step each is bound, what it rests on, and whether it is held. */
export class LooseObjects {
  private readonly firstMovedSteps = new Map<string, number>();
  /** Only positions are known, so any object that the gripper touches may be held. */
  private readonly graspableIds = new Set<string>();
  private readonly restingPairs = new Set<string>();
  private readonly shapes: Shape<Convex>[];

  constructor(
    private readonly scene: Scene,
    private readonly trajectory: Trajectory,
    constraints: readonly Constraint[],
  ) {
    this.shapes = scene.shapes.filter(({ body }) => body.role === "object") as Shape<Convex>[];
    for (const shape of this.shapes) {
      const step = Math.min(this.findFirstMovedStep(shape), this.firstMovedSteps.get(shape.id) ?? Infinity);
      this.firstMovedSteps.set(shape.id, step);
    }

    for (const constraint of constraints) {
      const { code, shape, other } = constraint;
      if (code !== "allowed" || !shape.body.isGripper || other?.body.role !== "object") continue;
      if (trajectory.findCrossing([{ constraint, thresholdM: RESTING_DISTANCE_M }])) this.graspableIds.add(other.id);
    }

    scene.setPositions(trajectory.getFrame(0));
    for (const { shape, other, measure } of constraints) {
      if (shape.body.role === "object" && other && measure(RESTING_DISTANCE_M) < RESTING_DISTANCE_M)
        this.restingPairs.add(getPairKey(shape, other));
    }
  }

  /** Returns the step from which `constraint` binds, or Infinity if it does not. */
  findFirstBoundStep({ code, shape, other }: Constraint): number {
    if (shape.body.role === "link")
      return code === "clearance" && this.graspableIds.has(other?.id ?? "") ? Infinity : 0;
    if (other && this.restingPairs.has(getPairKey(shape, other))) return Infinity;
    return Math.min(...[shape, other].map((each) => this.firstMovedSteps.get(each?.id ?? "") ?? Infinity));
  }

  /** Returns a lower bound on the highest speed of the center of an object that is not held. */
  findFastest(stepS: number): { id: string; speed: number } {
    const { trajectory } = this;
    let fastest = { id: "", speed: 0 };

    for (const { id, body, geometry, extentM } of this.shapes) {
      const [translation, rotation, ...others] = body.chain.map(({ joint }) => joint);
      if (translation?.type !== "translation" || !rotation || others.length > 0 || this.graspableIds.has(id)) continue;

      // A single primitive at its body's origin has its center there. Any other center is within the object's extent.
      const parts = this.shapes.filter((shape) => shape.id === id);
      const isCentered = parts.length === 1 && body.index === body.rigidGroup && extentM === geometry.radiusM;
      const offsetM = isCentered ? 0 : Math.max(...parts.map((part) => listLevers(part)[1]?.leverM ?? 0));
      for (let step = this.firstMovedSteps.get(id) as number; step < trajectory.stepCount; step++) {
        const [lengthM, angleRad] = [translation, rotation].map((joint) => trajectory.getTravel(joint, step, step + 1));
        const speed = ((lengthM as number) - (angleRad as number) * offsetM) / stepS;
        if (speed > fastest.speed) fastest = { id, speed };
      }
    }
    return fastest;
  }

  private findFirstMovedStep(shape: Shape<Convex>): number {
    const { scene, trajectory } = this;
    const start = trajectory.getFrame(0);
    const levers = listLevers(shape);
    const getCenter = (frame: Float64Array) => {
      scene.setPositions(frame);
      return shape.geometry.getCenter();
    };

    const startCenter = getCenter(start);
    const step = trajectory.frames.findIndex(
      (frame) =>
        levers.reduce((sum, { joint, leverM }) => sum + leverM * computeDisplacement(joint, start, frame), 0) >
          MOVED_DISTANCE_M && computeNorm(subtract(getCenter(frame), startCenter)) > MOVED_DISTANCE_M,
    );
    return step < 0 ? Infinity : step;
  }
}

function getPairKey(a: Shape, b: Shape): string {
  return [a.id, b.id].sort().join(" ");
}
