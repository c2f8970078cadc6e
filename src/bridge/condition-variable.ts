import { addAbortListener } from "node:events";
import type { Clock } from "../runner/clock.js";

/** Code that changes the state that a predicate reads must call `notifyAll`. */
export class ConditionVariable {
  private readonly waiters = new Set<{ predicate(): boolean; release(): void }>();

  constructor(private readonly clock: Clock) {}

  /** Resolves when `predicate` is true, after `timeoutMs`, or on abort. */
  async waitUntil(predicate: () => boolean, timeoutMs: number, signal?: AbortSignal): Promise<void> {
    if (predicate() || signal?.aborted) return;

    const { promise, resolve } = Promise.withResolvers<void>();
    const release = () => {
      this.waiters.delete(waiter);
      cancelTimer();
      resolve();
    };
    const waiter = { predicate, release };
    const cancelTimer = this.clock.setTimeout(timeoutMs, release);
    this.waiters.add(waiter);
    using _listener = signal && addAbortListener(signal, release);
    await promise;
  }

  notifyAll(): void {
    for (const waiter of this.waiters) if (waiter.predicate()) waiter.release();
  }
}
