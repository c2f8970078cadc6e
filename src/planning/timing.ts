/** A machine is at rest when every joint has been slower than this for `REST_S`. */
export const REST_SPEED = 0.01;
const REST_S = 0.2;
/** How long a machine may take to come to rest, after its reference ends or a hold begins. */
export const SETTLE_S = 5;
const SLICE_S = 0.1;

/** Durations become whole steps once, so that rounding errors never add up. */
export function secondsToSteps(seconds: number, step_s: number): number {
  return Math.ceil(seconds / step_s - 1e-6) + 0;
}

/** The last step that is not after a simulated time. */
export function simTimeToStep(sim_time_s: number, step_s: number): number {
  return Math.min(Math.floor(sim_time_s / step_s + 1e-6), Number.MAX_SAFE_INTEGER);
}

export function computeStepTiming(step_s: number): { restSteps: number; settleSteps: number; sliceSteps: number } {
  return {
    restSteps: secondsToSteps(REST_S, step_s),
    settleSteps: secondsToSteps(SETTLE_S, step_s),
    sliceSteps: secondsToSteps(SLICE_S, step_s),
  };
}
