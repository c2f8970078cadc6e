/** Distances from support functions alone: the second means, which confirms or corrects `mj_geomDistance`. */
import { add, computeNorm, cross, dot, normalize, scale, subtract, type Vector } from "./vector.js";

const MAX_ITERATIONS = 200;
const CONVERGED_M = 1e-8;

/** Returns the point of a convex set that is furthest along `direction`. */
export type Support = (direction: Vector) => Vector;

/** Returns the support function of a MuJoCo primitive, in its own frame. */
export function createPrimitiveSupport(type: string, [x, y, z]: Vector): Support | undefined {
  const toSign = (value: number) => (value < 0 ? -1 : 1);
  switch (type) {
    case "sphere":
      return (direction) => scale(normalize(direction), x);
    case "capsule":
      return (direction) => add(scale(normalize(direction), x), [0, 0, toSign(direction[2]) * y]);
    case "cylinder":
      return ([a, b, c]) => add(scale(normalize([a, b, 0]), x), [0, 0, toSign(c) * y]);
    case "box":
      return ([a, b, c]) => [toSign(a) * x, toSign(b) * y, toSign(c) * z];
    case "ellipsoid":
      return (direction) => {
        const [a, b, c] = normalize([direction[0] * x, direction[1] * y, direction[2] * z]);
        return [a * x, b * y, c * z];
      };
  }
  return undefined;
}

export function createHullSupport(vertices: Vector[]): Support {
  return (direction) => {
    let [furthest, furthestExtent] = [vertices[0] as Vector, Number.NEGATIVE_INFINITY];
    for (const vertex of vertices) {
      const extent = dot(vertex, direction);
      if (extent <= furthestExtent) continue;
      furthest = vertex;
      furthestExtent = extent;
    }
    return furthest;
  };
}

/** Returns the width of the empty slab along the unit vector `direction` from `a` to `b`: a lower bound on distance. */
export function computeSlabWidth(a: Support, b: Support, direction: Vector): number {
  return dot(subtract(b(scale(direction, -1)), a(direction)), direction);
}

/** Returns the distance between a point of `a` and a point of `b`, so never less than the truth, or 0 for an overlap. */
export function computeConvexDistance(a: Support, b: Support): number {
  const findVertex = (direction: Vector) => subtract(b(scale(direction, -1)), a(direction));
  let nearest = findVertex([1, 0, 0]);
  let simplex = [nearest];

  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
    const distance = computeNorm(nearest);
    if (distance < CONVERGED_M) return 0;
    const vertex = findVertex(nearest);
    if (distance - dot(vertex, nearest) / distance < CONVERGED_M) break;

    const previous = simplex;
    for (let subset = 0; subset < 1 << previous.length; subset++) {
      const face = [vertex, ...previous.filter((_, index) => subset & (1 << index))];
      const projection = projectOrigin(face);
      if (projection && computeNorm(projection) < computeNorm(nearest)) [nearest, simplex] = [projection, face];
    }
    if (simplex === previous) break;
  }
  return computeNorm(nearest);
}

/** Returns the point of the affine hull of `face` that is nearest to the origin, if it is inside `face`. */
function projectOrigin([base, ...others]: Vector[]): Vector | undefined {
  const origin = scale(base as Vector, -1);
  const edges = others.map((vertex) => add(vertex, origin));
  const [u, v] = edges;
  if (!u) return base;
  if (edges.length > 3) return undefined;

  let weights = [dot(origin, u) / dot(u, u)];
  if (v) {
    const w = edges[2] ?? cross(u, v);
    const volume = dot(u, cross(v, w));
    weights = [cross(v, w), cross(w, u), cross(u, v)].slice(0, edges.length).map((row) => dot(origin, row) / volume);
  }
  if (!(weights.every((weight) => weight >= 0) && weights.reduce((sum, weight) => sum + weight) <= 1)) return undefined;
  return edges.reduce((point, edge, index) => add(point, scale(edge, weights[index] as number)), base as Vector);
}
