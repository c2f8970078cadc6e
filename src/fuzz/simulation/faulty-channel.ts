import { type ChannelFault, FaultInjector } from "../faults.js";
import type { RunContext } from "./run-context.js";

/** One direction between a source's bridges and its runner. Each delivery is one step. */
export class FaultyChannel<Message extends { type: string }> {
  readonly injector = new FaultInjector<ChannelFault>();
  private downUntilMs = 0;
  private sent = 0;
  private delivered = 0;

  constructor(
    private readonly context: RunContext,
    private readonly recipient: string,
    private readonly deliver: (message: Message) => void,
  ) {}

  send(message: Message): void {
    const { clock, conditions } = this.context;
    if (clock.getMonotonicMs() < this.downUntilMs) return;

    const copy = conditions.as_json ? JSON.parse(JSON.stringify(message)) : message;
    const plan = this.injector.pollFault();
    if (!plan) return void this.scheduleDelivery(copy, 0);

    const { fault, ms } = plan;
    this.context.recordFault(fault, fault === "message is lost" ? 0 : ms, `${message.type}, to the ${this.recipient}`);
    if (fault === "wire is cut") this.downUntilMs = clock.getMonotonicMs() + ms;
    if (fault === "message is doubled") this.scheduleDelivery(copy, 0);
    if (fault === "message is doubled" || fault === "message is late") this.scheduleDelivery(copy, ms);
  }

  private scheduleDelivery(message: Message, delayMs: number) {
    const { context } = this;
    const sequence = ++this.sent;

    context.clock.setTimeout(context.conditions.latency_ms + delayMs, () => {
      if (sequence < this.delivered) context.recordFault("messages are reordered", 0, `a late ${message.type} arrives`);
      this.delivered = Math.max(this.delivered, sequence);
      this.deliver(message);
    });
  }
}
