import { decideStops } from "../decisions/invalidation.js";
import { decideAttachment, decideInterruption } from "../decisions/ownership.js";
import { decideProgress } from "../decisions/progress.js";
import type { InterruptionCode } from "../events/events.js";
import type { Stop } from "../events/motion.js";
import { extractStop, STOPS_PER_COMMIT } from "../events/stops.js";
import type { BridgeContext } from "./bridge-context.js";
import type { RunnerHandshake } from "./runner-link.js";

const MAX_UNRECORDED_STOPS = 1024;

/** Records what has happened at the runner: stops, progress, attachment and interruption. */
export class ReportProcessor {
  private unrecordedStops: Stop[] = [];

  constructor(private readonly bridge: BridgeContext) {}

  get hasUnrecordedStops(): boolean {
    return this.unrecordedStops.length > 0;
  }

  isStopRecorded({ stop_id }: Stop): boolean {
    return this.bridge.state.data.recorded_stop_ids.includes(stop_id);
  }

  /** On overflow the second stop is dropped, since the first halted the machine. */
  enqueueStop(stop: Stop): void {
    if (this.unrecordedStops.some(({ stop_id }) => stop_id === stop.stop_id)) return;

    if (this.unrecordedStops.push(stop) > MAX_UNRECORDED_STOPS) this.unrecordedStops.splice(1, 1);
    this.bridge.link.jobs.abandonAll();
  }

  collectRunnerStops(): void {
    const { runnerStops } = this.bridge.link;
    for (const stop of runnerStops) if (!this.isStopRecorded(stop)) this.enqueueStop(stop);
    if (runnerStops.some((stop) => this.isStopRecorded(stop))) this.confirmRecorded();
  }

  async recordStops(): Promise<void> {
    const batch = this.unrecordedStops.slice(0, STOPS_PER_COMMIT);
    const newStops = batch.filter((stop) => !this.isStopRecorded(stop));

    await this.bridge.commit(decideStops(this.bridge.state, newStops));
    this.unrecordedStops = this.unrecordedStops.filter((stop) => !batch.includes(stop));
    this.confirmRecorded();
  }

  async recordProgress(): Promise<void> {
    const { state, link, commit } = this.bridge;
    const items = [...link.progress];

    const decision = state.data.run ? decideProgress(state, items) : { validationError: "no motion is in progress" };
    if ("validationError" in decision) return link.rejectReport(decision.validationError);

    await commit(decision.events);
    link.markRecorded(items.length);
    if (state.data.run) this.confirmRecorded();
  }

  async attachRunner(handshake: RunnerHandshake): Promise<void> {
    const { state, link, commit, setError } = this.bridge;

    const decision = decideAttachment(state, handshake);
    if ("validationError" in decision) {
      link.handshake = undefined;
      return setError(`The runner was rejected: ${decision.validationError}.`);
    }

    link.attach(handshake.runner);
    setError(null);
    await commit(decision.events);
  }

  async recordInterruption(code: InterruptionCode, message: string): Promise<void> {
    const { state, link, commit, setError } = this.bridge;
    setError(message);

    const events = decideInterruption(state, code, message);
    for (const event of events) if (event.type === "stop_latched") link.sendStop(extractStop(event));

    await commit(events);
    link.detach(state.data.epoch);
  }

  confirmRecorded({ poll = false } = {}): void {
    const { state, link } = this.bridge;
    link.confirmRecorded(state.data.seq, state.data.recorded_stop_ids, poll);
  }
}
