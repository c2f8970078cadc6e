import { AXIS_SIZE, type CollisionModel, type CollisionScene, type Coordinate } from "./collision-scene.js";
import type { PosedBody } from "./posed-bodies.js";
import type { PosedSolid } from "./posed-solid.js";

/** An upper bound on the total displacement that any `DisplacementBound` of a scene has gained, for scheduling them. */
export class Odometer {
  totalM = 0;
  /** By coordinate: the largest weight that any bound has had. */
  readonly maxWeights: Float64Array;

  constructor(readonly scene: CollisionScene) {
    this.maxWeights = new Float64Array(scene.positions.length);
  }

  /** Must be called once after every step. */
  update(): void {
    const { positions, previousPositions } = this.scene;
    const { maxWeights } = this;

    let stepM = 0;
    for (let index = 0; index < maxWeights.length; index++) {
      const change = (positions[index] as number) - (previousPositions[index] as number);
      stepM += (maxWeights[index] as number) * Math.abs(change);
    }
    this.totalM += stepM;
  }
}

/** A coordinate that moves one body of a pair and not the other. */
interface Lever extends Coordinate {
  index: number;
  /** The bounding sphere of the body that it moves. */
  sphere: PosedSolid;
}

const leverCache = new WeakMap<readonly PosedBody[], Map<number, Lever[]>>();

/** Cached, since each motion needs the levers of every pair for every limit. */
function getLevers(model: CollisionModel, posedBodies: readonly PosedBody[], body: number, other: number): Lever[] {
  const { bodies, coordinates } = model;
  const listLevers = (moved: number, reference: number) =>
    (bodies[moved]?.coordinates ?? [])
      .filter((index) => !bodies[reference]?.coordinates.includes(index))
      .map((index): Lever => {
        const { kind, joint, isServo } = coordinates[index] as Coordinate;
        return { kind, joint, isServo, index, sphere: (posedBodies[moved] as PosedBody).boundingSphere };
      });

  return leverCache
    .getOrInsertComputed(posedBodies, () => new Map())
    .getOrInsertComputed(body * (bodies.length + 1) + other, () => [
      ...listLevers(body, other),
      ...listLevers(other, body),
    ]);
}

/**
 * Bounds how far any point of one body has moved relative to another since a reference pose, by the sum of
 * weight × |position − origin| over the coordinates between them. If the coordinates are changed one at a time from the
 * base outwards, each turns the body at the radius that it has in the reference pose, so the bound holds at any
 * distance from that pose. It is convex in the positions, so a value at both ends of a step holds for the whole step.
 */
export class DisplacementBound {
  private readonly levers: Lever[];
  /** By lever: its coordinate's index, the metres of displacement for each unit of it, and its reference value. */
  private readonly indices: number[];
  private readonly weights: number[];
  private readonly origins: number[];

  /** `other` is -1 for a bound relative to the world. */
  constructor(
    private readonly odometer: Odometer,
    posedBodies: readonly PosedBody[],
    body: number,
    other: number,
  ) {
    this.levers = getLevers(odometer.scene.model, posedBodies, body, other);
    this.indices = this.levers.map(({ index }) => index);
    this.weights = this.levers.map(() => Number.NaN);
    this.origins = this.levers.map(() => Number.NaN);
  }

  /** Takes the scene's poses as the reference. `computeDisplacement` is valid only if those end the last step. */
  reset(): void {
    const { maxWeights, scene } = this.odometer;
    const { axes, positions } = scene;
    let sphere: PosedSolid | undefined;
    let x = 0;
    let y = 0;
    let z = 0;

    for (let position = 0; position < this.levers.length; position++) {
      const lever = this.levers[position] as Lever;
      if (lever.sphere !== sphere) {
        sphere = lever.sphere;
        const center = sphere.computeWorldCenter();
        x = center[0];
        y = center[1];
        z = center[2];
      }
      const offset = AXIS_SIZE * lever.joint;
      const dx = x - (axes[offset] as number);
      const dy = y - (axes[offset + 1] as number);
      const dz = z - (axes[offset + 2] as number);
      const squaredDistance = dx * dx + dy * dy + dz * dz;

      let weight = 1;
      if (lever.kind === "hinge") {
        const axial =
          dx * (axes[offset + 3] as number) + dy * (axes[offset + 4] as number) + dz * (axes[offset + 5] as number);
        weight = Math.sqrt(Math.max(0, squaredDistance - axial * axial)) + sphere.boundingRadius;
      } else if (lever.kind === "ball") {
        // A rotation's angle is at most π times the distance between its two quaternions.
        weight = Math.PI * (Math.sqrt(squaredDistance) + sphere.boundingRadius);
      }
      this.weights[position] = weight;
      this.origins[position] = positions[lever.index] as number;
      if (weight > (maxWeights[lever.index] as number)) maxWeights[lever.index] = weight;
    }
  }

  /** Returns the bound, in metres, at `positions`. NaN before the first `reset`. */
  computeDisplacement(positions: Float64Array): number {
    const { indices, weights, origins } = this;
    let displacementM = 0;
    for (let lever = 0; lever < indices.length; lever++) {
      const change = (positions[indices[lever] as number] as number) - (origins[lever] as number);
      displacementM += (weights[lever] as number) * Math.abs(change);
    }
    return displacementM;
  }

  /** Returns the bound's rate of change along the last step, in metres for the whole step. */
  computeStepLength(): number {
    const { positions, previousPositions } = this.odometer.scene;
    const { indices, weights } = this;
    let lengthM = 0;
    for (let lever = 0; lever < indices.length; lever++) {
      const index = indices[lever] as number;
      lengthM +=
        (weights[lever] as number) * Math.abs((positions[index] as number) - (previousPositions[index] as number));
    }
    return lengthM;
  }
}
