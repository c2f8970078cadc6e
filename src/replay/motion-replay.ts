import type { Simulator } from "../device/device.js";
import type { Event, EventByType } from "../events/events.js";
import type { Plan, Stop } from "../events/motion.js";
import { extractStop, isOrderFault } from "../events/stops.js";
import type { SourceState } from "../projections/source-state.js";
import type { Progress } from "../protocol/motion-reports.js";
import type { MotionContext } from "../runner/motion-loop.js";
import { createRecorder, type MotionRecorder } from "../runner/plan-executors.js";
import { restoreSnapshot } from "../runner/snapshots.js";
import { TrajectoryRecorder } from "../runner/trajectory-recorder.js";
import type { Peek } from "./inputs.js";

/** Called before a motion's first step and after each step. It must not modify `simulator`. */
export type StepHook = (simulator: Simulator, step: number, state: SourceState) => void;

export function buildMotionContext<Executed extends Plan>(state: SourceState, plan: Executed): MotionContext<Executed> {
  return { description: state.machine.description, envelope: state.setup.envelope, plan };
}

/** Re-executes one runner's part of a real motion, with each stop, fault and disturbance at its recorded step. */
export class MotionReplay {
  private recorder: MotionRecorder | undefined;
  private readonly stops = new Map<string, Stop>();

  constructor(
    private readonly state: SourceState,
    private readonly simulator: Simulator,
    /** The `seq` of `move_started`, or of the `runner_attached` that recovered the motion. */
    private readonly orderId: number,
    private readonly precomputed: Progress[],
    private readonly onStep: StepHook | undefined,
  ) {
    for (const stop of state.data.stops) this.addStop(stop);
  }

  /** The state keeps only a few latched stops, and a hold may name any of them. */
  addStop(stop: Stop): void {
    this.stops.set(stop.stop_id, extractStop(stop));
  }

  /** Returns what the runner would report where the log has `event`. */
  getProgress(event: Event, peek: Peek): Progress[] {
    if (event.type === "came_to_rest" && event.abandoned !== undefined) {
      return [{ kind: "abandoned", message: event.abandoned }];
    }

    const recordedHold = this.findRecordedMonitorHold(event, peek);
    const items = this.recorder || recordedHold ? undefined : this.takePrecomputed(event);
    if (items) return items;

    this.recorder ??= this.restoreRecorder();
    const { recorder } = this;
    if (recorder instanceof TrajectoryRecorder) recorder.recordedHold = recordedHold;

    const isSlice = event.type === "slice_applied";
    if (isSlice) this.advanceTo(recorder, event.step);
    // A short slice was ended by the next event.
    if (!isSlice || recorder.items.length === 0) this.applyRecordedInput(recorder, peek, isSlice ? 1 : 0);
    return recorder.items.splice(0);
  }

  /** Under rules 1 the monitor's stop is an input. Its hold follows the slice that ends at the violation. */
  private findRecordedMonitorHold(event: Event, peek: Peek): TrajectoryRecorder["recordedHold"] {
    const { plan } = this.state.activeMotion;
    if (plan.kind !== "motion" || !plan.rules_version || event.type !== "slice_applied") return undefined;

    const next = peek(1);
    const stop = next?.type === "hold_began" ? this.stops.get(next.stop_id) : next?.type === "stop_latched" && next;
    return stop && stop.by === "monitor" ? { step: event.step, stop: extractStop(stop) } : undefined;
  }

  private takePrecomputed(event: Event): Progress[] | undefined {
    const [slice, next] = this.precomputed;
    if (event.type !== "slice_applied" || slice?.kind !== "slice" || slice.step !== event.step) return undefined;
    return this.precomputed.splice(0, next?.kind === "rest" ? 2 : 1);
  }

  /** Advances the simulator to the last recorded slice, as the runner did. */
  private restoreRecorder(): MotionRecorder {
    const { state, simulator, orderId } = this;
    const { plan, step, hold } = state.activeMotion;

    restoreSnapshot(simulator, state.machine.snapshot);
    const { disturbances } = state.data;
    const recorder = createRecorder(simulator, { ...buildMotionContext(state, plan), order_id: orderId, disturbances });

    if (orderId === state.activeMotion.order_id) {
      this.onStep?.(simulator, recorder.step, state);
      if (step > recorder.step) recorder.advance(step);
    } else {
      recorder.fastForward(step, hold ? { step: hold.step, stop: extractStop(state.stop as Stop) } : undefined);
    }
    recorder.items.length = 0;
    return recorder;
  }

  private advanceTo(recorder: MotionRecorder, endStep: number): void {
    const { onStep } = this;
    if (!onStep) return void recorder.advance(endStep);

    while (recorder.step < endStep && recorder.items.length === 0 && !recorder.ended) {
      recorder.advance(recorder.step + 1);
      onStep(this.simulator, recorder.step, this.state);
    }
  }

  /** Applies the stop, disturbance or fault that the event at `offset` records. */
  private applyRecordedInput(recorder: MotionRecorder, peek: Peek, offset: number): void {
    const event = peek(offset);

    if (event?.type === "stop_latched") {
      this.addStop(event);
      if (peek(offset + 1)?.type === "hold_began") this.applyRecordedInput(recorder, peek, offset + 1);
    } else if (event?.type === "hold_began") {
      this.applyHold(recorder, event);
    } else if (event?.type === "disturbance_began") {
      const disturbance = this.state.data.disturbances.find(({ id }) => id === event.id);
      if (disturbance) recorder.disturb(disturbance);
    } else if (event?.type === "came_to_rest") {
      // Only an offset plan ends without a fault and without a slice.
      if (event.fault === undefined) recorder.advance(recorder.step + 1);
      else recorder.fail(event.fault);
    }
  }

  private applyHold(recorder: MotionRecorder, { stop_id }: EventByType<"hold_began">): void {
    const stop = this.stops.get(stop_id);
    if (!stop || stop.by === "monitor") return;

    if (isOrderFault(this.orderId, stop)) recorder.fail(stop.message);
    else recorder.hold(stop);
  }
}
