import type { Quaternion } from "../events/scene.js";
import type { Vector } from "../events/values.js";
import { computeLength, computeRotationError, scaleVector, subtractVectors } from "../geometry/vector.js";
import { type Arm, computeForwardKinematics, computeJacobianColumns } from "./kinematics.js";
import type { Work } from "./work.js";

const CONVERGED_ERROR_M = 1e-5;
/** A pose that cannot be met exactly, as with fewer than six joints, is solved if it is within these errors. */
const TOLERANCE = { metres: 5e-4, radians: 0.02 };
/** One radian of orientation weighs as much as this many metres of position. */
const ORIENTATION_WEIGHT_M = 0.3;
const MAX_ITERATIONS = 60;
const MAX_RESTARTS = 48;
/** From other starting points, the nearest of this many solutions is taken. */
const MAX_CANDIDATES = 4;
const PRIMES = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];

export interface PoseTarget {
  position: Vector;
  orientation?: Quaternion | undefined;
}

/** The positions that each joint may take, by joint. A joint with none stays where it is. */
export type JointBounds = ([lo: number, hi: number] | undefined)[];

type IkSolution = { solved: boolean; positions: number[]; positionErrorM: number; orientationErrorRad: number };

/**
 * Joint positions that put the tool at `target`, near `start` if there are any. Deterministic:
 * when the search from `start` fails, it starts again from a fixed sequence of other poses.
 */
export function* solvePose(
  arm: Arm,
  bounds: JointBounds,
  start: readonly number[],
  target: PoseTarget,
): Work<IkSolution> {
  let closest = yield* solvePoseLocally(arm, bounds, start, target);
  if (closest.solved) return closest;

  const candidates: IkSolution[] = [];
  for (let restart = 1; restart <= MAX_RESTARTS && candidates.length < MAX_CANDIDATES; restart++) {
    const solution = yield* solvePoseLocally(arm, bounds, sampleHaltonPoint(bounds, start, restart), target);
    if (solution.solved)
      candidates.push({ ...solution, positions: unwrapHinges(arm, bounds, start, solution.positions) });
    else if (computeWeightedError(solution) < computeWeightedError(closest)) closest = solution;
  }

  const computeMaxTravel = ({ positions }: IkSolution) =>
    Math.max(...positions.map((to, joint) => Math.abs(to - (start[joint] as number))));
  return candidates.sort((a, b) => computeMaxTravel(a) - computeMaxTravel(b))[0] ?? closest;
}

/** Damped least squares from one starting pose. The damping falls with the error, and rises after a step that fails. */
export function* solvePoseLocally(
  arm: Arm,
  bounds: JointBounds,
  start: readonly number[],
  target: PoseTarget,
): Work<IkSolution> {
  let best = evaluatePositions(arm, [...start], target);
  let damping = 0.2;
  let iteration = 0;

  for (; iteration < MAX_ITERATIONS; iteration++) {
    if (!(best.errorNorm > CONVERGED_ERROR_M && damping < 1e3)) break;

    const positions = computeNextPositions(arm, bounds, best, damping * best.errorNorm * best.errorNorm + 1e-9);
    const next = evaluatePositions(arm, positions, target);
    const isBetter = next.errorNorm < best.errorNorm;
    const isStalled = isBetter && next.errorNorm > 0.998 * best.errorNorm;

    damping *= isBetter ? 0.5 : 8;
    if (isBetter) best = next;
    if (isStalled) break;
  }
  yield iteration + 1;

  const positionErrorM = computeLength(best.error.slice(0, 3) as Vector);
  const angularError = best.error.slice(3) as Vector;
  const orientationErrorRad = target.orientation ? computeLength(angularError) / ORIENTATION_WEIGHT_M : 0;
  const solved = positionErrorM <= TOLERANCE.metres && orientationErrorRad <= TOLERANCE.radians;
  return { solved, positions: best.positions, positionErrorM, orientationErrorRad };
}

type Iterate = ReturnType<typeof evaluatePositions>;

/** `error` has three numbers, or six if `target` has an orientation. */
function evaluatePositions(arm: Arm, positions: number[], target: PoseTarget) {
  const kinematics = computeForwardKinematics(arm, positions);
  const error: number[] = subtractVectors(target.position, kinematics.position);
  if (target.orientation)
    error.push(...scaleVector(computeRotationError(kinematics.orientation, target.orientation), ORIENTATION_WEIGHT_M));
  return { positions, kinematics, error, errorNorm: Math.sqrt(computeDotProduct(error, error)) };
}

/** One step of the search. A joint that is at a bound is left out, and the others compensate. */
function computeNextPositions(arm: Arm, bounds: JointBounds, current: Iterate, damping: number): number[] {
  const { positions, kinematics, error } = current;
  const freeJoints: { joint: number; column: number[]; range: [number, number] }[] = [];
  const columns = computeJacobianColumns(kinematics);

  for (const [index, { joint }] of arm.tool.chain.entries()) {
    const range = bounds[joint];
    const [velocity, angularVelocity] = columns[index] as [Vector, Vector];
    const column = error.length > 3 ? [...velocity, ...scaleVector(angularVelocity, ORIENTATION_WEIGHT_M)] : velocity;
    if (range && positions[joint] !== range[computeDotProduct(column, error) < 0 ? 0 : 1])
      freeJoints.push({ joint, column, range });
  }

  const normal = error.map((_, row) =>
    error.map((_, other) => {
      let sum = row === other ? damping : 0;
      for (const { column } of freeJoints) sum += (column[row] as number) * (column[other] as number);
      return sum;
    }),
  );
  const multipliers = solveSymmetricSystem(normal, error);

  const next = [...positions];
  for (const { joint, column, range } of freeJoints) {
    const position = (positions[joint] as number) + computeDotProduct(column, multipliers);
    next[joint] = Math.max(range[0], Math.min(range[1], position));
  }
  return next;
}

/** Gaussian elimination, which needs no pivoting on a positive definite matrix. It overwrites the matrix. */
function solveSymmetricSystem(matrix: number[][], right: readonly number[]): number[] {
  const values = [...right];

  for (let pivot = 0; pivot < values.length; pivot++) {
    const pivotRow = matrix[pivot] as number[];
    for (let row = 0; row < values.length; row++) {
      if (row === pivot) continue;

      const currentRow = matrix[row] as number[];
      const factor = (currentRow[pivot] as number) / (pivotRow[pivot] as number);
      for (let column = pivot; column < values.length; column++) {
        currentRow[column] = (currentRow[column] as number) - factor * (pivotRow[column] as number);
      }
      values[row] = (values[row] as number) - factor * (values[pivot] as number);
    }
  }
  return values.map((value, row) => value / ((matrix[row] as number[])[row] as number));
}

function computeDotProduct(a: readonly number[], b: readonly number[]): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] as number) * (b[index] as number);
  return sum;
}

function computeWeightedError({ positionErrorM, orientationErrorRad }: IkSolution): number {
  return positionErrorM + orientationErrorRad * ORIENTATION_WEIGHT_M;
}

/** Point `index` of a Halton sequence over the bounds, which covers them evenly with no randomness. */
function sampleHaltonPoint(bounds: JointBounds, start: readonly number[], index: number): number[] {
  return start.map((position, joint) => {
    const range = bounds[joint];
    if (!range) return position;

    const base = PRIMES[joint % PRIMES.length] as number;
    let fraction = 0;
    for (let rest = index * 53, weight = 1 / base; rest > 0; rest = Math.floor(rest / base), weight /= base) {
      fraction += (rest % base) * weight;
    }
    return range[0] + fraction * (range[1] - range[0]);
  });
}

/** Removes whole revolutions from each hinge, where its bounds allow, to bring it nearest to the start. */
function unwrapHinges({ joints }: Arm, bounds: JointBounds, start: readonly number[], positions: number[]): number[] {
  return positions.map((position, joint) => {
    const [lo, hi] = bounds[joint] ?? [position, position];
    const nearest = position - 2 * Math.PI * Math.round((position - (start[joint] as number)) / (2 * Math.PI));
    return joints[joint]?.kind === "hinge" && nearest >= lo && nearest <= hi ? nearest : position;
  });
}
