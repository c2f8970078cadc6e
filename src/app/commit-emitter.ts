import { inspect } from "node:util";
import type { Event } from "../events/events.js";

export type CommitListener = (events: readonly Event[]) => void;

export class CommitEmitter {
  private readonly listeners = new Set<CommitListener>();
  private stopFeed: (() => void) | undefined;

  /**
   * `onError` receives what a listener throws or rejects with. `startFeed` is called for the first listener; its result
   * is called when the last one unsubscribes.
   */
  constructor(
    private readonly onError: ((detail: object, message: string) => void) | undefined,
    private readonly startFeed?: (emit: CommitListener) => () => void,
  ) {}

  /** Never throws, since the commit is durable whatever a listener does. */
  readonly emit: CommitListener = (events) => {
    const reportError = (error: unknown) =>
      this.onError?.({ source: events[0]?.source }, `a subscriber failed: ${inspect(error)}`);
    for (const listener of this.listeners) Promise.try(listener, events).catch(reportError);
  };

  readonly subscribe = (listener: CommitListener): (() => void) => {
    this.listeners.add(listener);
    this.stopFeed ??= this.startFeed?.(this.emit);

    return () => {
      this.listeners.delete(listener);
      if (this.listeners.size === 0) this[Symbol.dispose]();
    };
  };

  [Symbol.dispose](): void {
    this.stopFeed?.();
    this.stopFeed = undefined;
  }
}
