/** The description of a generated machine, from which its MJCF and its URDF are written. */
import type { SolidType } from "./arbitraries.js";
import {
  AXES,
  add,
  buildRotation,
  conjugate,
  multiplyQuaternions,
  type Quaternion,
  rotateVector,
  scale,
  subtract,
  type Vector,
} from "./oracle/vector.js";

export interface Frame {
  position: Vector;
  orientation: Quaternion;
}

export interface Solid extends Frame {
  type: SolidType;
  /** Of its bounding box. A round solid has its radius in x, and its axis along z. */
  halfSize: Vector;
  isVisual?: boolean;
}

export interface PartJoint {
  name: string;
  type: "hinge" | "slide";
  axis: Vector;
  /** The range is from `-limit` to `limit`. */
  limit: number;
  drive:
    | { kind: "servo" }
    | { kind: "mimic"; leader: PartJoint; multiplier: number }
    | { kind: "passive"; stiffness: number; damping: number; armature: number };
}

/** A body. Its frame is in its parent's, or in the world's if it has none. */
export interface Part extends Frame {
  name: string;
  parent?: Part | undefined;
  joint?: PartJoint | undefined;
  solids: Solid[];
  isMocap?: boolean;
  isLoose?: boolean;
  /** For a link: how far it reaches along its x axis. */
  lengthM?: number;
}

export const ORIGIN: Frame = { position: [0, 0, 0], orientation: [1, 0, 0, 0] };
const RING_SIZE = 10;
/** A mesh is this double pyramid on a tilted ring, scaled by `halfSize`. Its centroid is not its origin. */
export const MESH_VERTICES: Vector[] = [
  [0, 0, 1],
  [0.2, 0.1, -1],
  ...Array.from({ length: RING_SIZE }, (_, index) => {
    const [x, y] = rotateVector(buildRotation(AXES[2], (2 * Math.PI * index) / RING_SIZE), AXES[0]);
    return [x, y, 0.3 + 0.4 * x] as Vector;
  }),
];
export const MESH_FACES = Array.from({ length: RING_SIZE }, (_, index) => {
  const [current, next] = [2 + index, 2 + ((index + 1) % RING_SIZE)];
  return [
    [0, current, next],
    [1, next, current],
  ];
}).flat();

/** Rotates about the fixed x, y and z axes in turn. */
export function convertRpy(rpy: Vector = [0, 0, 0]): Quaternion {
  return AXES.map((axis, index) => buildRotation(axis, rpy[index] as number)).reduceRight(multiplyQuaternions);
}

export function composeFrames(outer: Frame, inner: Frame): Frame {
  return {
    position: add(outer.position, rotateVector(outer.orientation, inner.position)),
    orientation: multiplyQuaternions(outer.orientation, inner.orientation),
  };
}

/** Expresses `frame` in `reference`. */
export function toLocalFrame(reference: Frame, frame: Frame): Frame {
  const inverse = conjugate(reference.orientation);
  return {
    position: rotateVector(inverse, subtract(frame.position, reference.position)),
    orientation: multiplyQuaternions(inverse, frame.orientation),
  };
}

/** `getPosition` gives each servo's position, and is 0 at home. */
export function computeWorldFrame(part: Part | undefined, getPosition = (_servo: PartJoint) => 0): Frame {
  if (!part) return ORIGIN;
  const frame = composeFrames(computeWorldFrame(part.parent, getPosition), part);
  if (!part.joint) return frame;

  const computePosition = (joint: PartJoint): number => {
    if (joint.drive.kind === "mimic") return joint.drive.multiplier * computePosition(joint.drive.leader);
    return joint.drive.kind === "servo" ? getPosition(joint) : 0;
  };
  const { type, axis } = part.joint;
  const position = computePosition(part.joint);
  const motion =
    type === "hinge" ? { orientation: buildRotation(axis, position) } : { position: scale(axis, position) };
  return composeFrames(frame, { ...ORIGIN, ...motion });
}

/** Gives a round solid equal radii, and a URDF the nearest type that it has. */
export function buildSolid(type: SolidType, [x, y, z]: Vector, frame: Frame, isUrdf?: boolean): Solid {
  const urdfType = type === "capsule" ? "cylinder" : type === "ellipsoid" ? "mesh" : type;
  const isRound = type === "capsule" || type === "cylinder";
  const halfSize: Vector = type === "sphere" ? [y, y, y] : isRound ? [x, x, Math.max(z, 1.5 * x)] : [x, y, z];
  return { ...frame, type: isUrdf ? urdfType : type, halfSize };
}
