import { createHash } from "node:crypto";
import type { Simulator } from "../device/device.js";
import type { Description } from "../events/description.js";
import { toCanonicalJson } from "../events/digest.js";
import { computeRemainingFraction } from "../planning/reference.js";
import { computeStepTiming, secondsToSteps } from "../planning/timing.js";
import { requireTools, takeReadings } from "../runner/snapshots.js";

/** In radians or metres, or less for a joint with a short range. */
const AMPLITUDE = 0.1;
const STROKE_S = 2;
const STEPS_BETWEEN_OFFSETS = 7;

/** Inputs that depend only on the step: each servo oscillates and each offset changes. */
export class InputSequence {
  /** Half of the oscillation's period. */
  readonly strokeSteps: number;
  readonly servos: { joint: number; from: number; to: number }[];

  /** `start` must be at the starting state. */
  constructor(
    private readonly description: Description,
    start: Simulator,
  ) {
    this.strokeSteps = Math.max(STEPS_BETWEEN_OFFSETS, secondsToSteps(STROKE_S, description.step_s));
    this.servos = description.joints.flatMap(({ drive, range }, joint) => {
      const from = start.setpoints[joint] as number;
      const [lo, hi] = range ?? [from - 1, from + 1];
      const amplitude = Math.min(AMPLITUDE, (hi - lo) / 4);
      return drive === "servo" ? [{ joint, from, to: from + (from > (lo + hi) / 2 ? -amplitude : amplitude) }] : [];
    });
  }

  /** Steps `simulator` from step `from` to `to`. Returns a hash of its state at each slice and at the end. */
  applySteps(simulator: Simulator, from: number, to: number): string {
    const { sliceSteps } = computeStepTiming(this.description.step_s);
    const hash = createHash("sha256");

    for (let step = from + 1; step <= to; step++) {
      this.writeInputs(simulator, step);
      simulator.step();
      if (step % sliceSteps === 0) hash.update(serializeSimulator(simulator));
    }
    return hash.update(serializeSimulator(simulator)).digest("hex");
  }

  private writeInputs(simulator: Simulator, step: number): void {
    const remaining = computeRemainingFraction(1 - Math.abs(1 - ((step / this.strokeSteps) % 2)));
    for (const { joint, from, to } of this.servos) simulator.setpoints[joint] = to - (to - from) * remaining;

    if (step % STEPS_BETWEEN_OFFSETS > 0) return;
    for (const tool of this.description.tools?.keys() ?? []) requireTools(simulator).setOffset(tool, step % 5);
  }
}

/** The saved state, setpoints and readings, as canonical JSON. */
export function serializeSimulator(simulator: Simulator): string {
  const state = Buffer.from(simulator.save()).toString("base64");
  return toCanonicalJson({ state, setpoints: [...simulator.setpoints], readings: takeReadings(simulator) });
}
