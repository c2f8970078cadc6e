import { createHmac } from "node:crypto";

export const MAX_QUEUED_NOTIFICATIONS = 10_000;
const ATTEMPT_TIMEOUT_MS = 15_000;
const CLOSE_TIMEOUT_MS = 3000;
/** The delay after each failed attempt. Together they span about a day. */
const RETRY_DELAYS_S = [1, 5, 30, 120, 300, 1800, 7200, 18_000, 28_800, 28_800];
/** A message blocks its queue for this many attempts, so that a brief failure keeps the order. */
const ORDERED_ATTEMPTS = 3;
const MAX_RETRY_AFTER_MS = 86_400_000;
const THROTTLING_STATUSES = [429, 502, 504];
const MAX_THROTTLE_MS = 5000;

export interface WebhookTarget {
  url: URL;
  key: Buffer;
}

export interface WebhookMessage {
  /** The signed content is dot-separated, so it must contain no dot. */
  id: string;
  body: string;
  /** When it stops being worth a retry, in epoch milliseconds. */
  expiresAtMs: number;
}

type Delivery = WebhookMessage & { attemptCount: number; dueAtMs: number };

interface Queue {
  deliveries: Delivery[];
  inFlight?: Delivery;
  timer?: NodeJS.Timeout;
}

/** Signs, posts and retries messages as Standard Webhooks specifies. Every undelivered message is reported to `onError`. */
export class WebhookSender {
  private readonly queues = new Map<string, Queue>();
  private readonly abortController = new AbortController();
  private pausedUntilMs = 0;
  private state: "open" | "closing" | "disabled" = "open";

  constructor(
    private readonly target: WebhookTarget,
    private readonly onError: (message: string) => void,
  ) {}

  /** Messages of one `queueName` are sent one at a time, and never wait for those of another. */
  enqueue(queueName: string, message: WebhookMessage): void {
    if (this.state !== "open") return;
    const queue = this.queues.getOrInsertComputed(queueName, () => ({ deliveries: [] }));

    if (queue.deliveries.push({ ...message, attemptCount: 0, dueAtMs: 0 }) > MAX_QUEUED_NOTIFICATIONS) {
      const dropped = queue.deliveries.splice(queue.deliveries[0] === queue.inFlight ? 1 : 0, 1);
      this.reportUndelivered(dropped, `dropped from a queue of over ${MAX_QUEUED_NOTIFICATIONS}`);
    }
    this.scheduleNext(queue);
  }

  /** Gives each queued message a last attempt, within `CLOSE_TIMEOUT_MS`. */
  close(): void {
    if (this.state !== "open") return;
    this.state = "closing";
    setTimeout(() => this.abortController.abort(), CLOSE_TIMEOUT_MS).unref();
    for (const queue of this.queues.values()) this.scheduleNext(queue);
  }

  private scheduleNext(queue: Queue): void {
    clearTimeout(queue.timer);
    const { deliveries } = queue;
    if (queue.inFlight || deliveries.length === 0) return;

    const nowMs = Date.now();
    const canSendBeforeClose = !this.abortController.signal.aborted && nowMs >= this.pausedUntilMs;
    if (this.state === "disabled" || (this.state === "closing" && !canSendBeforeClose)) {
      this.reportUndelivered(deliveries.splice(0), this.state === "disabled" ? "HTTP 410" : "the server shut down");
      return;
    }

    const next =
      deliveries.find(({ attemptCount }) => attemptCount < ORDERED_ATTEMPTS) ??
      deliveries.reduce((earliest, each) => (each.dueAtMs < earliest.dueAtMs ? each : earliest));
    const delayMs = this.state === "closing" ? 0 : Math.max(next.dueAtMs, this.pausedUntilMs) - nowMs;
    if (delayMs > 0) queue.timer = setTimeout(() => this.scheduleNext(queue), delayMs);
    else void this.attemptDelivery(queue, next);
  }

  private async attemptDelivery(queue: Queue, delivery: Delivery): Promise<void> {
    queue.inFlight = delivery;
    // Jitter keeps the retries of several nodes apart.
    const delayMs =
      (RETRY_DELAYS_S[delivery.attemptCount++] ?? Number.POSITIVE_INFINITY) * (1000 + 100 * Math.random());
    const failure = await this.postMessage(delivery).then(
      (response) => this.handleResponse(response, delayMs),
      (error: Error) => ((error.cause ?? error) as Error).message,
    );
    queue.inFlight = undefined;

    delivery.dueAtMs = Math.max(Date.now() + delayMs, this.pausedUntilMs);
    if (failure === undefined || this.state !== "open" || delivery.dueAtMs >= delivery.expiresAtMs) {
      queue.deliveries.splice(queue.deliveries.indexOf(delivery), 1);
      if (failure !== undefined) this.reportUndelivered([delivery], failure);
    } else if (delivery.attemptCount === ORDERED_ATTEMPTS) {
      this.onError(`webhook ${delivery.id} has failed ${ORDERED_ATTEMPTS} times and will be retried: ${failure}`);
    }
    this.scheduleNext(queue);
  }

  /** Applies the response to every queue. Returns an error message, or `undefined` on success. */
  private handleResponse({ ok, status, headers }: Response, retryDelayMs: number): string | undefined {
    if (ok) return undefined;

    if (status === 410 && this.state !== "disabled") {
      this.state = "disabled";
      this.onError("the webhook receiver answered 410 Gone; nothing more is sent to it until the next start");
      for (const queue of this.queues.values()) this.scheduleNext(queue);
    }
    const throttleMs = THROTTLING_STATUSES.includes(status) ? Math.min(retryDelayMs, MAX_THROTTLE_MS) : 0;
    const pauseMs = Math.min(parseRetryAfterMs(headers.get("retry-after")) || throttleMs, MAX_RETRY_AFTER_MS);
    this.pausedUntilMs = Math.max(this.pausedUntilMs, Date.now() + pauseMs);
    return `HTTP ${status}`;
  }

  private async postMessage({ id, body }: WebhookMessage): Promise<Response> {
    const timestamp = String(Math.floor(Date.now() / 1000));
    const signature = createHmac("sha256", this.target.key).update(`${id}.${timestamp}.${body}`).digest("base64");

    const response = await fetch(this.target.url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": `v1,${signature}`,
      },
      body,
      redirect: "manual",
      signal: AbortSignal.any([this.abortController.signal, AbortSignal.timeout(ATTEMPT_TIMEOUT_MS)]),
    });
    await response.body?.cancel();
    return response;
  }

  private reportUndelivered(deliveries: Delivery[], cause: string): void {
    for (const { id } of deliveries) this.onError(`webhook ${id} was not delivered: ${cause}`);
  }
}

/** `header` is a count of seconds or an HTTP date. Returns NaN for anything else. */
function parseRetryAfterMs(header: string | null): number {
  return /^\d+$/.test(header ?? "") ? Number(header) * 1000 : Date.parse(header ?? "") - Date.now();
}
