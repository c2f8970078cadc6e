import { LRUCache } from "lru-cache";
import type { InterruptionCode } from "../events/events.js";
import type { Stop } from "../events/motion.js";
import { sanitizeText } from "../events/values.js";
import type { Progress } from "../protocol/motion-reports.js";
import {
  getFromRunnerSchema,
  type Handshake,
  type Order,
  PROTOCOL_VERSION,
  type Report,
  type ToRunner,
} from "../protocol/runner-messages.js";
import { formatIssues, parseWithSchema } from "../protocol/validation.js";
import { JobTable } from "./job-table.js";

const SILENCE_TIMEOUT_MS = 2000;
const MAX_RESENT_STOPS = 32;

/** The transport to one source's runner. */
export interface RunnerPort {
  /** Must not throw, and need not deliver. */
  send(message: ToRunner): void;
  /** `onLost` reports the runner's exit, if the port can detect it. A later call replaces both listeners. */
  listen(onMessage: (message: unknown) => void, onLost: (cause: string) => void): void;
  /** Restarts an unresponsive runner. */
  replace?(): void;
}

type Unaddressed<Message> = Message extends unknown ? Omit<Message, "v" | "epoch" | "runner"> : never;
export type OrderBody = Unaddressed<Order>;

export type RunnerHandshake = Handshake & { runner: string };

export type LinkFailure =
  | { code: InterruptionCode; message: string }
  /** The runner has seen a later event than this epoch: there is a newer owner, or the log lost its tail. */
  | { code: "stale_epoch"; seq: number };

/**
 * The bridge's end of the runner protocol: resends unacknowledged messages, orders progress and detects timeouts. It
 * only buffers reports; the bridge decides on them.
 */
export class RunnerLink {
  /** Set until the bridge attaches or rejects the runner. */
  handshake: RunnerHandshake | undefined;
  failure: LinkFailure | undefined;
  /** The runner's latest stop, which a move order must name. */
  latestStopId: string | null = null;
  /** Stops that the runner does not know to be recorded. */
  runnerStops: Stop[] = [];
  /** The motion's next items, in order and not yet recorded. */
  progress: Progress[] = [];
  readonly jobs = new JobTable((message) => this.send(message));

  private epoch: number | undefined;
  private runner: string | undefined;
  private serial = 0;
  private silentMs = 0;
  /** The first is resent until it is acknowledged; the others wait. */
  private orders: OrderBody[] = [];
  private motion = { order_id: 0, count: 0 };
  private readonly unacknowledged = new LRUCache<string, { stop: Stop; index: number }>({ max: MAX_RESENT_STOPS });
  private lastSentStop = 0;
  private lastAckedStop = 0;

  constructor(
    private readonly port: RunnerPort,
    private readonly onUpdate: () => void,
  ) {
    port.listen(
      (message) => this.handleMessage(message),
      (cause) => this.failLink("runner_replaced", `The runner ended: ${cause}`),
    );
  }

  get isAttached(): boolean {
    return this.runner !== undefined;
  }

  /** True when the runner and the log have the same stops. */
  get areStopsSynchronized(): boolean {
    return this.unacknowledged.size === 0 && this.runnerStops.length === 0;
  }

  get isAwaitingReply(): boolean {
    return this.isAttached && (this.orders.length > 0 || !this.jobs.isEmpty || !this.areStopsSynchronized);
  }

  /** Resets the link. With an `epoch`, each heartbeat then sends `hello`. */
  detach(epoch?: number): void {
    this.jobs.abandonAll();
    this.epoch = epoch;
    this.runner = this.handshake = this.failure = undefined;
    this.serial = this.silentMs = 0;
    this.orders = [];
    this.progress = [];
    this.runnerStops = [];
    this.motion = { order_id: 0, count: 0 };
  }

  attach(runner: string): void {
    this.runner = runner;
    this.handshake = undefined;
  }

  /** The order's event must be durable already. */
  sendOrder(order: OrderBody): void {
    if (order.type === "move" || order.type === "recover") {
      this.motion = { order_id: order.order_id, count: 0 };
      this.progress = [];
    }
    if (this.orders.push(order) === 1) this.send(order);
  }

  /** Sends immediately. The returned predicate tests whether this or a later stop is acknowledged. */
  sendStop(stop: Stop): () => boolean {
    this.port.send({ v: PROTOCOL_VERSION, type: "stop", stop });

    const index = ++this.lastSentStop;
    this.unacknowledged.set(stop.stop_id, { stop, index });
    return () => this.lastAckedStop >= index;
  }

  markRecorded(count: number): void {
    this.progress.splice(0, count);
    this.motion.count += count;
  }

  confirmRecorded(seq: number, recordedStopIds: readonly string[], poll = false): void {
    const stop_ids = this.runnerStops.map(({ stop_id }) => stop_id).filter((id) => recordedStopIds.includes(id));
    this.send({ type: "recorded", seq, ...this.motion, stop_ids, poll: poll || stop_ids.length > 0 });
  }

  /** The timeout counts heartbeats, so that a stall of this process does not trigger it. */
  handleHeartbeat(elapsedMs: number): void {
    const oldestFirst = [...this.unacknowledged.values()].reverse();
    for (const { stop } of oldestFirst) this.port.send({ v: PROTOCOL_VERSION, type: "stop", stop });

    if (!this.isAttached) {
      if (this.epoch !== undefined) this.port.send({ v: PROTOCOL_VERSION, type: "hello", epoch: this.epoch });
      return;
    }

    this.silentMs += elapsedMs;
    if (this.silentMs > SILENCE_TIMEOUT_MS) {
      this.failLink("runner_silent", `The runner did not answer for ${SILENCE_TIMEOUT_MS / 1000} s.`);
      this.port.replace?.();
      return;
    }
    if (this.orders[0]) this.send(this.orders[0]);
    this.jobs.resendMissing();
  }

  rejectReport(validationError: string): void {
    this.failLink("bad_report", `The runner's report is invalid: ${validationError}.`);
  }

  private failLink(code: InterruptionCode, message: string): void {
    if (this.isAttached) this.detachWithFailure({ code, message: sanitizeText(message, 500) });
  }

  /** Until the next `detach`, only stops are sent and acknowledged. */
  private detachWithFailure(failure: LinkFailure): void {
    this.detach();
    this.failure = failure;
    this.onUpdate();
  }

  private send(body: Unaddressed<Extract<ToRunner, { runner: string }>>): void {
    const { epoch, runner } = this;
    if (epoch !== undefined && runner !== undefined) this.port.send({ v: PROTOCOL_VERSION, epoch, runner, ...body });
  }

  private handleMessage(raw: unknown): void {
    const parsed = parseWithSchema(getFromRunnerSchema(raw), raw);
    if ("issues" in parsed) {
      return void this.failLink("bad_report", `The runner sent a malformed report: ${formatIssues(parsed.issues, 2)}.`);
    }

    const message = parsed.value;
    if (this.isAttached && message.runner !== this.runner) return;
    if (message.type === "report" && message.held) {
      this.lastAckedStop = Math.max(this.lastAckedStop, this.unacknowledged.get(message.held)?.index ?? 0);
      this.unacknowledged.delete(message.held);
    }

    if (message.epoch !== this.epoch) return void this.onUpdate();
    if (message.type === "report") this.handleReport(message);
    else if (message.cause === "epoch") this.detachWithFailure({ code: "stale_epoch", seq: message.seq });
    else this.failLink("bad_report", "The runner's state is not the one in the log, so it refused an order.");
  }

  private handleReport(report: Report): void {
    // No order precedes attachment, so this epoch was used before and the log has lost its tail.
    if (!this.isAttached && report.order_id > report.epoch) {
      return void this.detachWithFailure({ code: "stale_epoch", seq: report.order_id });
    }

    if (!this.isAttached && !this.handshake && report.hello) {
      this.handshake = { ...report.hello, runner: report.runner };
      this.serial = 0;
    }
    if (report.runner !== (this.runner ?? this.handshake?.runner)) return void this.onUpdate();

    this.jobs.handleReport(report, report.serial > this.serial);
    if (report.serial > this.serial) {
      this.serial = report.serial;
      this.silentMs = 0;
      this.latestStopId = report.stop_id;
      this.runnerStops = report.unrecorded_stops;
    }

    if (this.orders[0] && report.order_id >= this.orders[0].order_id) {
      this.orders.shift();
      if (this.orders[0]) this.send(this.orders[0]);
    }
    if (report.progress?.order_id === this.motion.order_id) {
      const overlap = this.motion.count + this.progress.length - report.progress.from;
      if (overlap >= 0) this.progress.push(...report.progress.items.slice(overlap));
    }
    this.onUpdate();
  }
}
