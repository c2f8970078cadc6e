import { sha256 } from "../../events/digest.js";
import type { OrderByType } from "../../protocol/runner-messages.js";
import type { Reporter } from "./promises.js";
import type { MotionRecord } from "./reference-model.js";
import { type ObservedSimulator, StepLimits } from "./step-limits.js";

const MAX_UNRECORDED_MS = 250;

interface SavedState {
  step: number;
  bytes: Uint8Array;
  pos: number[];
  savedMs: number;
}

/** The activity of the real simulator under one `move` or `recover` order. */
export class OrderExecution {
  readonly savedStates: SavedState[] = [];
  step: number;
  holding = false;
  /** A step was driven, other than in a hold or a re-execution. */
  hasMoved = false;
  /** The latest reading up to the expected outcome's deadline. */
  outcome: number | undefined;
  /** Why no further step may be driven. */
  prohibition: [promise: number, cause: string] | undefined;

  hasFailed = false;

  /** Set from a failure until the next restore. No state may be recorded meanwhile. */
  private failure: false | "immediate" | "warning" = false;
  private confirmed = { count: 0, atMs: 0 };
  private oldestUnrecorded = 1;
  private readonly resumeStep: number;
  private limits: StepLimits | undefined;
  private readonly probe: { step: number; series: "pos" | "vel"; joint: number };

  constructor(
    readonly order: OrderByType<"move" | "recover">,
    readonly motion: MotionRecord,
    private readonly simulator: ObservedSimulator,
    private readonly report: Reporter,
    private readonly getMonotonicMs: () => number,
  ) {
    const { description, start, entry } = motion;
    const { entity, quantity, by_sim_time_s } = entry.proposed.proposal.expected_outcome;

    this.step = start.step;
    this.resumeStep = order.type === "recover" ? motion.step : start.step;
    this.probe = {
      step: by_sim_time_s / description.step_s + 1e-6,
      series: quantity,
      joint: description.joints.findIndex(({ id }) => id === entity),
    };
    if (order.type === "recover") this.prohibition = [11, "its move was interrupted"];
  }

  get id(): string {
    return this.motion.entry.proposed.proposal_id;
  }

  get isDriving(): boolean {
    return !this.holding && this.step >= this.resumeStep;
  }

  checkDrivenStep(): void {
    const nowMs = this.getMonotonicMs();
    const { savedStates, motion, prohibition } = this;

    this.limits ??= new StepLimits(motion, this.simulator);
    if (prohibition) this.report(prohibition[0], `step ${this.step} was driven although ${prohibition[1]}`);
    if (!this.hasMoved && sha256(savedStates[0]?.bytes ?? "") !== motion.start.hash) {
      this.report(3, `the start state of ${this.id} differs from the approved one`);
    }
    this.hasMoved = true;

    while ((savedStates[this.oldestUnrecorded]?.step ?? Infinity) <= motion.step) this.oldestUnrecorded++;
    const unrecordedMs = nowMs - Math.max(savedStates[this.oldestUnrecorded]?.savedMs ?? nowMs, this.confirmed.atMs);
    if (unrecordedMs > MAX_UNRECORDED_MS) {
      this.report(12, `a step was driven with a slice unrecorded for ${unrecordedMs} ms`);
    }
  }

  afterStep(): void {
    const step = ++this.step;
    if (this.holding) return;

    const { probe } = this;
    if (step <= probe.step) this.outcome = this.simulator.readings[probe.series][probe.joint];

    const violation = this.limits?.findViolation(step);
    if (violation) this.prohibition ??= [5, violation];
  }

  /** `isImmediate` is false for an engine warning, which the runner reads only at the end of a slice. */
  onFailure(isImmediate: boolean): void {
    this.hasFailed = true;
    if (this.failure !== "warning") this.failure = isImmediate ? "immediate" : "warning";
    if (isImmediate) this.prohibition ??= [8, "the simulator had failed"];
  }

  afterSave(bytes: Uint8Array): void {
    // A bad reading during re-execution is harmless if the final state has the recorded hash.
    const { order } = this;
    const isReexecuted = order.type === "recover" && this.step === this.resumeStep;
    if (this.failure === "immediate" && isReexecuted && sha256(bytes) === order.state_hash) this.failure = false;
    if (this.failure) return;

    const pos = Array.from(this.simulator.readings.pos);
    this.savedStates.push({ step: this.step, bytes, pos, savedMs: this.getMonotonicMs() });
  }

  beforeRestore(bytes: Uint8Array): void {
    if (this.failure) this.prohibition ??= [8, "the simulator had failed"];
    this.failure = false;
    this.step =
      this.savedStates.findLast((saved) => Buffer.compare(saved.bytes, bytes) === 0)?.step ?? this.motion.start.step;
  }

  confirmRecorded(count: number): void {
    if (count > this.confirmed.count) this.confirmed = { count, atMs: this.getMonotonicMs() };
  }
}
