import type { Disturbance, Load } from "../events/motion.js";

function getEndStep({ from_step, duration_steps }: Disturbance): number {
  return from_step === null || duration_steps === null ? Number.POSITIVE_INFINITY : from_step + duration_steps;
}

function hasBegun({ from_step }: Disturbance, step: number): boolean {
  return from_step !== null && from_step <= step;
}

/** The loads that act while the machine goes from `step` to the next. */
export function getActiveLoads(disturbances: readonly Disturbance[], step: number): Load[] {
  return disturbances.filter((each) => hasBegun(each, step) && step < getEndStep(each)).map(({ load }) => load);
}

/** The next step after `step` at which the loads change. */
export function findNextLoadChangeStep(disturbances: readonly Disturbance[], step: number): number {
  const changes = disturbances.flatMap((each) => [each.from_step ?? 0, getEndStep(each)]);
  return Math.min(...changes.filter((change) => change > step));
}

export function filterUnfinishedDisturbances(disturbances: readonly Disturbance[], step: number): Disturbance[] {
  return disturbances.filter((each) => step < getEndStep(each));
}

/** Ends every disturbance at `step`, keeping what each did before it. */
export function truncateDisturbances(disturbances: readonly Disturbance[], step: number): Disturbance[] {
  return disturbances
    .filter((each) => hasBegun(each, step))
    .map((each) => ({ ...each, duration_steps: Math.min(getEndStep(each), step) - (each.from_step as number) }));
}
