import type { Simulator } from "../device/device.js";
import type { Snapshot } from "../events/description.js";
import type { MotionPlan } from "../events/motion.js";
import type { Prediction, Progress } from "../protocol/motion-reports.js";
import type { MotionContext } from "../runner/motion-loop.js";
import { restoreSnapshot } from "../runner/snapshots.js";
import { TrajectoryRecorder } from "../runner/trajectory-recorder.js";

export interface ExecutedMotion {
  startHash: string;
  endHash: string;
  items: Progress[];
}

/**
 * One execution of a plan that serves as both dry run and real motion. Until a disturbance or a stop, both run
 * the same loop from the same state, so stepping once recomputes every value of both.
 */
export interface PrecomputedMotion extends ExecutedMotion {
  prediction: Prediction;
}

/** Undefined if the two would differ: for a violation, a fault, a recovery or an offset plan. */
export function precomputeMotion(
  twin: Simulator,
  snapshot: Snapshot,
  context: MotionContext,
): PrecomputedMotion | undefined {
  const { plan } = context;
  if (plan.kind !== "motion" || plan.recovery) return undefined;

  const motion = createUndisturbedRecorder(twin, snapshot, { ...context, plan });
  if (motion.loop.monitor.getCurrentViolation()) return undefined;
  motion.advance(Infinity);

  const { items } = motion;
  const rest = items.at(-1);
  if (motion.stop || rest?.kind !== "rest" || rest.watched === null) return undefined;

  const extremes: number[] = [];
  for (const item of items) if (item.kind === "slice") mergeExtremes(extremes, item.extremes);
  const end = rest.snapshot;
  const prediction = { readings: end.readings, extremes, end_step: end.step, end_hash: end.hash };
  return {
    startHash: snapshot.hash,
    endHash: end.hash,
    prediction: { ...prediction, ...motion.loop.summarize() },
    items,
  };
}

/** Executes a plan that `applyRecordedRules` has marked, whatever the current monitor finds. */
export function precomputeRecordedMotion(
  twin: Simulator,
  snapshot: Snapshot,
  context: MotionContext<MotionPlan>,
): ExecutedMotion {
  const motion = createUndisturbedRecorder(twin, snapshot, context);
  motion.advance(Infinity);
  return { startHash: snapshot.hash, endHash: motion.hash, items: motion.items };
}

function createUndisturbedRecorder(twin: Simulator, snapshot: Snapshot, context: MotionContext<MotionPlan>) {
  restoreSnapshot(twin, snapshot);
  return new TrajectoryRecorder(twin, { ...context, order_id: 0, disturbances: [] });
}

/** Widens `extremes` in place to include `others`. Both alternate minimum and maximum. */
export function mergeExtremes(extremes: number[], others: readonly number[]): void {
  for (let index = 0; index < others.length; index++) {
    const other = others[index] as number;
    extremes[index] = (index % 2 === 0 ? Math.min : Math.max)(extremes[index] ?? other, other);
  }
}
