export type Vector = [number, number, number];
/** w, x, y and z. */
export type Quaternion = [number, number, number, number];

export const AXES: [Vector, Vector, Vector] = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];

export const add = (a: Vector, b: Vector): Vector => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
export const subtract = (a: Vector, b: Vector): Vector => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const scale = (a: Vector, factor: number): Vector => [a[0] * factor, a[1] * factor, a[2] * factor];
export const dot = (a: Vector, b: Vector) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const computeNorm = (a: Vector) => Math.sqrt(dot(a, a));
/** The zero vector stays zero. */
export const normalize = (a: Vector) => scale(a, 1 / (computeNorm(a) || 1));

export function cross(a: Vector, b: Vector): Vector {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

export function readVector(values: ArrayLike<number>, offset: number): Vector {
  return [values[offset] as number, values[offset + 1] as number, values[offset + 2] as number];
}

export function readQuaternion(values: ArrayLike<number>, offset: number): Quaternion {
  return [values[offset] as number, ...readVector(values, offset + 1)];
}

export function multiplyQuaternions([aw, ...a]: Quaternion, [bw, ...b]: Quaternion): Quaternion {
  return [aw * bw - dot(a, b), ...add(add(scale(b, aw), scale(a, bw)), cross(a, b))];
}

export const conjugate = ([w, x, y, z]: Quaternion): Quaternion => [w, -x, -y, -z];

export function rotateVector(rotation: Quaternion, vector: Vector): Vector {
  return readVector(multiplyQuaternions(multiplyQuaternions(rotation, [0, ...vector]), conjugate(rotation)), 1);
}

export function buildRotation(axis: Vector, angleRad: number): Quaternion {
  return [Math.cos(angleRad / 2), ...scale(axis, Math.sin(angleRad / 2))];
}

/** Returns the shortest rotation from `from` to `to`, about an axis in the frame of `from`. */
export function computeRotationBetween(from: Quaternion, to: Quaternion): { axis: Vector; angleRad: number } {
  const [w, ...vector] = multiplyQuaternions(conjugate(from), to);
  return { axis: scale(normalize(vector), w < 0 ? -1 : 1), angleRad: 2 * Math.atan2(computeNorm(vector), Math.abs(w)) };
}
