import type { Simulator } from "../device/device.js";
import { Monitor } from "../envelope/monitor.js";
import { sha256 } from "../events/digest.js";
import type { MotionPlan } from "../events/motion.js";
import type { Prediction } from "../protocol/motion-reports.js";
import { BURST_STEPS, type MotionContext, MotionLoop } from "./motion-loop.js";
import { copyFiniteValues, rejectNaN, takeReadings } from "./snapshots.js";

/** Runs `context.plan` on `twin` until rest, even past a violation. Yields every `BURST_STEPS` steps. */
export function* predictTrajectory(twin: Simulator, context: MotionContext<MotionPlan>): Generator<void, Prediction> {
  const { description, envelope, plan } = context;
  const loop = new MotionLoop(twin, context);
  const startMonitor = plan.recovery ? new Monitor(envelope, description, twin) : loop.monitor;
  const start_outside = startMonitor.getCurrentViolation();
  rejectNaN(start_outside?.value);
  if (start_outside && !plan.recovery) return { start_outside };
  if (!start_outside && plan.recovery) return { start_inside: true };

  while (!loop.ended) {
    loop.advance(loop.step + BURST_STEPS);
    rejectNaN(loop.violation?.value);
    yield;
  }

  const [readings, extremes] = [takeReadings(twin), copyFiniteValues(loop.monitor.takeExtremes())];
  const end = { end_step: loop.step, end_hash: sha256(twin.save()) };
  return { readings, extremes, ...end, ...loop.summarize(), violation: loop.violation };
}
