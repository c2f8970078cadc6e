import { z } from "zod";
import type { RunnerPort } from "../bridge/runner-link.js";
import { Identifier, SafeText } from "../events/values.js";
import { PROTOCOL_VERSION, type ToRunner } from "../protocol/runner-messages.js";
import type { Clock } from "../runner/clock.js";
import type { RunnerChannel } from "./stop-relay.js";

/** Each resend costs the runner a dry run or a retransmission, and a late reply usually indicates load. */
const RESEND_INTERVAL_MS = 200;

/** Reports a runner's exit, so that the owner need not wait for a timeout. */
export const RunnerGoneMessage = z.strictObject({
  v: z.literal(PROTOCOL_VERSION),
  type: z.literal("gone"),
  runner: Identifier,
  cause: SafeText,
});
export type RunnerGoneMessage = z.infer<typeof RunnerGoneMessage>;

/** An owner's port to a runner in another process. */
export class RemoteRunner implements RunnerPort {
  private runnerId: string | undefined;
  private unsubscribe: (() => void) | undefined;
  private readonly lastSent = new Map<ToRunner["type"], { key: string; timeMs: number }>();

  constructor(
    private readonly channel: RunnerChannel,
    private readonly clock: Clock,
  ) {}

  send(message: ToRunner): void {
    if ("runner" in message) this.runnerId = message.runner;
    if (this.shouldSend(message)) this.channel.send(message);
  }

  listen(onMessage: (message: unknown) => void, onLost: (cause: string) => void): void {
    this.close();
    this.unsubscribe = this.channel.subscribe((message) => {
      const gone =
        (message as RunnerGoneMessage | undefined)?.type === "gone" && RunnerGoneMessage.safeParse(message).data;
      if (!gone) onMessage(message);
      else if (gone.runner === this.runnerId) onLost(gone.cause);
    });
  }

  close(): void {
    this.unsubscribe?.();
  }

  private shouldSend(message: ToRunner): boolean {
    const key = getThrottleKey(message);
    if (key === undefined) return true;

    const [last, timeMs] = [this.lastSent.get(message.type), this.clock.getMonotonicMs()];
    if (last?.key === key && timeMs - last.timeMs < RESEND_INTERVAL_MS) return false;

    this.lastSent.set(message.type, { key, timeMs });
    return true;
  }
}

/** Equal for a message and its resends. Undefined for messages that are never throttled. */
function getThrottleKey(message: ToRunner): string | undefined {
  if (message.type === "stop" || message.type === "hello") return undefined;
  if (message.type === "recorded") return message.poll && message.stop_ids.length === 0 ? "poll" : undefined;
  return `${message.epoch} ${"id" in message ? message.id : message.order_id}`;
}
