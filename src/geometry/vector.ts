/** Vectors and rotations in + - * / and sqrt alone, which agree on every processor. */

import { normalizeQuaternion, type Quaternion } from "./quaternion.js";

export type Vector = [number, number, number];

export interface Pose {
  position: Vector;
  orientation: Quaternion;
}

export const IDENTITY_QUATERNION: Quaternion = [1, 0, 0, 0];

export const addVectors = (a: Vector, b: Vector): Vector => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
export const subtractVectors = (a: Vector, b: Vector): Vector => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const scaleVector = (a: Vector, factor: number): Vector => [a[0] * factor, a[1] * factor, a[2] * factor];
export const dot = (a: Vector, b: Vector): number => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const computeLength = (a: Vector): number => Math.sqrt(dot(a, a));
export const computeDistance = (a: Vector, b: Vector): number => computeLength(subtractVectors(a, b));

/** Replaces `Math.hypot`, whose result differs between processors. */
export function computeNorm(x: number, y: number, z: number): number {
  return Math.sqrt(x * x + y * y + z * z);
}

export function cross(a: Vector, b: Vector): Vector {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

/** Returns the rotation `b` followed by `a`. */
export function multiplyQuaternions(a: Quaternion, b: Quaternion): Quaternion {
  return [
    a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
    a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
    a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
    a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
  ];
}

export function rotateVector(q: Quaternion, v: Vector): Vector {
  const x = 2 * (q[2] * v[2] - q[3] * v[1]);
  const y = 2 * (q[3] * v[0] - q[1] * v[2]);
  const z = 2 * (q[1] * v[1] - q[2] * v[0]);
  return [
    v[0] + q[0] * x + q[2] * z - q[3] * y,
    v[1] + q[0] * y + q[3] * x - q[1] * z,
    v[2] + q[0] * z + q[1] * y - q[2] * x,
  ];
}

/** Returns the axis of the shortest rotation between two orientations, with the length 2 sin(angle / 2). */
export function computeRotationError(from: Quaternion, to: Quaternion): Vector {
  const rotation = multiplyQuaternions(to, [from[0], -from[1], -from[2], -from[3]]);
  return scaleVector([rotation[1], rotation[2], rotation[3]], rotation[0] < 0 ? -2 : 2);
}

/** Interpolates along the straight line and the shortest rotation between two poses. */
export function interpolatePose(from: Pose, to: Pose, fraction: number): Pose {
  const [a, b] = [from.orientation, to.orientation];
  const sign = a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] < 0 ? -1 : 1;
  const blend = a.map(
    (component, index) => component + fraction * (sign * (b[index] as number) - component),
  ) as Quaternion;
  return {
    position: addVectors(from.position, scaleVector(subtractVectors(to.position, from.position), fraction)),
    orientation: normalizeQuaternion(blend),
  };
}
