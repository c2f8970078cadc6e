import type { Body } from "../../src/events/scene.js";
import {
  AXIS_SIZE,
  type CollisionModel,
  type CollisionScene,
  type CollisionShape,
  type ContactList,
  POSE_SIZE,
} from "../../src/geometry/collision-scene.js";

export function buildContactList(...pairs: [first: number, second: number, value?: number][]): ContactList {
  const getColumn = (index: number) => pairs.map((pair) => pair[index] ?? 0);
  return { count: pairs.length, first: getColumn(0), second: getColumn(1), value: getColumn(2) };
}

export function createSphere(body: number, radius: number) {
  return { body, vertices: new Float64Array(3), radius, disc: 0 };
}

/** Returns the poses of unrotated bodies at `positions`. */
export function buildPoses(...positions: ArrayLike<number>[]): Float64Array {
  return Float64Array.from(positions.flatMap((position) => [...Array.from(position), 1, 0, 0, 0, 1, 0, 0, 0, 1]));
}

/** A scene in which each body that is not fixed has three slides of its own, and no rotation. */
export class SlidingScene implements CollisionScene {
  readonly model: CollisionModel;
  readonly objects: number[];
  readonly positions: Float64Array;
  readonly previousPositions: Float64Array;
  readonly poses: Float64Array;
  readonly axes: Float64Array;
  touching = buildContactList();
  forces = buildContactList();
  graspedBody = -1;

  constructor(
    bodies: readonly Pick<Body, "role">[],
    shapes: CollisionShape[],
    start: number[][],
    overrides: Partial<CollisionModel> = {},
  ) {
    this.objects = bodies.flatMap(({ role }, body) => (role === "object" ? [body] : []));
    this.positions = Float64Array.from(start.flat());
    this.previousPositions = this.positions.slice();
    this.poses = buildPoses(...start);
    this.axes = new Float64Array(AXIS_SIZE * this.positions.length);
    this.model = {
      shapes,
      coordinates: Array.from(this.positions, (_, joint) => ({ kind: "slide", joint, isServo: true })),
      bodies: bodies.map(({ role }, body) => {
        const link = role === "fixed" ? 0 : body + 1;
        const coordinates = link === 0 ? [] : [3 * body, 3 * body + 1, 3 * body + 2];
        return { coordinates, link, adjacentLinks: [], mechanism: link, bases: [] };
      }),
      pointBodies: [],
      cellExclusions: [],
      modelExclusions: [],
      home: { placedPoses: buildPoses(...start), poses: buildPoses(...start), contacts: [] },
      ...overrides,
    };
  }

  /** Takes one step, in which each listed body goes to its position. */
  moveBodies(...targets: [body: number, position: ArrayLike<number>][]): void {
    this.previousPositions.set(this.positions);
    for (const [body, position] of targets) this.positions.set(position, 3 * body);
  }

  updatePoses(fraction = 1): void {
    for (const [index, end] of this.positions.entries()) {
      const start = this.previousPositions[index] as number;
      this.poses[POSE_SIZE * Math.floor(index / 3) + (index % 3)] =
        fraction === 1 ? end : start + fraction * (end - start);
    }
  }
}
