import type { RunnerPort } from "../../src/bridge/runner-link.js";
import type { FromRunner, ToRunner } from "../../src/protocol/runner-messages.js";
import type { Clock } from "../../src/runner/clock.js";

export type Message = ToRunner | FromRunner;
type MessageFilter = Message["type"] | ((message: Message) => unknown);
/** Returns the message to deliver, or undefined to drop it. */
type Interceptor = (message: Message) => Message | undefined;

/** Connects a bridge and a runner. Each message is serialized as JSON and delivered asynchronously. */
export class FakeTransport implements RunnerPort {
  /** Everything that either side has sent, whether or not it arrived. */
  readonly sent: Message[] = [];
  /** The number of calls to `replace`. */
  replacementCount = 0;
  runner: ((message: unknown) => void) | undefined;

  private bridge: { onMessage(message: unknown): void; onLost(cause: string): void } | undefined;
  private readonly interceptors = new Set<Interceptor>();

  constructor(private readonly clock: Clock) {}

  listen(onMessage: (message: unknown) => void, onLost: (cause: string) => void): void {
    this.bridge = { onMessage, onLost };
  }

  replace(): void {
    this.replacementCount++;
  }

  send(original: Message): void {
    const text = JSON.stringify(original);
    this.sent.push(JSON.parse(text));

    let message: Message | undefined = JSON.parse(text);
    for (const interceptor of this.interceptors) message &&= interceptor(message);
    if (message) this.inject(message);
  }

  /** Delivers `message`, bypassing the interceptors. Its type determines the direction. */
  inject(message: Message): void {
    const fromRunner = message.type === "report" || message.type === "rejected";
    this.clock.setImmediate(() => (fromRunner ? this.bridge?.onMessage(message) : this.runner?.(message)));
  }

  /** Applies `interceptor` to each message until the returned function is called. */
  intercept(interceptor: Interceptor): () => void {
    this.interceptors.add(interceptor);
    return () => void this.interceptors.delete(interceptor);
  }

  /** Drops the messages that match `filter` until the returned function is called. */
  drop(filter: MessageFilter = () => true): () => void {
    return this.intercept((message) => (matchesFilter(filter, message) ? undefined : message));
  }

  /** Buffers the messages that match `filter`. The returned function delivers them in order and ends buffering. */
  delay(filter: MessageFilter = () => true): () => void {
    const delayed: Message[] = [];
    const removeInterceptor = this.intercept((message) =>
      matchesFilter(filter, message) ? void delayed.push(message) : message,
    );

    return () => {
      removeInterceptor();
      for (const message of delayed.splice(0)) this.inject(message);
    };
  }

  getSent<Type extends Message["type"]>(type: Type) {
    return this.sent.filter((message): message is Extract<Message, { type: Type }> => message.type === type);
  }

  loseRunner(cause: string): void {
    this.runner = undefined;
    this.bridge?.onLost(cause);
  }

  /** Drops all messages, including those in flight. */
  disconnect(): void {
    this.runner = undefined;
    this.bridge = undefined;
  }
}

function matchesFilter(filter: MessageFilter, message: Message): boolean {
  return typeof filter === "string" ? message.type === filter : Boolean(filter(message));
}
