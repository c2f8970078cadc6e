import type { HalfSpace } from "./collision-scene.js";
import { PosedSolid } from "./posed-solid.js";
import { computeSeparation } from "./separation.js";
import type { Vector } from "./vector.js";
import { computeNorm, dot } from "./vector.js";

/** The distance between two shapes, at the scene's poses as last read. */
export interface DistanceQuery {
  /** Returns a lower bound from bounding spheres. */
  computeLowerBound(): number;
  /** Returns the distance, or any lower bound on it that is at least `cutoffM`. */
  computeDistance(cutoffM: number): number;
}

export function createDistanceQuery(obstacle: PosedSolid | HalfSpace, solid: PosedSolid): DistanceQuery {
  if (!(obstacle instanceof PosedSolid)) {
    const planeOffset = dot(obstacle.point, obstacle.normal) + solid.boundingRadius;
    return {
      computeLowerBound: () => dot(solid.computeWorldCenter(), obstacle.normal) - planeOffset,
      computeDistance: () => solid.computeHeightAbove(obstacle),
    };
  }

  const hint: Vector = [0, 0, 1];
  return {
    computeLowerBound: () =>
      computeCenterDistance(obstacle.computeWorldCenter(), solid) - solid.boundingRadius - obstacle.boundingRadius,
    computeDistance: (cutoffM) => computeSeparation(solid, obstacle, hint, cutoffM),
  };
}

export function computeCenterDistance(point: Vector, solid: PosedSolid): number {
  const center = solid.computeWorldCenter();
  return computeNorm(center[0] - point[0], center[1] - point[1], center[2] - point[2]);
}
