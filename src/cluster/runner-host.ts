import { ConditionVariable } from "../bridge/condition-variable.js";
import type { RunnerPort } from "../bridge/runner-link.js";
import { sanitizeText } from "../events/values.js";
import { type FromRunner, PROTOCOL_VERSION, type ToRunner } from "../protocol/runner-messages.js";
import type { Clock } from "../runner/clock.js";
import type { RunnerGoneMessage } from "./remote-runner.js";

/** A detached owner sends `hello` twice a second. */
const MAX_UNANSWERED_HELLOS = 4;
const HELLO_INTERVAL_MS = 400;
const HOLD_TIMEOUT_MS = 2000;

/**
 * Relays messages to and from one runner in an adapter process. Replaces the runner if it hangs, and stops its motion
 * before shutdown.
 */
export class RunnerHost {
  private runner: string | undefined;
  private helloCount = 0;
  private lastHelloMs = -Infinity;
  /** Set until the motion's end is recorded. `itemCount` is set once it has ended. */
  private motion: { order_id: number; itemCount?: number } | undefined;
  private isClosed = false;
  private readonly condition: ConditionVariable;

  constructor(
    private readonly port: RunnerPort,
    private readonly publish: (message: FromRunner | RunnerGoneMessage) => void,
    private readonly clock: Clock,
  ) {
    this.condition = new ConditionVariable(clock);
    port.listen(
      (message) => this.forwardReport(message as FromRunner),
      (cause) => this.reportExit(cause),
    );
  }

  /** `raw` is not validated here; the runner validates it. */
  receive(raw: unknown): void {
    const message = raw as ToRunner | null | undefined;
    if (!message || this.isClosed) return;

    this.port.send(message);
    if (message.type === "hello") this.countHello();
    if (!this.runner || (message as { runner?: string }).runner !== this.runner) return;

    if (message.type === "move") this.motion = { order_id: message.order_id };
    if (message.type === "restore" || this.confirmsMotionEnd(message)) this.clearMotion();
  }

  /** Drops later messages, or the owner would reattach the runner while other hosts are closing. */
  async close(): Promise<void> {
    if (this.motion && this.motion.itemCount === undefined) {
      const message = "The adapter was shut down while the machine was moving.";
      const stop_id = `stop_adapter_${this.motion.order_id}`;
      this.port.send({ v: PROTOCOL_VERSION, type: "stop", stop: { stop_id, by: "runner", code: "shutdown", message } });
    }

    await this.condition.waitUntil(() => this.motion === undefined, HOLD_TIMEOUT_MS);
    this.isClosed = true;
    this.reportExit("its adapter was shut down");
  }

  private forwardReport(message: FromRunner): void {
    this.runner = message.runner;
    this.helloCount = 0;

    const progress = message.type === "report" ? message.progress : undefined;
    const last = progress?.items.at(-1)?.kind;
    if (progress && progress.order_id === this.motion?.order_id && (last === "rest" || last === "abandoned")) {
      this.motion.itemCount = progress.from + progress.items.length;
    }
    this.publish(message);
  }

  private confirmsMotionEnd(message: ToRunner): boolean {
    const { order_id, itemCount } = this.motion ?? {};
    return message.type === "recorded" && message.order_id === order_id && message.count === itemCount;
  }

  /** A burst after a stall of this process counts once, since the runner had no time to reply. */
  private countHello(): void {
    const nowMs = this.clock.getMonotonicMs();
    if (nowMs - this.lastHelloMs < HELLO_INTERVAL_MS) return;

    this.lastHelloMs = nowMs;
    if (++this.helloCount > MAX_UNANSWERED_HELLOS) this.port.replace?.();
  }

  private reportExit(cause: string): void {
    const { runner } = this;
    if (runner) this.publish({ v: PROTOCOL_VERSION, type: "gone", runner, cause: sanitizeText(cause) });

    this.runner = undefined;
    this.helloCount = 0;
    this.clearMotion();
  }

  private clearMotion(): void {
    this.motion = undefined;
    this.condition.notifyAll();
  }
}
