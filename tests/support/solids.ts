import type { Vector } from "../../src/events/values.js";
import type { Solid } from "../../src/geometry/collision-scene.js";

export function createSolid(vertices: readonly Vector[], radius = 0, disc = 0): Solid {
  return { vertices: Float64Array.from(vertices.flat()), radius, disc };
}

/** A box centred on its body's origin, given its half-extents. */
export function createBox([x, y, z]: Vector): Solid {
  return createSolid([-x, x].flatMap((a) => [-y, y].flatMap((b) => [-z, z].map((c): Vector => [a, b, c]))));
}

/** Returns `position`, then the rows of the rotation matrix for the z, y, x Euler `angles`. */
export function buildPose(position: Vector, angles: Vector = [0, 0, 0]): number[] {
  const [ca, cb, cc] = angles.map(Math.cos) as Vector;
  const [sa, sb, sc] = angles.map(Math.sin) as Vector;
  return [
    ...position,
    ...[ca * cb, ca * sb * sc - sa * cc, ca * sb * cc + sa * sc],
    ...[sa * cb, sa * sb * sc + ca * cc, sa * sb * cc - ca * sc],
    ...[-sb, cb * sc, cb * cc],
  ];
}

/** A deterministic generator of pseudo-random vectors. */
export function createVectorGenerator(seed: number) {
  let state = seed * 7919;
  const nextRandom = () => {
    state = (state * 48_271) % 2_147_483_647;
    return (2 * state) / 2_147_483_647 - 1;
  };

  const vector = (scale: number): Vector => [scale * nextRandom(), scale * nextRandom(), scale * nextRandom()];
  const direction = () => {
    const [x, y, z] = vector(1);
    const length = Math.hypot(x, y, z);
    return [x / length, y / length, z / length] as Vector;
  };
  return { vector, direction };
}
