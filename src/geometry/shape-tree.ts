import type { HalfSpace } from "./collision-scene.js";
import { createDistanceQuery, type DistanceQuery } from "./distances.js";
import { computeBoundingSphere } from "./posed-bodies.js";
import { PosedSolid } from "./posed-solid.js";

/** Up to this many solids are measured one by one. */
const MAX_LEAF_SOLIDS = 16;

type QueryFactory = (solid: PosedSolid) => DistanceQuery[];

/**
 * Returns a function that gives a solid's distances to `shapes`, which must be of one body. Many solids share one
 * query over a tree of bounding spheres, unless `isSeparate`. Nodes are created when a query first reaches them.
 */
export function createShapeQueries(shapes: readonly (PosedSolid | HalfSpace)[], isSeparate = false): QueryFactory {
  const solids = shapes.filter((shape) => shape instanceof PosedSolid);
  if (isSeparate || solids.length <= MAX_LEAF_SOLIDS) {
    return (solid) => shapes.map((shape) => createDistanceQuery(shape, solid));
  }

  const halfSpaces = shapes.filter((shape) => !(shape instanceof PosedSolid));
  const sphere = (solids[0] as PosedSolid).bindToSamePose(computeBoundingSphere(solids));
  let children: QueryFactory[] | undefined;

  return (solid) => {
    let queries: DistanceQuery[] | undefined;
    const treeQuery: DistanceQuery = {
      computeLowerBound: createDistanceQuery(sphere, solid).computeLowerBound,
      computeDistance(cutoffM) {
        children ??= splitSolids(solids).map((half) => createShapeQueries(half));
        queries ??= children.flatMap((createQueries) => createQueries(solid));
        return computeMinDistance(queries, cutoffM);
      },
    };
    return [treeQuery, ...halfSpaces.map((halfSpace) => createDistanceQuery(halfSpace, solid))];
  };
}

/** Splits at the median along the axis on which the centers are furthest apart. */
function splitSolids(solids: readonly PosedSolid[]): PosedSolid[][] {
  const candidates = ([0, 1, 2] as const).map((axis) => {
    const getCenter = (solid: PosedSolid | undefined) => (solid as PosedSolid).localCenter[axis];
    const sorted = solids.toSorted((a, b) => getCenter(a) - getCenter(b));
    return { sorted, extentM: getCenter(sorted.at(-1)) - getCenter(sorted[0]) };
  });
  const { sorted } = candidates.reduce((widest, each) => (each.extentM > widest.extentM ? each : widest));
  return [sorted.slice(0, sorted.length >> 1), sorted.slice(sorted.length >> 1)];
}

/** Measures the query with the lowest bound first, so that its distance spares most of the others. */
function computeMinDistance(queries: readonly DistanceQuery[], cutoffM: number): number {
  const candidates = queries.map((query) => ({ query, boundM: query.computeLowerBound() }));
  let minM = Number.POSITIVE_INFINITY;

  for (const { query, boundM } of candidates.sort((a, b) => a.boundM - b.boundM)) {
    const neededM = Math.min(cutoffM, minM);
    minM = Math.min(minM, boundM >= neededM ? boundM : query.computeDistance(neededM));
  }
  return minM;
}
