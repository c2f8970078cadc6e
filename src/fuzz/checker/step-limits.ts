import type { Simulator } from "../../device/device.js";
import { getJointLimits } from "../../events/target-limits.js";
import { findViolation, getLastStep } from "./bounds.js";
import { computeDistance, GeometryChecker } from "./geometry.js";
import type { MotionRecord } from "./reference-model.js";

const TOLERANCE = 1 + 1e-9;

export type ObservedSimulator = Pick<Simulator, "readings" | "scene">;

export class StepLimits {
  private readonly lastStep: number;
  private readonly accelerations: { id: string; joint: number; max: number }[];
  private readonly geometry: GeometryChecker | undefined;
  private readonly previous: { vel: Float64Array; points: Float64Array };

  /** `simulator` must be at the motion's start. */
  constructor(
    private readonly motion: MotionRecord,
    private readonly simulator: ObservedSimulator,
  ) {
    const { description, entry } = motion;
    const { envelope } = motion.setup;
    const { readings, scene } = simulator;

    this.lastStep = getLastStep(envelope, description);
    this.accelerations = description.joints.flatMap(({ id }, joint) => {
      const max = getJointLimits(envelope, id)?.acc_max;
      return max ? [{ id, joint, max }] : [];
    });
    this.previous = { vel: readings.vel.slice(), points: readings.points.slice() };

    // A recovery starts in violation, and corners cannot show whether that worsens.
    const isRecovery = entry.proposed.proposal.command === "recover";
    if (scene && description.scene && !isRecovery)
      this.geometry = new GeometryChecker(envelope, description.scene.bodies, scene);
  }

  /** Must be called once after every step. */
  findViolation(step: number): string | undefined {
    if (step > this.lastStep) return "the episode had ended";
    return (
      findViolation(this.motion.bounds, this.simulator.readings) ??
      this.findRateViolation() ??
      this.geometry?.findViolation()
    );
  }

  private findRateViolation() {
    const { step_s, points: names } = this.motion.description;
    const { tool_speed_max } = this.motion.setup.envelope;
    const { vel, points } = this.simulator.readings;
    const { previous } = this;

    for (const { id, joint, max } of this.accelerations) {
      const acceleration = Math.abs((vel[joint] as number) - (previous.vel[joint] as number)) / step_s;
      previous.vel[joint] = vel[joint] as number;
      if (acceleration > max * TOLERANCE) return `the acceleration of ${id} was ${acceleration}, above ${max}`;
    }
    if (tool_speed_max === undefined) return undefined;

    for (const [point, id] of names.entries()) {
      const speed = computeDistance(points, previous.points, 3 * point) / step_s;
      if (speed > tool_speed_max * TOLERANCE) return `the speed of ${id} was ${speed}, above ${tool_speed_max}`;
    }
    previous.points.set(points);
    return undefined;
  }
}
