import type { Simulator } from "../device/device.js";
import type { Disturbance, Stop } from "../events/motion.js";
import { createOrderStop } from "../events/stops.js";
import type { OrderByType, Report } from "../protocol/runner-messages.js";
import type { Clock } from "./clock.js";
import { BURST_STEPS, type MachineContext } from "./motion-loop.js";
import { createRecorder, getExecutor, type MotionRecorder } from "./plan-executors.js";
import { describeFault, restoreSnapshot } from "./snapshots.js";

/** The runner holds when the log has confirmed no slice for this long. */
const CONFIRMATION_TIMEOUT_MS = 250;
/** A slice's duration at pace 1. At slower paces, only this much of a slice counts toward the timeout. */
const SLICE_MS = 100;
/** A paced motion holds if the runner has not run for this long, as in a suspended process or a sleeping computer. */
const STALL_TIMEOUT_MS = 1000;
/** After a shorter stall it makes up only this much time, so that it never runs too fast for a person to stop it. */
const MAX_CATCH_UP_MS = 250;
const MAX_BATCH_ITEMS = 32;
const MAX_BATCH_DELAY_MS = 10;

/** One order's motion in wall-clock time, with the progress that the log has not yet confirmed. */
export class PacedMotion {
  private readonly recorder: MotionRecorder;
  private startedMs: number;
  /** Both clocks at the last burst, since the monotonic one may stop while the computer sleeps. */
  private lastBurst: { monotonicMs: number; wallMs: number };
  /** Set while an interrupted motion is being re-executed. */
  private recovery: OrderByType<"recover"> | undefined;
  private abandoned = false;
  /** The number of durable items, which have been removed from `recorder.items`. */
  private recordedCount = 0;
  private reportedCount = 0;
  private reportedMs: number;
  private confirmedMs: number;

  constructor(
    simulator: Simulator,
    private readonly machine: MachineContext,
    readonly order: OrderByType<"move" | "recover">,
    private readonly clock: Clock,
  ) {
    if (order.type === "recover") restoreSnapshot(simulator, order.snapshot);
    this.recovery = order.type === "recover" ? order : undefined;
    this.recorder = createRecorder(simulator, { ...order, ...machine });
    this.startedMs = this.reportedMs = this.confirmedMs = clock.getMonotonicMs();
    this.lastBurst = { monotonicMs: this.startedMs, wallMs: clock.getTimeMs() };
  }

  get ended(): boolean {
    return this.abandoned || this.recorder.ended;
  }

  get step(): number {
    return this.recorder.step;
  }

  get stop(): Stop | undefined {
    return this.recorder.stop;
  }

  /** The start state's hash, until the first slice. */
  get hash(): string {
    return this.recorder.hash;
  }

  abandon(message: string): void {
    this.abandoned = true;
    this.recorder.items.push({ kind: "abandoned", message });
  }

  hold(stop: Stop): void {
    if (!this.ended && !this.recovery) this.recorder.hold(stop);
  }

  disturb(disturbance: Disturbance): void {
    if (!this.ended && !this.recovery) this.recorder.disturb(disturbance);
  }

  /** Runs up to `BURST_STEPS` due steps. Returns false if none is due or the motion has ended. */
  runBurst(): boolean {
    if (this.ended) return false;
    if (this.recovery) return this.runRecoveryBurst(this.recovery);

    const nowMs = this.clock.getMonotonicMs();
    if (this.pace !== null) this.handleStall(nowMs);
    this.holdIfUnrecorded(nowMs);

    const untilStep = Math.min(this.step + BURST_STEPS, this.computeDueStep(nowMs));
    if (untilStep <= this.step) return false;
    this.recorder.advance(untilStep);
    return true;
  }

  /** Restarts the confirmation timeout only if `count` covers more of the reported items. */
  markRecorded(count: number): void {
    if (count <= this.recordedCount || count > this.reportedCount) return;

    this.recorder.items.splice(0, count - this.recordedCount);
    this.recordedCount = count;
    this.confirmedMs = this.clock.getMonotonicMs();
  }

  /** Unpaced slices are reported in batches, because one commit costs as much as twenty slices. */
  isBatchDue(): boolean {
    const count = this.recordedCount + this.recorder.items.length - this.reportedCount;
    const delayMs = this.clock.getMonotonicMs() - this.reportedMs;
    return count >= MAX_BATCH_ITEMS || (count > 0 && delayMs >= MAX_BATCH_DELAY_MS);
  }

  /** The items not yet sent; with `resend`, all that are not yet recorded. */
  takeProgress(resend: boolean): Report["progress"] {
    const from = resend ? this.recordedCount : this.reportedCount;
    const items = this.recorder.items.slice(from - this.recordedCount);
    this.reportedCount = from + items.length;
    this.reportedMs = this.clock.getMonotonicMs();
    return items.length > 0 ? { order_id: this.order.order_id, from, items } : undefined;
  }

  private holdIfUnrecorded(nowMs: number): void {
    if (this.recorder.items.length === 0) this.confirmedMs = Math.max(this.confirmedMs, nowMs - SLICE_MS);
    if (nowMs - this.confirmedMs < CONFIRMATION_TIMEOUT_MS) return;

    const message = `The log had confirmed no slice for ${CONFIRMATION_TIMEOUT_MS} ms, so the runner held the machine.`;
    this.recorder.hold(createOrderStop(this.order.order_id, "runner", "unrecorded", message));
  }

  private handleStall(monotonicMs: number): void {
    const wallMs = this.clock.getTimeMs();
    const gapMs = monotonicMs - this.lastBurst.monotonicMs;
    const stallMs = Math.round(Math.max(gapMs, wallMs - this.lastBurst.wallMs));
    this.lastBurst = { monotonicMs, wallMs };
    this.startedMs += Math.max(0, gapMs - MAX_CATCH_UP_MS);
    if (stallMs < STALL_TIMEOUT_MS) return;

    const message = `The runner did not run for ${stallMs} ms, so it held the machine.`;
    this.recorder.hold(createOrderStop(this.order.order_id, "runner", "stalled", message));
  }

  /** A hold runs unpaced, so that the reply to a stop can say that the machine is at rest. */
  private get pace(): number | null {
    const { order } = this;
    return order.type === "move" && !this.stop && getExecutor(order.plan).isPaced ? order.pace : null;
  }

  private computeDueStep(nowMs: number): number {
    const { pace } = this;
    if (pace === null) return Number.POSITIVE_INFINITY;

    const elapsedS = ((nowMs - this.startedMs) / 1000) * pace;
    return this.order.plan.start_step + Math.floor(elapsedS / this.machine.description.step_s);
  }

  private runRecoveryBurst({ step, state_hash, hold_step, stop }: OrderByType<"recover">): boolean {
    const { recorder } = this;
    const untilStep = Math.min(step, recorder.step + BURST_STEPS);

    try {
      recorder.fastForward(untilStep, hold_step === null ? undefined : { step: hold_step, stop });
    } catch (error) {
      return this.abandonRecovery(describeFault(error));
    }
    if (recorder.step === untilStep && untilStep < step) return true;
    if (recorder.step !== step) return this.abandonRecovery(`it ended at step ${recorder.step}; expected ${step}`);
    // `state_hash` is null after an engine upgrade.
    if (state_hash !== null && recorder.hash !== state_hash) {
      return this.abandonRecovery(`state hash is ${recorder.hash}; expected ${state_hash}`);
    }

    this.recovery = undefined;
    recorder.hold(stop);
    return true;
  }

  private abandonRecovery(cause: string): false {
    this.abandon(`The interrupted motion could not be re-executed (${cause}). The machine is back where it began.`);
    return false;
  }
}
