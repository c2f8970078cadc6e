import { decideTicks, getReachableStep, isClockRunning, isRunnable } from "../decisions/ticks.js";
import type { Event } from "../events/events.js";
import { includesCapability } from "../events/setup.js";
import { computeStepTiming } from "../planning/timing.js";
import type { ReadingsBuffer } from "../projections/readings-buffer.js";
import type { AdvanceRequest } from "../protocol/ticks.js";
import type { BridgeContext } from "./bridge-context.js";

/** The minimum interval between advances of an unobserved source. */
const IDLE_INTERVAL_MS = 15_000;
/** Half of an idle source's 20 MB daily budget. The rest is storage overhead. */
const IDLE_BYTES_PER_MS = 10e6 / 86_400_000;
/** An event's header, hash and index entry. */
const EVENT_OVERHEAD_BYTES = 250;
/** This many consecutive link failures during advances latch a stop. */
const MAX_LINK_FAILURES = 2;

/**
 * Synchronizes a free-running source with the wall clock. Ticks run on demand and otherwise rarely, so that the log
 * grows with use. Also buffers every source's recent readings.
 */
export class TickScheduler {
  /** Maps a step to a monotonic time while the source's clock runs. */
  private anchor: { step: number; timeMs: number } | undefined;
  private idleUntilMs = 0;
  private observerCount = 0;
  private servedCount = 0;
  private failureCount = 0;

  /** If `pace` is null, each observer advances the source by one tick. */
  constructor(
    private readonly bridge: BridgeContext,
    private readonly pace: number | null,
    private readonly recentReadings: ReadingsBuffer,
  ) {
    const { machine } = bridge.state.data;
    if (machine) this.recentReadings.addSample(machine.observed);
  }

  /** The returned predicate tests whether the source has caught up for this observer. */
  registerObserver(): () => boolean {
    const index = ++this.observerCount;
    return () => this.servedCount >= index;
  }

  handleCommit(events: readonly Event[]): void {
    const { state, clock } = this.bridge;
    const { machine } = state.data;
    if (!machine) return;

    if (this.isSampled) {
      for (const event of events) if (event.type === "slice_applied") this.recentReadings.addSample(event);
      this.recentReadings.addSample(machine.observed);
    }

    if (!isClockRunning(state)) this.anchor = undefined;
    else if (!this.anchor || events.some(({ type }) => type === "episode_reset")) {
      this.anchor = { step: machine.snapshot.step, timeMs: clock.getMonotonicMs() };
      this.idleUntilMs = this.anchor.timeMs + IDLE_INTERVAL_MS;
    }
  }

  async advanceIfDue(hasRequests: boolean): Promise<void> {
    const { state } = this.bridge;
    const observers = this.observerCount;

    const advance = isRunnable(state) ? this.getDueAdvance(hasRequests) : undefined;
    if (!advance) this.servedCount = observers;
    else if (await this.runAdvance(advance)) {
      if (advance.change_tools.length > 0) return;
      this.servedCount = this.effectivePace === null ? this.servedCount + 1 : observers;
    }
  }

  private get isSampled(): boolean {
    return includesCapability(this.bridge.state.setup.policy.capability, "analyse");
  }

  /** A live feed always runs in real time. */
  private get effectivePace(): number | null {
    return this.bridge.state.machine.description.feed === "live" ? 1 : this.pace;
  }

  private getDueAdvance(hasRequests: boolean): AdvanceRequest | undefined {
    const { state } = this.bridge;
    const { snapshot } = state.machine;
    const change_tools = state.data.tools_due;

    // A tool change is a separate advance, at the step where the operator made it.
    const until_step =
      change_tools.length > 0 ? snapshot.step : getReachableStep(state, this.getTargetStep(hasRequests));
    if (until_step === snapshot.step && change_tools.length === 0) return undefined;
    return { snapshot, change_tools, until_step, sampled: this.isSampled };
  }

  private getTargetStep(hasRequests: boolean): number {
    const { anchor, effectivePace: pace } = this;
    const { description, snapshot } = this.bridge.state.machine;
    const { sliceSteps } = computeStepTiming(description.step_s);
    const isObserved = this.observerCount > this.servedCount;
    if (pace === null) return snapshot.step + (isObserved ? sliceSteps : 0);

    const nowMs = this.bridge.clock.getMonotonicMs();
    if (!anchor || !(isObserved || hasRequests || nowMs >= this.idleUntilMs)) return snapshot.step;

    const ticks = Math.floor(((nowMs - anchor.timeMs) * pace) / (1000 * sliceSteps * description.step_s) + 1e-9);
    return anchor.step + ticks * sliceSteps;
  }

  /** Returns true if the advance was committed. */
  private async runAdvance(advance: AdvanceRequest): Promise<boolean> {
    const { state, link, clock, commit, awaitRunnerReply } = this.bridge;

    const job = link.jobs.startJob({ type: "advance", ...advance });
    const result = (await awaitRunnerReply(job.result))?.advanced;
    if (!result) {
      if (link.failure && ++this.failureCount >= MAX_LINK_FAILURES)
        this.stopOnFault("The simulator keeps hanging or crashing as it runs.");
      return false;
    }
    if ("fault" in result) return this.stopOnFault(`While free-running, ${result.fault}`);

    const decision = decideTicks(state, advance, result);
    if ("validationError" in decision) {
      link.rejectReport(decision.validationError);
      return false;
    }

    await commit(decision.events);
    const { snapshot, samples } = result;
    if (advance.sampled)
      for (const sample of [...samples, state.machine.observed]) this.recentReadings.addSample(sample);

    const nowMs = clock.getMonotonicMs();
    const bytes = JSON.stringify(snapshot).length + EVENT_OVERHEAD_BYTES;
    this.idleUntilMs = nowMs + Math.max(IDLE_INTERVAL_MS, bytes / IDLE_BYTES_PER_MS);
    if (snapshot.step < advance.until_step) this.anchor = { step: snapshot.step, timeMs: nowMs };
    this.failureCount = 0;
    return true;
  }

  private stopOnFault(message: string): false {
    this.failureCount = 0;
    this.bridge.stop({ stop_id: `stop_ticks_${this.bridge.state.data.seq}`, by: "runner", code: "fault", message });
    return false;
  }
}
