import type { Aim } from "./arbitraries.js";
import { pickItem } from "./layout.js";
import type { Constraint } from "./oracle/constraints.js";
import type { Move } from "./oracle/inputs.js";
import { CLEAR_DISTANCE_M, type Oracle } from "./oracle/oracle.js";
import { Trajectory } from "./oracle/trajectory.js";

/** The fractions of a joint's range by which the search for a limit steps, in turn. */
const SEARCH_STEPS = [0.3, 0.2, 0.1, 0.05];
const RANDOM_STEP = 0.25;
/** A move is aimed this much further than the nearest pose that was found. */
const OVERSHOOT = 1.3;
const PATH_SAMPLES = 2048;
/** The gap at which each kind of move stops. `touch` then goes on by up to `TOUCH_FRACTION` of its path. */
const STOP_GAPS_M = { short: [CLEAR_DISTANCE_M + 0.001, 0.02], graze: [1e-5, 0.0015], touch: [0, 0] } as const;
const TOUCH_FRACTION = 0.01;
/** The share of `through` moves that are aimed at a loose object, if the machine may touch one. */
const PUSH_SHARE = 0.7;

export interface AimContext {
  oracle: Oracle;
  /** The targets that each of the oracle's servos may be given. */
  ranges: (readonly [number, number])[];
  commands: readonly string[];
}

/** Returns a move from `start` that stops short of one of the limits, grazes it or passes through it. */
export function aimMove(context: AimContext, start: Float64Array, aim: Aim): Move {
  const { oracle, ranges, commands } = context;
  const { scene, servos } = oracle;
  const constraints = oracle.constraints.filter(({ shape }) => shape.body.role === "link");

  const startValues = servos.map(({ address }) => start[address] as number);
  const offsetValues = (values: number[], getOffset: (servo: number, span: number) => number) =>
    ranges.map(([lo, hi], servo) => Math.max(lo, Math.min(hi, (values[servo] as number) + getOffset(servo, hi - lo))));
  let values = offsetValues(startValues, (servo, span) => RANDOM_STEP * span * pickItem(aim.direction, servo));

  if (aim.kind !== "free" && constraints.length > 0) {
    const pushes = constraints.filter(({ code, other }) => code === "allowed" && other?.body.role === "object");
    const isPush = aim.kind === "through" && pushes.length > 0 && aim.gapRatio < PUSH_SHARE;
    const limits = Map.groupBy(isPush ? pushes : constraints, ({ code, part }) => `${code} ${part}`);
    const target = pickItem(pickItem([...limits.values()], aim.limit), aim.pair);
    const measure = (candidate: number[]) => {
      scene.setPositions(buildPositions(oracle, start, candidate));
      return target.measure(target.minimumM);
    };

    let distanceM = measure(values);
    for (const fraction of SEARCH_STEPS) {
      for (const { joint } of target.levers.filter((lever) => lever.joint.isServo)) {
        for (const sign of distanceM > target.minimumM ? [1, -1] : []) {
          const candidate = offsetValues(values, (servo, span) =>
            servos[servo] === joint ? sign * fraction * span : 0,
          );
          const candidateM = measure(candidate);
          if (!(candidateM < distanceM)) continue;
          [values, distanceM] = [candidate, candidateM];
          break;
        }
      }
    }

    const getTravel = (servo: number) => (values[servo] as number) - (startValues[servo] as number);
    values = offsetValues(startValues, (servo) => OVERSHOOT * getTravel(servo));
    const fraction = findStopFraction(oracle, constraints, [start, buildPositions(oracle, start, values)], aim);
    values = offsetValues(startValues, (servo) => fraction * getTravel(servo));
  }

  scene.setPositions(buildPositions(oracle, start, values));
  const pose = scene.getToolPose();
  const isPose = commands.includes("move_to_pose") && (aim.pose || !commands.includes("set_position_target"));
  if (!pose || !isPose) return { values };
  const orientation = aim.pose?.hasOrientation && pose.orientation;
  return { position: pose.position, orientation, path: aim.pose?.isLine ? "line" : "joint" };
}

/** Returns the fraction of the path between the two `frames` at which the move is to end. */
function findStopFraction(oracle: Oracle, constraints: Constraint[], frames: Float64Array[], aim: Aim): number {
  const { kind, gapRatio } = aim;
  if (kind === "free" || kind === "through") return 1;
  const [minGapM, maxGapM] = STOP_GAPS_M[kind];
  const gapM = minGapM + gapRatio * (maxGapM - minGapM);

  // A pair that starts nearer than the gap stops the move once it has closed half of what is left.
  oracle.scene.setPositions(frames[0] as Float64Array);
  const queries = constraints.flatMap((constraint) => {
    const startGapM = constraint.measure(constraint.minimumM + gapM) - constraint.minimumM;
    const thresholdM = constraint.minimumM + (startGapM < 1.2 * gapM ? startGapM / 2 : gapM);
    return startGapM > 0 ? { constraint, thresholdM } : [];
  });
  const fraction = new Trajectory(oracle.scene, frames, PATH_SAMPLES).findCrossing(queries)?.step ?? 1;
  return fraction + (kind === "touch" ? gapRatio * TOUCH_FRACTION : -1 / PATH_SAMPLES);
}

/** Returns `start` with each servo at its value, and each coupled joint following. */
function buildPositions({ scene, servos }: Oracle, start: Float64Array, values: number[]): Float64Array {
  const positions = start.slice();
  for (const [servo, { address }] of servos.entries()) positions[address] = values[servo] as number;

  for (const { follower, leader, coefficients } of scene.tree.couplings) {
    const evaluate = (frame: Float64Array) =>
      coefficients.reduceRight((sum, coefficient) => sum * (frame[leader.address] as number) + coefficient);
    if (follower.isServo) continue;
    positions[follower.address] = (start[follower.address] as number) + evaluate(positions) - evaluate(start);
  }
  return positions;
}
