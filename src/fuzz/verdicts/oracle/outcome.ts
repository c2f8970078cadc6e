import type { Claim, Limits } from "./inputs.js";
import type { Scene } from "./scene.js";
import { computeDisplacement, type Trajectory } from "./trajectory.js";
import type { Joint } from "./tree.js";
import { computeNorm, computeRotationBetween, subtract } from "./vector.js";

const REST_DURATION_S = 0.15;
/** Mean speeds, in rad/s or m/s, at which a joint has plainly not come to rest. */
const MOVING_SPEEDS = { hinge: 0.02, slide: 0.02, translation: 0.02, ball: 0.5 };
const DEFAULT_TOLERANCES = { joint: 0.01, toolM: 0.005, toolRad: 0.03 };
/** Covers the rounding of targets to a millionth. */
const ROUNDING = 1e-5;

export interface Finding {
  kind:
    | "contact"
    | "zone"
    | "clearance"
    | "workspace"
    | "object_speed"
    | "margin"
    | "rest"
    | "arrival"
    | "orientation"
    | "execution"
    | "metamorphic";
  message: string;
}

export const formatAmount = (value: number, unit: string) => `${Number(value.toFixed(6))} ${unit}`;

/** Returns a finding if any joint or loose object still moves at the end, at `strictness` times the usual speed. */
export function checkRest({ tree }: Scene, trajectory: Trajectory, stepS: number, strictness = 1): Finding | undefined {
  const { stepCount } = trajectory;
  const restSteps = Math.min(stepCount, Math.ceil(REST_DURATION_S / stepS));
  const lastFrames = trajectory.frames.slice(stepCount - restSteps);

  for (const joint of tree.joints) {
    // Displacement, not path length, so that a contact's chatter is not motion.
    const displacements = lastFrames.map((frame) => computeDisplacement(joint, frame, trajectory.getFrame(stepCount)));
    const speed = Math.max(...displacements) / (restSteps * stepS);
    if (!(speed > MOVING_SPEEDS[joint.type] * strictness)) continue;

    const body = tree.bodies.find(({ chain }) => chain.at(-1)?.joint.index === joint.index);
    const unit = joint.type === "hinge" || joint.type === "ball" ? "rad/s" : "m/s";
    return { kind: "rest", message: `${body?.id} still moves at ${formatAmount(speed, unit)} at the end` };
  }
  return undefined;
}

/** Returns a finding if the last frame is not where the move asked. `servos` are in the order of the move's values. */
export function checkArrival(scene: Scene, servos: Joint[], limits: Limits, claim: Claim): Finding | undefined {
  const { move } = claim;
  const end = claim.frames.at(-1) as Float64Array;
  const checkError = (kind: Finding["kind"], subject: string, error: number, tolerance: number, unit: string) =>
    error > tolerance + ROUNDING
      ? { kind, message: `${subject} ends ${formatAmount(error, unit)} from its target; the tolerance is ${tolerance}` }
      : undefined;

  if ("values" in move) {
    return servos
      .map(({ id, address, type }, index) => {
        const { tolerance = DEFAULT_TOLERANCES.joint } = limits.targets[id] as { tolerance?: number };
        const error = Math.abs((end[address] as number) - (move.values[index] as number));
        return checkError("arrival", id, error, tolerance, type === "hinge" ? "rad" : "m");
      })
      .find(Boolean);
  }

  scene.setPositions(end);
  const { position, orientation } = scene.getToolPose() as NonNullable<ReturnType<Scene["getToolPose"]>>;
  const { tool_tolerance = DEFAULT_TOLERANCES.toolM, tool_orientation_tolerance = DEFAULT_TOLERANCES.toolRad } = limits;
  const { angleRad } = computeRotationBetween(orientation, move.orientation ?? orientation);
  return (
    checkError("arrival", "the tool", computeNorm(subtract(position, move.position)), tool_tolerance, "m") ??
    checkError("orientation", "the tool's orientation", angleRad, tool_orientation_tolerance, "rad")
  );
}
