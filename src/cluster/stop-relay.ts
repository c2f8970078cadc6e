import { ConditionVariable } from "../bridge/condition-variable.js";
import type { Stop } from "../events/motion.js";
import type { StopReceipt } from "../protocol/replies.js";
import { PROTOCOL_VERSION, Report, type ToRunner } from "../protocol/runner-messages.js";
import type { CancelTimer, Clock } from "../runner/clock.js";

/** Slightly longer than the owner's stop timeout. */
const REPLY_TIMEOUT_MS = 1100;
const RESEND_MS = { awaited: 50, background: 500 };
const MAX_STOPS = 32;

/** Connects any node to a source's runner, independently of the owner and the log. */
export interface RunnerChannel {
  send(message: ToRunner): void;
  /** Returns a function that unsubscribes. */
  subscribe(listener: (message: unknown) => void): () => void;
}

interface RelayedStop {
  stop: Stop;
  held: boolean;
  recorded: boolean;
  isCallPending: boolean;
  hasCallReturned: boolean;
  cancelResend?: CancelTimer;
}

/** Sends each stop directly to the runner, and to the owner until it is recorded. */
export class StopRelay {
  private readonly stops = new Map<string, RelayedStop>();
  private readonly condition: ConditionVariable;
  private unsubscribe: (() => void) | undefined;

  constructor(
    private readonly source: string,
    private readonly channel: RunnerChannel,
    /** Resolves with undefined if no owner replies. */
    private readonly sendToOwner: (stop: Stop) => Promise<StopReceipt | undefined>,
    private readonly clock: Clock,
  ) {
    this.condition = new ConditionVariable(clock);
  }

  /** Publishes `stop` synchronously. */
  async stop(stop: Stop): Promise<StopReceipt> {
    const relayed: RelayedStop = { stop, held: false, recorded: false, isCallPending: false, hasCallReturned: false };
    this.stops.set(stop.stop_id, relayed);
    this.unsubscribe ??= this.channel.subscribe((message) => this.handleReport(message));

    // On overflow the second stop is dropped, since the first halted the machine.
    if (this.stops.size > MAX_STOPS) this.removeStop([...this.stops.values()][1] as RelayedStop);
    this.sendStop(relayed, this.clock.getMonotonicMs() + REPLY_TIMEOUT_MS);

    await this.condition.waitUntil(
      () => relayed.recorded || (relayed.held && relayed.hasCallReturned),
      REPLY_TIMEOUT_MS,
    );
    return { source: this.source, stop_id: stop.stop_id, held: relayed.held, recorded: relayed.recorded };
  }

  close(): void {
    for (const relayed of this.stops.values()) this.removeStop(relayed);
  }

  private sendStop(relayed: RelayedStop, deadlineMs: number): void {
    if (!relayed.held) this.channel.send({ v: PROTOCOL_VERSION, type: "stop", stop: relayed.stop });

    const delayMs = RESEND_MS[this.clock.getMonotonicMs() < deadlineMs ? "awaited" : "background"];
    relayed.cancelResend = this.clock.setTimeout(delayMs, () => this.sendStop(relayed, deadlineMs));
    if (!relayed.isCallPending) void this.notifyOwner(relayed);
  }

  private async notifyOwner(relayed: RelayedStop): Promise<void> {
    relayed.isCallPending = true;
    const receipt = await this.sendToOwner(relayed.stop);

    Object.assign(relayed, { isCallPending: false, hasCallReturned: true });
    relayed.held ||= receipt?.held === true;
    relayed.recorded = receipt?.recorded === true;

    if (relayed.recorded) this.removeStop(relayed);
    this.condition.notifyAll();
  }

  /** Ignores a runner with no order in its epoch, which may be a standby. */
  private handleReport(message: unknown): void {
    const report = Report.safeParse(message).data;
    const relayed = report?.held === undefined ? undefined : this.stops.get(report.held);
    if (!report || !relayed || report.order_id <= report.epoch) return;

    relayed.held = true;
    this.condition.notifyAll();
  }

  private removeStop({ stop, cancelResend }: RelayedStop): void {
    cancelResend?.();
    this.stops.delete(stop.stop_id);
    if (this.stops.size > 0) return;

    this.unsubscribe?.();
    this.unsubscribe = undefined;
  }
}
