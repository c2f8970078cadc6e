/** Each request's limits on work. None is a time, so that a replay decides the same. */
import type { Description } from "../events/description.js";
import { secondsToSteps } from "../planning/timing.js";

/** The simulated time of a request's dry runs: that of its move, then those of the trials for a suggestion. */
export const MAX_SIMULATED_S = 600;
/** Iterations of inverse kinematics. A line takes about 200 for each metre, and an unreachable pose up to 3,000. */
export const MAX_ITERATIONS = 100_000;
/** The JSON of a request's planned steps. The thread that serves stops copies, hashes and records it. */
export const MAX_PLAN_BYTES = 512 * 1024;

export interface SpentWork {
  iterations: number;
  steps: number;
}

export const NO_WORK: SpentWork = { iterations: 0, steps: 0 };

export function computeMaxSteps({ step_s }: Description): number {
  return secondsToSteps(MAX_SIMULATED_S, step_s);
}
