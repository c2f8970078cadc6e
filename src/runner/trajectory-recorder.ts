import type { Simulator } from "../device/device.js";
import { getLimitLabel } from "../envelope/limits/index.js";
import { sha256 } from "../events/digest.js";
import type { Disturbance, MotionPlan, Plan, Stop } from "../events/motion.js";
import type { Refusal } from "../events/refusal.js";
import { createOrderStop } from "../events/stops.js";
import { sanitizeText } from "../events/values.js";
import { truncateDisturbances } from "../planning/disturbances.js";
import { computeStepTiming } from "../planning/timing.js";
import type { Progress } from "../protocol/motion-reports.js";
import { type MotionContext, MotionLoop } from "./motion-loop.js";
import { copyFiniteValues, describeFault, takeReadings, takeSnapshot } from "./snapshots.js";

const MAX_MESSAGE_LENGTH = 500;

export interface OrderContext<Executed extends Plan = Plan> extends MotionContext<Executed> {
  order_id: number;
  /** Those with a `from_step` began in an earlier motion, or in this one before an interruption. */
  disturbances: readonly Disturbance[];
}

/**
 * Records a `MotionLoop` as progress items, and holds at a violation. On a simulator fault it rewinds to the
 * last valid slice and holds there. It throws only if the simulator cannot restore.
 */
export class TrajectoryRecorder {
  /** The caller takes items from the front. */
  readonly items: Progress[] = [];
  /** The stop that this motion is holding for. */
  stop: Stop | undefined;
  ended = false;
  /** For a plan of rules 1, whose monitor cannot be run: the hold that it began, which a replay sets in advance. */
  recordedHold: { step: number; stop: Stop } | undefined;
  /** Callers must not mutate it. */
  readonly loop: MotionLoop;
  private readonly sliceSteps: number;
  private lastSlice: { step: number; bytes: Uint8Array };

  constructor(
    private readonly simulator: Simulator,
    private readonly order: OrderContext<MotionPlan>,
  ) {
    this.loop = new MotionLoop(simulator, order);
    this.sliceSteps = computeStepTiming(order.description.step_s).sliceSteps;
    this.lastSlice = { step: order.plan.start_step, bytes: simulator.save() };
    this.loop.setDisturbances(order.disturbances.filter(({ from_step }) => from_step !== null));
  }

  get step(): number {
    return this.loop.step;
  }

  /** The hash of the state at the last slice. */
  get hash(): string {
    return sha256(this.lastSlice.bytes);
  }

  advance(untilStep: number): void {
    const { loop } = this;

    while (!this.ended && loop.step < untilStep) {
      this.catchFault(() => {
        const sliceEnd = this.lastSlice.step + this.sliceSteps;
        loop.advance(Math.min(untilStep, sliceEnd));

        const monitorStop = this.stop ? undefined : this.findMonitorStop();
        if (monitorStop) this.beginHold(monitorStop);
        else if (loop.ended) this.recordRest();
        else if (loop.step === sliceEnd) this.recordSlice();
      });
    }
  }

  hold(stop: Stop): void {
    if (!this.stop && !this.ended) this.catchFault(() => this.beginHold(stop));
  }

  /** Schedules `disturbance` relative to the current step. */
  disturb(disturbance: Disturbance): void {
    if (this.ended || this.stop || this.loop.disturbances.some(({ id }) => id === disturbance.id)) return;

    this.catchFault(() => {
      this.recordSlice();
      const from_step = this.step + disturbance.delay_steps;
      this.loop.setDisturbances([...this.loop.disturbances, { ...disturbance, from_step }]);
      this.items.push({ kind: "disturbance", id: disturbance.id, from_step });
    });
  }

  /** Handles a simulator exception, warning or NaN at the current step. A replay calls it for a recorded fault. */
  fail(message: string): void {
    this.loop.rewind(this.lastSlice.step, this.lastSlice.bytes);
    this.loop.setDisturbances(truncateDisturbances(this.loop.disturbances, this.step));

    if (this.stop) this.recordRest(message);
    else this.catchFault(() => this.beginHold(createOrderStop(this.order.order_id, "runner", "fault", message)));
  }

  /** Re-executes recorded steps up to `untilStep`, with no items and no reaction to violations. */
  fastForward(untilStep: number, holdAt: { step: number; stop: Stop } | undefined): void {
    const { loop } = this;
    const advanceTo = (step: number) => {
      while (loop.step < step && !loop.ended) loop.advance(step);
      loop.monitor.takeExtremes();
      this.lastSlice = { step: loop.step, bytes: this.simulator.save() };
    };

    if (holdAt && !loop.holding && holdAt.step <= untilStep) {
      advanceTo(holdAt.step);
      if (loop.step !== holdAt.step) return;

      this.stop = holdAt.stop;
      loop.hold();
      // The slice that ends at a hold has the state from before the hold changed the setpoints.
      if (loop.step === untilStep) return;
    }
    advanceTo(untilStep);
  }

  private catchFault(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.fail(describeFault(error));
    }
  }

  /** Ends the current slice unless it is empty. Throws if the state is invalid. */
  private recordSlice(): void {
    const { step } = this;
    if (step === this.lastSlice.step) return;

    const readings = takeReadings(this.simulator);
    const extremes = copyFiniteValues(this.loop.monitor.takeExtremes());
    this.lastSlice = { step, bytes: this.simulator.save() };
    const bodies = this.loop.holding && { violating_bodies: this.loop.monitor.getViolatingBodies() };
    this.items.push({ kind: "slice", step, state_hash: this.hash, readings, extremes, ...bodies });
  }

  private beginHold(stop: Stop): void {
    this.recordSlice();
    this.stop = stop;
    this.items.push({ kind: "hold", step: this.step, stop });
    this.loop.hold();
  }

  private recordRest(fault?: string): void {
    this.recordSlice();
    const snapshot = takeSnapshot(this.simulator, this.step);
    const unknownRest = fault !== undefined && { settled: false, moving: undefined };
    this.items.push({ kind: "rest", snapshot, ...this.loop.getEnding(), ...unknownRest, fault });
    this.ended = true;
  }

  private findMonitorStop(): Stop | undefined {
    const { loop, recordedHold } = this;
    if (this.order.plan.rules_version) return recordedHold?.step === loop.step ? recordedHold.stop : undefined;
    return loop.violation && this.createViolationStop(loop.violation, loop.otherViolations);
  }

  private createViolationStop(violation: Refusal, others: Refusal[]): Stop {
    const prefix = `${violation.after_s} s into the move, ${violation.message}`;
    const labels = others.map(({ code, part = "" }) => getLimitLabel({ code, part }));
    const detailed = `${[prefix, ...others.map(({ message }) => message)].join("; ")}.`;
    const text = detailed.length <= MAX_MESSAGE_LENGTH ? detailed : `${prefix}. Also violated: ${labels.join(", ")}.`;

    const stop = createOrderStop(
      this.order.order_id,
      "monitor",
      violation.code,
      sanitizeText(text, MAX_MESSAGE_LENGTH),
    );
    return { ...stop, violation, ...(others.length > 0 && { other_violations: others }) };
  }
}
