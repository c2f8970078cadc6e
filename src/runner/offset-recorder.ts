import type { Simulator } from "../device/device.js";
import { isWithin } from "../envelope/interval.js";
import { sha256 } from "../events/digest.js";
import type { Disturbance, OffsetPlan, Stop } from "../events/motion.js";
import { createOrderStop } from "../events/stops.js";
import { getToolLimits } from "../events/target-limits.js";
import type { Progress } from "../protocol/motion-reports.js";
import type { MotionContext } from "./motion-loop.js";
import { describeFault, requireTools, SimulatorFaultError, takeReadings, takeSnapshot } from "./snapshots.js";
import type { OrderContext } from "./trajectory-recorder.js";

/** Sets a plan's offsets and reads them back. Throws if any tool then reads outside its range. */
function setOffsets(simulator: Simulator, { plan, envelope, description }: MotionContext<OffsetPlan>) {
  // Adding 0 turns -0 into 0, as the log's JSON does, so that a replay has the same bytes.
  for (const { tool, value } of plan.offsets) requireTools(simulator).setOffset(tool, value + 0);
  const readings = takeReadings(simulator);

  for (const [tool, target] of (description.tools ?? []).entries()) {
    const { offset_min: min = 0, offset_max: max = 0 } = getToolLimits(envelope, target) ?? {};
    const value = readings.offsets?.[tool] ?? Number.NaN;
    if (isWithin(value, min, max)) continue;
    throw new SimulatorFaultError(
      `the offset of ${target} reads ${value} um, outside its range of ${min} to ${max} um`,
    );
  }
  return readings;
}

// biome-ignore lint/correctness/useYield: An offset change takes no steps, so there is nothing to interrupt.
export function* predictOffsets(twin: Simulator, context: MotionContext<OffsetPlan>, step: number) {
  const readings = setOffsets(twin, context);
  const watched = readings.offsets?.[context.plan.watch.joint] as number;
  const noMotion = { extremes: [], violating_bodies: [], arrivals: [] };
  return { end_step: step, end_hash: sha256(twin.save()), readings, ...noMotion, settled: true, watched };
}

/** The `TrajectoryRecorder` interface for an offset change, which is atomic and happens at the first `advance`. */
export class OffsetRecorder {
  readonly items: Progress[] = [];
  readonly step: number;
  stop: Stop | undefined;
  ended = false;
  private readonly startState: Uint8Array;

  constructor(
    private readonly simulator: Simulator,
    private readonly order: OrderContext<OffsetPlan>,
  ) {
    this.step = order.plan.start_step;
    this.startState = simulator.save();
  }

  get hash(): string {
    return sha256(this.startState);
  }

  advance(_untilStep: number): void {
    if (this.ended) return;

    try {
      if (!this.stop) setOffsets(this.simulator, this.order);
      this.recordRest();
    } catch (error) {
      this.fail(describeFault(error));
    }
  }

  hold(stop: Stop): void {
    if (this.stop || this.ended) return;

    this.stop = stop;
    this.items.push({ kind: "hold", step: this.step, stop });
  }

  /** Nothing moves, so no load applies. */
  disturb(_disturbance: Disturbance): void {}

  /** Reverts the offsets and holds. */
  fail(message: string): void {
    this.simulator.restore(this.startState);
    this.hold(createOrderStop(this.order.order_id, "runner", "fault", message));
    this.recordRest();
  }

  /** An interrupted change has no recorded steps, so it never happened. */
  fastForward(_untilStep: number, holdAt: { step: number; stop: Stop } | undefined): void {
    this.stop = holdAt?.stop;
  }

  private recordRest(): void {
    const snapshot = takeSnapshot(this.simulator, this.step);
    const watched = this.stop ? null : (snapshot.readings.offsets?.[this.order.plan.watch.joint] ?? null);
    this.items.push({ kind: "rest", snapshot, settled: true, watched });
    this.ended = true;
  }
}
