import type { Simulator } from "../device/device.js";
import type { Snapshot } from "../events/description.js";
import { runToCompletion } from "../planning/work.js";
import type { Prediction } from "../protocol/motion-reports.js";
import type { MotionContext } from "./motion-loop.js";
import { getExecutor } from "./plan-executors.js";
import { describeFault, restoreSnapshot } from "./snapshots.js";

/** Runs a plan on `twin` from `snapshot`, with no disturbances. It yields so that the caller can handle a stop. */
export function* executeDryRun(
  twin: Simulator,
  snapshot: Snapshot,
  context: MotionContext,
): Generator<void, Prediction> {
  try {
    restoreSnapshot(twin, snapshot);
    return yield* getExecutor(context.plan).predict(twin, context, snapshot.step);
  } catch (error) {
    return { fault: describeFault(error) };
  }
}

/** `executeDryRun` without yielding. */
export function predictMotion(twin: Simulator, snapshot: Snapshot, context: MotionContext): Prediction {
  return runToCompletion(executeDryRun(twin, snapshot, context));
}
