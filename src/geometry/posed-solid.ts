import type { HalfSpace, Solid } from "./collision-scene.js";
import { computeLength, computeNorm, dot, type Vector } from "./vector.js";

/** A solid whose pose, which may change, starts at `poseOffset` in `poses`. */
export class PosedSolid {
  /** The bounding sphere, in the body's frame. */
  readonly localCenter: Vector;
  readonly boundingRadius: number;
  private readonly axis: Vector;
  private readonly worldCenter = createScratchVector();

  constructor(
    readonly solid: Solid,
    private readonly poses: Float64Array,
    private readonly poseOffset: number,
  ) {
    const corners = listVertices(solid);
    const computeMidpoint = (axis: 0 | 1 | 2) => {
      const values = corners.map((corner) => corner[axis]);
      return (values.reduce((a, b) => Math.min(a, b)) + values.reduce((a, b) => Math.max(a, b))) / 2;
    };
    const [x, y, z] = [computeMidpoint(0), computeMidpoint(1), computeMidpoint(2)];
    this.localCenter = [x, y, z];

    const maxRadius = corners.reduce((max, [a, b, c]) => Math.max(max, computeNorm(a - x, b - y, c - z)), 0);
    this.boundingRadius = computeNorm(maxRadius, solid.disc, 0) + solid.radius + computeMaxSemiAxis(solid);

    const [a, b, c] = corners[0] as Vector;
    this.axis = solid.disc > 0 ? [(a - x) / maxRadius, (b - y) / maxRadius, (c - z) / maxRadius] : [0, 0, 0];
  }

  bindToSamePose(solid: Solid): PosedSolid {
    return new PosedSolid(solid, this.poses, this.poseOffset);
  }

  /** Writes the point of the solid's core, without its radius, that lies furthest along a direction. */
  computeSupportPoint(dx: number, dy: number, dz: number, out: Vector): void {
    const { poses, poseOffset } = this;
    const { vertices, disc, semiAxes } = this.solid;
    const x =
      (poses[poseOffset + 3] as number) * dx +
      (poses[poseOffset + 6] as number) * dy +
      (poses[poseOffset + 9] as number) * dz;
    const y =
      (poses[poseOffset + 4] as number) * dx +
      (poses[poseOffset + 7] as number) * dy +
      (poses[poseOffset + 10] as number) * dz;
    const z =
      (poses[poseOffset + 5] as number) * dx +
      (poses[poseOffset + 8] as number) * dy +
      (poses[poseOffset + 11] as number) * dz;

    let bestIndex = 0;
    let max = Number.NEGATIVE_INFINITY;
    for (let index = 0; index < vertices.length; index += 3) {
      const projection =
        (vertices[index] as number) * x + (vertices[index + 1] as number) * y + (vertices[index + 2] as number) * z;
      if (projection > max) {
        max = projection;
        bestIndex = index;
      }
    }

    const { axis } = this;
    const axial = x * axis[0] + y * axis[1] + z * axis[2];
    const rx = x - axial * axis[0];
    const ry = y - axial * axis[1];
    const rz = z - axial * axis[2];
    const rimScale = disc > 0 ? disc / (computeNorm(rx, ry, rz) + 1e-12 * Math.abs(axial)) : 0;
    out[0] = (vertices[bestIndex] as number) + rimScale * rx;
    out[1] = (vertices[bestIndex + 1] as number) + rimScale * ry;
    out[2] = (vertices[bestIndex + 2] as number) + rimScale * rz;
    if (semiAxes) addEllipsoidSupport(semiAxes, [x, y, z], out);
    this.transformToWorld(out[0], out[1], out[2], out);
  }

  /** Returns the distance from `point` to the furthest point of the solid. For an ellipsoid, an upper bound. */
  computeMaxDistance(point: Vector): number {
    const { poses, poseOffset, axis } = this;
    const { vertices, disc, radius } = this.solid;
    const computeLocalCoordinate = (column: number) => {
      let sum = 0;
      for (let row = 0; row < 3; row++) {
        sum +=
          ((point[row] as number) - (poses[poseOffset + row] as number)) *
          (poses[poseOffset + 3 + 3 * row + column] as number);
      }
      return sum;
    };
    const px = computeLocalCoordinate(0);
    const py = computeLocalCoordinate(1);
    const pz = computeLocalCoordinate(2);

    let max = 0;
    for (let index = 0; index < vertices.length; index += 3) {
      const x = (vertices[index] as number) - px;
      const y = (vertices[index + 1] as number) - py;
      const z = (vertices[index + 2] as number) - pz;
      const axial = x * axis[0] + y * axis[1] + z * axis[2];
      max = Math.max(
        max,
        computeNorm(axial, computeNorm(x - axial * axis[0], y - axial * axis[1], z - axial * axis[2]) + disc, 0),
      );
    }
    return max + radius + computeMaxSemiAxis(this.solid);
  }

  /** Returns the signed distance to a half-space, negative when the solid enters it. */
  computeHeightAbove({ point, normal }: HalfSpace): number {
    this.computeSupportPoint(-normal[0], -normal[1], -normal[2], lowestPoint);
    const computeHeight = (axis: 0 | 1 | 2) => (lowestPoint[axis] - point[axis]) * normal[axis];
    return computeHeight(0) + computeHeight(1) + computeHeight(2) - this.solid.radius;
  }

  /** Returns the bounding sphere's center in world axes, always in the same array. */
  computeWorldCenter(): Vector {
    this.transformToWorld(this.localCenter[0], this.localCenter[1], this.localCenter[2], this.worldCenter);
    return this.worldCenter;
  }

  private transformToWorld(x: number, y: number, z: number, out: Vector): void {
    const { poses, poseOffset } = this;
    out[0] = (poses[poseOffset] as number) + multiplyRow(poses, poseOffset + 3, x, y, z);
    out[1] = (poses[poseOffset + 1] as number) + multiplyRow(poses, poseOffset + 6, x, y, z);
    out[2] = (poses[poseOffset + 2] as number) + multiplyRow(poses, poseOffset + 9, x, y, z);
  }
}

function multiplyRow(poses: Float64Array, offset: number, x: number, y: number, z: number): number {
  return (poses[offset] as number) * x + (poses[offset + 1] as number) * y + (poses[offset + 2] as number) * z;
}

/** Fractional values make V8 store the array as doubles from the start. */
export function createScratchVector(): Vector {
  return [0.5, 0.5, 0.5];
}

const lowestPoint = createScratchVector();

function computeMaxSemiAxis({ semiAxes = [] }: Solid): number {
  return semiAxes.reduce((max, semiAxis) => Math.max(max, computeLength(semiAxis)), 0);
}

/** Adds to `out` the point furthest along `direction` of an ellipsoid about the origin. */
function addEllipsoidSupport(semiAxes: readonly Vector[], direction: Vector, out: Vector): void {
  const projections = semiAxes.map((semiAxis) => dot(semiAxis, direction)) as Vector;
  const length = computeLength(projections);

  for (const [index, semiAxis] of semiAxes.entries()) {
    for (const axis of [0, 1, 2] as const) out[axis] += (semiAxis[axis] * (projections[index] as number)) / length;
  }
}

function listVertices({ vertices }: Solid): Vector[] {
  return Array.from(
    { length: vertices.length / 3 },
    (_, index) => [...vertices.subarray(3 * index, 3 * index + 3)] as Vector,
  );
}
