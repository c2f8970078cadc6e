import type { Simulator } from "../device/device.js";
import { checkSegmentArrival } from "../envelope/arrival.js";
import { Monitor } from "../envelope/monitor.js";
import { RestDetector } from "../envelope/rest.js";
import type { Description } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { Disturbance, MotionPlan, MotionResult, Plan, Segment } from "../events/motion.js";
import type { Refusal } from "../events/refusal.js";
import { roundToMillionth } from "../events/values.js";
import { findNextLoadChangeStep, getActiveLoads } from "../planning/disturbances.js";
import { computeRemainingFraction, toTypedWaypoints, writePathPoint } from "../planning/reference.js";
import { computeStepTiming } from "../planning/timing.js";
import { getGraspedBody, takeReadings } from "./snapshots.js";

/** The number of steps between two chances to handle a stop. */
export const BURST_STEPS = 25;

export interface MachineContext {
  description: Description;
  envelope: Envelope;
}

export interface MotionContext<Executed extends Plan = Plan> extends MachineContext {
  plan: Executed;
}

/**
 * Steps a simulator along a plan under the monitor, for preview, dry run, real motion and replay alike.
 * `simulator` must be in the plan's start state.
 */
export class MotionLoop {
  step: number;
  monitor: Monitor;
  /** The motion's first violation. */
  violation: Refusal | undefined;
  /** The other limits that the step of `violation` violated. */
  otherViolations: Refusal[] = [];
  /** Change it with `setDisturbances`. */
  disturbances: readonly Disturbance[] = [];
  holding = false;
  ended = false;
  /** Each finished segment's last step, and the body grasped at that step. */
  readonly arrivals: { step: number; held: number | null }[] = [];

  private readonly restDetector: RestDetector;
  private readonly timing;
  private segment = 0;
  private waypoints: Float64Array[] = [];
  private carried: number | undefined;
  /** The step from which the setpoints are constant. */
  private referenceEndStep = 0;
  private settled = false;
  /** The reading for the outcome window; null before `plan.watch.step`. */
  private watched: number | null = null;
  private nextLoadStep = Number.POSITIVE_INFINITY;

  constructor(
    private readonly simulator: Simulator,
    private readonly context: MotionContext<MotionPlan>,
  ) {
    const { description, envelope, plan } = context;
    this.step = plan.start_step;
    this.monitor = new Monitor(envelope, description, simulator, plan);
    this.restDetector = new RestDetector(description, simulator, plan);
    this.timing = computeStepTiming(description.step_s);
    this.beginSegment(0);
  }

  /** Steps to `untilStep`, the motion's end, or the step of its first violation. */
  advance(untilStep: number): void {
    const { simulator, monitor } = this;
    const { watch, segments } = this.context.plan;

    while (this.step < untilStep && !this.ended) {
      if (this.step >= this.nextLoadStep) this.applyLoads();
      if (this.step < this.referenceEndStep) {
        const { steps } = segments[this.segment] as Segment;
        const remaining = computeRemainingFraction(1 - (this.referenceEndStep - this.step - 1) / steps);
        writePathPoint(this.waypoints, remaining, simulator.setpoints);
      }

      simulator.step();
      const step = ++this.step;
      const isFirstViolation = !monitor.checkStep(step) && !this.holding && !this.violation;
      if (isFirstViolation) this.recordViolations();

      if (step === watch.step) this.recordWatchedValue();
      if (step > this.referenceEndStep) this.detectRest();
      if (isFirstViolation) return;
    }
  }

  /** From the next step on, holds the measured pose until rest. No violation aborts a hold. */
  hold(): void {
    const { description, envelope } = this.context;
    this.holding = true;
    this.ended = this.settled = false;
    this.referenceEndStep = this.step;
    this.restDetector.restart();

    // A monitor has state. A new one makes the hold identical after a run, a rewind or a fast-forward.
    this.monitor = new Monitor(envelope, description, this.simulator);
    this.simulator.hold();
  }

  getEnding(): MotionResult {
    const { settled, holding, carried } = this;
    const { description, envelope, plan } = this.context;
    const movingIds = settled ? [] : this.restDetector.listMovingIds();
    const rest = { settled, ...(movingIds.length > 0 && { moving: movingIds }) };
    if (holding) return { ...rest, watched: null, ...(this.segment > 0 && { segment: this.segment }) };

    const outside = plan.recovery && new Monitor(envelope, description, this.simulator).getCurrentViolation();
    return { ...rest, watched: this.watched, segment: this.segment || undefined, carried, outside };
  }

  /** The fields of a `Prediction` that an ended motion adds to its readings and extremes. */
  summarize() {
    return { ...this.getEnding(), violating_bodies: this.monitor.getViolatingBodies(), arrivals: this.arrivals };
  }

  setDisturbances(disturbances: readonly Disturbance[]): void {
    this.disturbances = disturbances;
    this.nextLoadStep = this.step;
  }

  /** Restores `bytes`, saved at `step` of this motion, and discards later extremes and arrivals. */
  rewind(step: number, bytes: Uint8Array): void {
    this.simulator.restore(bytes);
    this.step = this.nextLoadStep = step;
    this.monitor.takeExtremes();
    while ((this.arrivals.at(-1)?.step ?? -1) > step) this.arrivals.pop();
    this.segment = Math.min(this.segment, this.arrivals.length);
    this.waypoints = toTypedWaypoints((this.context.plan.segments[this.segment] as Segment).path);
  }

  private applyLoads(): void {
    this.simulator.load(getActiveLoads(this.disturbances, this.step));
    this.nextLoadStep = findNextLoadChangeStep(this.disturbances, this.step);
  }

  private beginSegment(segment: number): void {
    const { path, steps } = this.context.plan.segments[segment] as Segment;
    this.segment = segment;
    this.waypoints = toTypedWaypoints(path);
    this.carried = getGraspedBody(this.simulator) ?? undefined;
    this.referenceEndStep = this.step + steps;
    this.restDetector.restart();
  }

  private detectRest(): void {
    this.settled = this.restDetector.update(this.step);
    if (this.settled || this.step >= this.referenceEndStep + this.timing.settleSteps) this.endSegment();
  }

  /** The next segment begins only if this one has met its goal. The bridge checks the last one. */
  private endSegment(): void {
    const { description, plan } = this.context;
    if (!this.holding) this.arrivals.push({ step: this.step, held: getGraspedBody(this.simulator) });

    const hasArrived = () => !checkSegmentArrival(description, plan, this.getEnding(), takeReadings(this.simulator));
    this.ended = this.holding || this.segment + 1 >= plan.segments.length || !hasArrived();
    if (!this.ended) this.beginSegment(this.segment + 1);
    else if (this.watched === null) this.recordWatchedValue();
  }

  private recordWatchedValue(): void {
    const { quantity, joint } = this.context.plan.watch;
    this.watched = this.simulator.readings[quantity][joint] ?? Number.NaN;
  }

  private recordViolations(): void {
    const { description, plan } = this.context;
    const [first, ...others] = this.monitor.listViolations(this.step);
    const toSeconds = (steps: number) => roundToMillionth(steps * description.step_s);
    this.otherViolations = others;
    this.violation = {
      ...(first as Refusal),
      ...(plan.segments.length > 1 && { in_step: this.segment + 1 }),
      step: this.step,
      sim_time_s: toSeconds(this.step),
      after_s: toSeconds(this.step - plan.start_step),
    };
  }
}
