import { type Publisher, publishJson } from "./messages.js";

/**
 * Sends messages in order, at most once. Those of one event loop iteration share a socket write,
 * which costs far more than a message.
 */
export class Outbox {
  private readonly queue: [subject: string, json: string][] = [];
  private lastErrorMessage: string | undefined;

  constructor(
    private readonly connection: Publisher,
    /** Called for a message that cannot be sent, but not again for its resends. */
    private readonly onError: (message: string) => void,
  ) {}

  send(subject: string, message: unknown): void {
    if (this.queue.push([subject, JSON.stringify(message)]) === 1) setImmediate(() => this.flush());
  }

  /** Bypasses the queue. Returns false if the message was not sent. */
  sendImmediately(subject: string, message: unknown, reply?: string): boolean {
    return this.publish(subject, JSON.stringify(message), reply);
  }

  flush(): void {
    for (const [subject, json] of this.queue.splice(0)) this.publish(subject, json);
  }

  private publish(subject: string, json: string, reply?: string): boolean {
    try {
      publishJson(this.connection, subject, json, reply);
      return true;
    } catch (error) {
      const errorMessage = `Cannot publish to ${subject}: ${(error as Error).message}.`;
      if (errorMessage !== this.lastErrorMessage) this.onError(errorMessage);
      this.lastErrorMessage = errorMessage;
      return false;
    }
  }
}
