import { type CollisionModel, type HalfSpace, POSE_SIZE, type Solid } from "./collision-scene.js";
import { createDistanceQuery } from "./distances.js";
import { PosedSolid } from "./posed-solid.js";
import { computeDistance, type Vector } from "./vector.js";

/** A body's shapes, bound to an array of poses. */
export interface PosedBody {
  solids: PosedSolid[];
  /** Its solids and its half-spaces. */
  shapes: (PosedSolid | HalfSpace)[];
  /** Contains all of its solids. */
  boundingSphere: PosedSolid;
}

const cache = new WeakMap<Float64Array, PosedBody[]>();

/** Returns the bodies of `model` at `poses`, which may change afterwards. The result is cached for each array. */
export function getPosedBodies(model: CollisionModel, poses: Float64Array): PosedBody[] {
  return cache.getOrInsertComputed(poses, () => {
    const shapesByBody = Map.groupBy(model.shapes, ({ body }) => body);

    return model.bodies.map((_, body) => {
      const bindPose = (solid: Solid) => new PosedSolid(solid, poses, body * POSE_SIZE);
      const shapes = (shapesByBody.get(body) ?? []).map((shape) => ("vertices" in shape ? bindPose(shape) : shape));
      const solids = shapes.filter((shape) => shape instanceof PosedSolid);
      return { solids, shapes, boundingSphere: bindPose(computeBoundingSphere(solids)) };
    });
  });
}

export function computeBoundingSphere(solids: readonly PosedSolid[]): Solid {
  const computeMidpoint = (axis: 0 | 1 | 2) => {
    const min = Math.min(...solids.map(({ localCenter, boundingRadius }) => localCenter[axis] - boundingRadius));
    const max = Math.max(...solids.map(({ localCenter, boundingRadius }) => localCenter[axis] + boundingRadius));
    return solids.length > 0 ? (min + max) / 2 : 0;
  };
  const center: Vector = [computeMidpoint(0), computeMidpoint(1), computeMidpoint(2)];
  const radii = solids.map(({ localCenter, boundingRadius }) => computeDistance(localCenter, center) + boundingRadius);
  return { vertices: Float64Array.from(center), radius: Math.max(0, ...radii), disc: 0 };
}

/** Returns true if a solid of `body` may be nearer than `distanceM` to `shape`. */
export function isBodyNear(body: PosedBody, shape: PosedSolid | HalfSpace, distanceM: number): boolean {
  return (
    createDistanceQuery(shape, body.boundingSphere).computeLowerBound() < distanceM &&
    body.solids.some((solid) => createDistanceQuery(shape, solid).computeDistance(distanceM) < distanceM)
  );
}
