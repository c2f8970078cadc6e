import { createScratchVector, type PosedSolid } from "./posed-solid.js";
import type { Vector } from "./vector.js";
import { computeLength, cross, dot } from "./vector.js";

const PRECISION_M = 1e-5;
/** A closest point that is nearer to the origin than this gives no usable direction. */
const MIN_DIRECTION_LENGTH_M = 1e-10;
const MAX_ITERATIONS = 48;
const WORLD_AXES: Vector[] = [
  [1, 0, 0],
  [-1, 0, 0],
  [0, 1, 0],
  [0, -1, 0],
  [0, 0, 1],
  [0, 0, -1],
];

/** The vertices of the GJK simplex in a − b, the newest first, and its point nearest the origin. */
const simplex = [createScratchVector(), createScratchVector(), createScratchVector(), createScratchVector()] as const;
const closestPoint = createScratchVector();
const edges = [createScratchVector(), createScratchVector(), createScratchVector()] as const;
const supportB = createScratchVector();

/**
 * The distance between two convex solids, by the method of Gilbert, Johnson and Keerthi. The result is the
 * width of a slab that was found to lie between them, so it is never too large. When they overlap it is
 * negative: the smallest penetration along a world axis or a direction of the search. `hint` is the initial direction, and receives the best one.
 * The search ends early once it has shown a distance of `cutoffM`. It reuses its arrays, since it runs often.
 */
export function computeSeparation(
  a: PosedSolid,
  b: PosedSolid,
  hint: Vector,
  cutoffM = Number.POSITIVE_INFINITY,
): number {
  const radii = a.solid.radius + b.solid.radius;
  let width = Number.NEGATIVE_INFINITY;
  let olderCount = 0;
  copyVector(hint, closestPoint);

  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
    const slab = computeSlabWidth(a, b, closestPoint) / computeLength(closestPoint);
    if (slab > width) {
      width = slab;
      copyVector(closestPoint, hint);
    }
    if (width - radii >= cutoffM) break;

    olderCount = reduceSimplex(olderCount);
    const upperBound = computeLength(closestPoint);
    if (olderCount === 4 || !(upperBound > MIN_DIRECTION_LENGTH_M) || upperBound - width <= PRECISION_M) break;
  }

  if (width > 0 || width - radii >= cutoffM) return width - radii;
  return Math.max(width, ...WORLD_AXES.map((axis) => computeSlabWidth(a, b, axis))) - radii;
}

/** Returns the gap from b to a along `direction`. The support point of a − b becomes the newest vertex. */
function computeSlabWidth(a: PosedSolid, b: PosedSolid, direction: Vector): number {
  const newest = simplex[0];
  a.computeSupportPoint(-direction[0], -direction[1], -direction[2], newest);
  b.computeSupportPoint(direction[0], direction[1], direction[2], supportB);
  subtractInto(newest, supportB, newest);
  return dot(newest, direction);
}

/**
 * Finds the simplex's point nearest the origin, on a face that has the newest vertex. Keeps only that face's
 * vertices, as the older ones, and returns their number: 4 when the origin is inside.
 */
function reduceSimplex(olderCount: number): number {
  const newest = simplex[0];
  for (let edge = 0; edge < olderCount; edge++)
    subtractInto(simplex[edge + 1] as Vector, newest, edges[edge] as Vector);
  if (olderCount === 3 && containsOrigin()) return 4;

  let first = -1;
  let second = -1;
  copyVector(newest, closestPoint);

  for (let one = 0; one < olderCount; one++) {
    const u = edges[one] as Vector;
    const uu = dot(u, u);
    const projection = -dot(newest, u);

    for (let other = 0; other <= one; other++) {
      const v = edges[other] as Vector;
      const uv = dot(u, v);
      const weight = other === one ? 0 : (-dot(newest, v) * uu - projection * uv) / (uu * dot(v, v) - uv * uv);
      if (!acceptIfCloser(u, (projection - weight * uv) / uu, v, weight)) continue;
      first = other;
      second = other === one ? -1 : one;
    }
  }

  let keptCount = 0;
  if (first >= 0) copyVector(simplex[first + 1] as Vector, simplex[++keptCount] as Vector);
  if (second >= 0) copyVector(simplex[second + 1] as Vector, simplex[++keptCount] as Vector);
  copyVector(newest, simplex[++keptCount] as Vector);
  return keptCount;
}

/** Accepts the point at these weights of two edges if it is on their face and closer to the origin. */
function acceptIfCloser(u: Vector, weightU: number, v: Vector, weightV: number): boolean {
  const newest = simplex[0];
  const x = newest[0] + weightU * u[0] + weightV * v[0];
  const y = newest[1] + weightU * u[1] + weightV * v[1];
  const z = newest[2] + weightU * u[2] + weightV * v[2];
  if (
    !(weightU >= 0 && weightV >= 0 && weightU + weightV <= 1 && x * x + y * y + z * z < dot(closestPoint, closestPoint))
  )
    return false;

  closestPoint[0] = x;
  closestPoint[1] = y;
  closestPoint[2] = z;
  return true;
}

function containsOrigin(): boolean {
  const [u, v, w] = edges;
  const volume = -dot(u, cross(v, w));
  const [a, b, c] = [cross(v, w), cross(w, u), cross(u, v)].map((face) => dot(simplex[0], face) / volume) as Vector;
  return a >= 0 && b >= 0 && c >= 0 && a + b + c <= 1;
}

function copyVector(from: Vector, to: Vector): void {
  to[0] = from[0];
  to[1] = from[1];
  to[2] = from[2];
}

function subtractInto(a: Vector, b: Vector, out: Vector): void {
  out[0] = a[0] - b[0];
  out[1] = a[1] - b[1];
  out[2] = a[2] - b[2];
}
