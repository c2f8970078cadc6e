import type { Vector } from "./vector.js";

/** A convex solid in its body's frame: the hull of its vertices, swept by a disc or an ellipsoid and then by a sphere. */
export interface Solid {
  /** x, y and z of each vertex in turn. One makes a sphere, two a capsule or a cylinder, eight a box. */
  vertices: Float64Array;
  radius: number;
  /** For a cylinder: its radius, about the line through its two vertices. */
  disc: number;
  /** For an ellipsoid: its three semi-axes, from its one vertex. */
  semiAxes?: Vector[] | undefined;
  /** It only stands in for a shape, as a point or a bounding box. Its overlap with an allowed body means nothing. */
  isProxy?: boolean;
}

/** Everything behind a plane that does not move, in world axes. The normal has length 1 and points out of it. */
export interface HalfSpace {
  point: Vector;
  normal: Vector;
}

/** `body` is an index in the description's `scene.bodies`. */
export type CollisionShape = { body: number } & (Solid | HalfSpace);

/** One generalized position. A ball joint has four, its quaternion, and a free joint three slides and a ball's four. */
export interface Coordinate {
  kind: "hinge" | "slide" | "ball";
  /** Its joint's index in the scene's `axes`. */
  joint: number;
  /** True when a position servo drives it. A gripper's drive does not count. */
  isServo: boolean;
}

/** A body's position in the kinematic tree. */
export interface BodyKinematics {
  /** The coordinates that move it, from the base outwards. None for a fixed body. */
  coordinates: number[];
  /** The same for bodies that are rigidly joined, and 0 for all fixed bodies. */
  link: number;
  /** The links that a joint or an equality constraint connects to its own. */
  adjacentLinks: number[];
  /** The same for all bodies of one mechanism: a tree of joints, with the trees that are coupled to it. */
  mechanism: number;
  /** The fixed bodies that it hangs from, other than the world. */
  bases: number[];
  /** True if its shapes are separate obstacles that share one id because they have no names. */
  hasUnrelatedShapes?: boolean;
}

export type BodyPair = readonly [number, number];

/** What never changes in a scene. The simulators of one device share it. */
export interface CollisionModel {
  readonly shapes: readonly CollisionShape[];
  readonly coordinates: readonly Coordinate[];
  /** By body. */
  readonly bodies: readonly BodyKinematics[];
  /** The body that carries each tracked point. */
  readonly pointBodies: readonly number[];
  /** The pairs that the cell's `exclude` names. */
  readonly cellExclusions: readonly BodyPair[];
  /** The pairs that the model's own exclusions name. */
  readonly modelExclusions: readonly BodyPair[];
  readonly home: {
    /** The body poses that the model and the cell give, before anything has settled. */
    placedPoses: Float64Array;
    /** The body poses of the starting state, and the pairs for which the engine reports a contact there. */
    poses: Float64Array;
    contacts: readonly BodyPair[];
  };
}

/** Pairs of bodies, each with a number. Only the first `count` entries are valid. */
export interface ContactList {
  count: number;
  first: number[];
  second: number[];
  value: number[];
}

export const POSE_SIZE = 12;
export const AXIS_SIZE = 6;

/** The geometry of a simulator that has some. `step` and `restore` rewrite its arrays, and never replace them. */
export interface CollisionScene {
  readonly model: CollisionModel;
  /** The bodies whose role is `object`, in order. */
  readonly objects: readonly number[];
  /** Each coordinate's value now, and before the last step. */
  readonly positions: Float64Array;
  readonly previousPositions: Float64Array;
  /** For each body: its position, then its rotation matrix by rows. Valid after `updatePoses`. */
  readonly poses: Float64Array;
  /** For each joint: its anchor, then its axis. Valid after `updatePoses`. */
  readonly axes: Float64Array;
  /**
   * Sets `poses` and `axes` to those at `fraction` of the last step, with every joint moving at a constant speed.
   * After any `fraction` but 1, the default, it must be called with 1 before the simulator is used again.
   */
  updatePoses(fraction?: number): void;
  /** The bodies between which the engine has a contact now. The monitor does not rely on it to be complete. */
  readonly touching: ContactList;
  /** The normal force in newtons between bodies during the last step, summed for each pair. */
  readonly forces: ContactList;
  /** The body that the gripper grasps, or -1. */
  readonly graspedBody: number;
}

/** Returns the same number for (a, b) and (b, a). */
export function getPairKey(a: number, b: number): number {
  return Math.min(a, b) * 65_536 + Math.max(a, b);
}
