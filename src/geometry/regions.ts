import type { HalfSpace, Solid } from "./collision-scene.js";
import { computeCenterDistance, createDistanceQuery, type DistanceQuery } from "./distances.js";
import { PosedSolid } from "./posed-solid.js";
import { computeLength, computeNorm, scaleVector, type Vector } from "./vector.js";

interface Box {
  min: Vector;
  max: Vector;
}

/** One box, sphere or half-space in world axes, which solids must keep in or out of. */
export interface Region {
  keep: "in" | "out";
  box?: Box | undefined;
  sphere?: { center: Vector; radius: number } | undefined;
  /** The region is the side that `normal` points to. */
  plane?: HalfSpace | undefined;
}

const IDENTITY_POSE = Float64Array.of(0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1);

/** Returns a function that gives a solid's distance to each boundary of `region`, negative on the wrong side. */
export function createRegionQueries({ keep, box, sphere, plane }: Region): (solid: PosedSolid) => DistanceQuery[] {
  const createObstacleQueries = (obstacles: (PosedSolid | HalfSpace)[]) => (solid: PosedSolid) =>
    obstacles.map((obstacle) => createDistanceQuery(obstacle, solid));

  if (plane) {
    const normal = scaleVector(plane.normal, (keep === "in" ? 1 : -1) / computeLength(plane.normal));
    return createObstacleQueries([{ point: plane.point, normal }]);
  }
  if (box) return keep === "in" ? createObstacleQueries(listWalls(box)) : createBoxQueries(box);

  const { center, radius } = sphere as NonNullable<Region["sphere"]>;
  if (keep === "out")
    return createObstacleQueries([createFixedSolid({ vertices: Float64Array.from(center), radius, disc: 0 })]);
  return (solid) => [
    {
      computeLowerBound: () => radius - computeCenterDistance(center, solid) - solid.boundingRadius,
      computeDistance: () => radius - solid.computeMaxDistance(center),
    },
  ];
}

/** The bounding sphere of a flat box is a poor lower bound, so the box itself is used. */
function createBoxQueries({ min, max }: Box): (solid: PosedSolid) => DistanceQuery[] {
  const corners = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((corner) =>
    min.map((low, axis) => ((corner >> axis) & 1 ? (max[axis] as number) : low)),
  );
  const obstacle = createFixedSolid({ vertices: Float64Array.from(corners), radius: 0, disc: 0 });
  const computeExcess = (point: Vector, axis: 0 | 1 | 2) =>
    Math.max(0, min[axis] - point[axis], point[axis] - max[axis]);

  return (solid) => [
    {
      computeDistance: createDistanceQuery(obstacle, solid).computeDistance,
      computeLowerBound() {
        const center = solid.computeWorldCenter();
        const distance = computeNorm(computeExcess(center, 0), computeExcess(center, 1), computeExcess(center, 2));
        return distance > solid.boundingRadius ? distance - solid.boundingRadius : Number.NEGATIVE_INFINITY;
      },
    },
  ];
}

function listWalls({ min, max }: Box): HalfSpace[] {
  return [0, 1, 2].flatMap((axis) => [
    { point: min, normal: [0, 0, 0].with(axis, 1) as Vector },
    { point: max, normal: [0, 0, 0].with(axis, -1) as Vector },
  ]);
}

function createFixedSolid(solid: Solid): PosedSolid {
  return new PosedSolid(solid, IDENTITY_POSE, 0);
}
