import { addAbortListener } from "node:events";
import type { RequestContext } from "../decisions/decision.js";
import { decideStart } from "../decisions/ownership.js";
import type { Event, UncommittedEvent } from "../events/events.js";
import type { Stop } from "../events/motion.js";
import type { Answer } from "../events/refusal.js";
import type { Setup } from "../events/setup.js";
import { sanitizeText } from "../events/values.js";
import { CorruptLogError, type Log } from "../log/log.js";
import { ReadingsBuffer } from "../projections/readings-buffer.js";
import type { SourceState } from "../projections/source-state.js";
import type { StopReceipt } from "../protocol/replies.js";
import { type Clock, yieldToEventLoop } from "../runner/clock.js";
import type { BridgeContext } from "./bridge-context.js";
import { ConditionVariable } from "./condition-variable.js";
import { Heartbeat } from "./heartbeat.js";
import { AppendFailedError, Journal } from "./journal.js";
import { buildOrder } from "./orders.js";
import { getFaultText } from "./redaction.js";
import { ReportProcessor } from "./report-processor.js";
import { RequestProcessor } from "./request-processor.js";
import type { RequestOutcome } from "./request-queue.js";
import { type LinkFailure, RunnerLink, type RunnerPort } from "./runner-link.js";
import { CANCELLED } from "./source-service.js";
import {
  buildTerminationRefusal,
  CLOSED,
  CLOSING,
  classifyFatalError,
  OWNERSHIP_LOST,
  type TerminationReason,
} from "./termination.js";
import { TickScheduler } from "./tick-scheduler.js";

const CATCH_UP_TIMEOUT_MS = 1500;
const STOP_TIMEOUT_MS = 1000;
const SHUTDOWN_TIMEOUT_MS = 5000;
const CHECKPOINT_INTERVAL = 2000;

export interface SourceBridgeOptions {
  source: string;
  setup: Setup;
  log: Log;
  port: RunnerPort;
  clock: Clock;
  /** Simulated seconds per second; null is unpaced. */
  pace: number | null;
  holdpointVersion: string;
  /** Events between checkpoints. */
  checkpointInterval?: number;
  /** Called once `events` are durable and folded. */
  onCommit?(events: readonly Event[]): void;
  /** Receives messages for the process log. */
  onError?(message: string): void;
}

/**
 * The actor that owns one source. Inputs only enqueue work and wake the loop, which decides, appends, folds and then
 * sends orders, one commit at a time. Only a stop is sent before it is appended.
 */
export class SourceBridge {
  readonly state: SourceState;
  readonly recentReadings = new ReadingsBuffer();
  termination: TerminationReason | undefined;
  /** Why the source is unavailable, if the reason is not in its log. */
  errorMessage: string | null = null;

  private readonly link: RunnerLink;
  private readonly requests: RequestProcessor;
  private readonly reports: ReportProcessor;
  private readonly ticks: TickScheduler;
  private readonly heartbeat: Heartbeat;
  private readonly condition: ConditionVariable;
  private isClosing = false;
  private isLooping = false;
  private hasWork = false;

  private constructor(
    private readonly options: SourceBridgeOptions,
    private readonly journal: Journal,
  ) {
    this.state = journal.state;
    this.condition = new ConditionVariable(options.clock);
    this.link = new RunnerLink(options.port, () => this.handleLinkUpdate());
    this.heartbeat = new Heartbeat(options.clock, (elapsedMs) => this.handleHeartbeat(elapsedMs));

    const context: BridgeContext = {
      state: journal.state,
      link: this.link,
      clock: options.clock,
      commit: (events, nowMs) => this.commit(events, nowMs),
      awaitRunnerReply: (reply) => this.awaitRunnerReply(reply),
      wakeLoop: () => this.wakeLoop(),
      stop: (stop) => void this.stop(stop),
      setError: (message) => this.setError(message),
    };
    this.requests = new RequestProcessor(context);
    this.reports = new ReportProcessor(context);
    this.ticks = new TickScheduler(context, options.pace, this.recentReadings);
  }

  /** Starts a new epoch, offline until a runner attaches. Throws if the log is corrupt or the append fails. */
  static async start(options: SourceBridgeOptions): Promise<SourceBridge> {
    const journal = await Journal.open(options.log, options.source);
    const startEvents = decideStart(journal.state, options.setup, options.holdpointVersion);
    const events = await journal.commit(startEvents, options.clock.getTimeMs());

    const bridge = new SourceBridge(options, journal);
    options.onCommit?.(events);
    bridge.link.detach(journal.state.data.epoch);
    bridge.handleHeartbeat(0);
    return bridge;
  }

  /** False after termination and while the log cannot be written, when `state` no longer describes the machine. */
  get isAvailable(): boolean {
    return !this.termination && !this.journal.writeError;
  }

  /** Advances a free-running source to the current time for one observer. Resolves even if it cannot. */
  catchUpWithClock(): Promise<void> {
    const isServed = this.ticks.registerObserver();
    if (!this.journal.needsCatchUp) this.wakeLoop();
    return this.waitUntil(() => isServed() || this.journal.needsCatchUp, CATCH_UP_TIMEOUT_MS);
  }

  /** Enqueues a request. Resolves once its events, or its refusal, are durable, or if it is aborted before that. */
  async submit(context: RequestContext, signal?: AbortSignal): Promise<Answer<RequestOutcome>> {
    if (this.termination || this.isClosing) return buildTerminationRefusal(this.termination ?? CLOSING);
    if (signal?.aborted) return CANCELLED;

    const { promise, resolve } = Promise.withResolvers<Answer<RequestOutcome>>();
    const queued = { context, resolve };
    using _listener = signal && addAbortListener(signal, () => this.requests.cancel(queued));
    this.requests.enqueue(queued);
    return await promise;
  }

  /** Sends `stop` synchronously. Resolves once the machine is recorded at rest, or after `STOP_TIMEOUT_MS`. */
  async stop(stop: Stop): Promise<StopReceipt> {
    const isAcknowledged = this.link.sendStop(stop);
    this.reports.enqueueStop(stop);
    this.wakeLoop();

    let recorded = false;
    await this.condition.waitUntil(() => {
      recorded ||= this.reports.isStopRecorded(stop);
      const isAtRest = recorded && this.state.data.run === null;
      return isAcknowledged() && (isAtRest || this.journal.needsCatchUp || this.termination !== undefined);
    }, STOP_TIMEOUT_MS);

    return { source: this.options.source, stop_id: stop.stop_id, held: isAcknowledged(), recorded };
  }

  /** Resolves when `predicate` is true, on termination or abort, or after `timeoutMs`. */
  waitUntil(predicate: () => boolean, timeoutMs: number, signal?: AbortSignal): Promise<void> {
    return this.condition.waitUntil(() => predicate() || this.termination !== undefined, timeoutMs, signal);
  }

  /** Stops any motion and records a clean shutdown. After a timeout, the next start is unclean. */
  async close(): Promise<void> {
    this.isClosing = true;
    this.wakeLoop();
    await this.waitUntil(() => false, SHUTDOWN_TIMEOUT_MS);
    this.terminate(CLOSED);
  }

  /** Ends the bridge immediately, with no further append. */
  terminate(reason: TerminationReason): void {
    if (this.termination) return;

    this.termination = reason;
    this.errorMessage = reason.message;
    if (reason.cause !== "closed") this.options.onError?.(reason.stack ?? reason.message);

    this.heartbeat.stop();
    this.link.detach();
    this.requests.refuseAll(buildTerminationRefusal(reason));
    this.condition.notifyAll();
  }

  private wakeLoop(): void {
    this.hasWork = true;
    this.scheduleHeartbeat();
    if (!this.isLooping) void this.runLoop();
  }

  private async runLoop(): Promise<void> {
    this.isLooping = true;
    try {
      while (this.hasWork && !this.termination) {
        this.hasWork = false;
        await this.processPendingWork();
      }
    } catch (error) {
      this.handleLoopError(error);
    }
    this.isLooping = false;
    this.scheduleHeartbeat();
  }

  /** Processes each kind of work once, in priority order. Every commit causes another iteration. */
  private async processPendingWork(): Promise<void> {
    const { journal, link, reports, requests } = this;

    if (journal.needsCatchUp) {
      await this.catchUpWithLog();
      // The interruption starts a new epoch, which fences any append still in flight.
      link.failure = { code: "log_fault", message: this.errorMessage as string };
    }
    if (reports.hasUnrecordedStops) await reports.recordStops();
    if (link.failure) await this.handleLinkFailure(link.failure);
    if (link.handshake) await reports.attachRunner(link.handshake);
    if (link.progress.length > 0) await reports.recordProgress();

    const timedCommit = requests.commitTimedEvents();
    if (timedCommit) await timedCommit;
    if (journal.eventsSinceCheckpoint >= (this.options.checkpointInterval ?? CHECKPOINT_INTERVAL)) {
      await this.writeCheckpoint();
    }

    if (this.isPreempted()) return;
    await (this.isClosing ? this.shutDown() : this.serveRequests());
  }

  /** While true, no request may be decided: the state lacks a stop, or the runner is untrusted. */
  private isPreempted(): boolean {
    return this.reports.hasUnrecordedStops || this.link.failure !== undefined || this.termination !== undefined;
  }

  private async commit(uncommitted: readonly UncommittedEvent[], nowMs = this.options.clock.getTimeMs()) {
    if (this.termination) throw new AppendFailedError(this.termination.message);

    // Read before the append, so that the runner rejects the order if a stop arrives during it.
    const moveContext = { stop_id: this.link.latestStopId, pace: this.options.pace };
    const events = await this.journal.commit(uncommitted, nowMs);

    for (const event of events) {
      const order = buildOrder(this.state, event, moveContext);
      if (order) this.link.sendOrder(order);
    }
    this.publishCommit(events);
    return events;
  }

  private publishCommit(events: readonly Event[]): void {
    this.hasWork = true;
    this.requests.discardStaleJobs();
    this.ticks.handleCommit(events);
    for (const event of events) {
      const fault = getFaultText(event);
      if (fault) this.options.onError?.(fault);
    }
    this.options.onCommit?.(events);
    this.condition.notifyAll();
  }

  private async serveRequests(): Promise<void> {
    const { state, requests } = this;
    const active = state.proposals.getActive();

    if (active?.status.state === "approved") await requests.checkApprovedProposal(active);
    else if (state.data.machine?.description.free_running && !state.data.run && !requests.hasJobs) {
      await this.ticks.advanceIfDue(!requests.queue.isEmpty);
      this.condition.notifyAll();
    }
    if (this.isPreempted() || !(await requests.processNextRequest())) return;

    this.hasWork = true;
    // A decision need not wait for I/O, so a long queue could otherwise keep a stop from being read.
    if (requests.hasBacklog) await yieldToEventLoop(this.options.clock);
  }

  private async awaitRunnerReply<Result>(reply: Promise<Result | undefined>): Promise<Result | undefined> {
    this.scheduleHeartbeat();
    const result = await reply;
    return this.isPreempted() ? undefined : result;
  }

  private handleLinkUpdate(): void {
    this.reports.collectRunnerStops();
    this.condition.notifyAll();
    if (!this.journal.needsCatchUp) this.wakeLoop();
  }

  private async handleLinkFailure(failure: LinkFailure): Promise<void> {
    if (failure.code !== "stale_epoch") return await this.reports.recordInterruption(failure.code, failure.message);

    // If the log shows no newer owner, it has lost its tail.
    await this.catchUpWithLog();
    throw new CorruptLogError(this.options.source, this.state.data.seq + 1, `the runner has seen event ${failure.seq}`);
  }

  private async catchUpWithLog(): Promise<void> {
    const events = await this.journal.catchUp();
    if (events.some(({ type }) => type === "source_started")) {
      this.terminate(OWNERSHIP_LOST);
      throw new AppendFailedError(OWNERSHIP_LOST.message);
    }
    this.publishCommit(events);
  }

  private async writeCheckpoint(): Promise<void> {
    if (!this.termination) this.publishCommit(await this.journal.writeCheckpoint(this.options.clock));
  }

  private async shutDown(): Promise<void> {
    const { state, reports } = this;

    if (state.proposals.getActive() && !state.stop) {
      const message = "The bridge was shut down while the machine was moving.";
      return void this.stop({ stop_id: `stop_shutdown_${state.data.seq}`, by: "bridge", code: "shutdown", message });
    }
    if (state.data.run && this.link.isAttached) return;

    await this.commit([...this.requests.refusalLimiter.takeDueCounts(Infinity), { type: "source_shut_down" }]);
    await this.writeCheckpoint();
    if (reports.hasUnrecordedStops) await reports.recordStops();
    this.terminate(CLOSED);
  }

  /** A failed append is retried at the next heartbeat or request. Any other error stops the machine and is fatal. */
  private handleLoopError(error: unknown): void {
    if (this.termination) return;

    if (error instanceof AppendFailedError) {
      const refusal = error.toRefusal();
      this.setError(refusal.error.message);
      this.requests.refuseAll(refusal);
      this.link.detach();
      this.condition.notifyAll();
      return;
    }

    const reason = classifyFatalError(error);
    const message = sanitizeText(reason.message);
    this.link.sendStop({ stop_id: `stop_broken_${this.state.data.seq}`, by: "bridge", code: "fault", message });
    this.terminate(reason);
  }

  private setError(message: string | null): void {
    if (message !== null && message !== this.errorMessage) this.options.onError?.(message);
    this.errorMessage = message;
  }

  private scheduleHeartbeat(): void {
    this.heartbeat.schedule(this.link.isAwaitingReply || (this.link.isAttached && this.state.data.run !== null));
  }

  private handleHeartbeat(elapsedMs: number): void {
    this.link.handleHeartbeat(elapsedMs);
    this.reports.confirmRecorded({ poll: true });
    this.wakeLoop();
  }
}
