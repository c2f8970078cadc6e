export type CancelTimer = () => void;

/** The only time source of the bridge and the runner, so that the fuzzer can simulate it. */
export interface Clock {
  /** The wall clock in epoch milliseconds. It may jump either way. */
  getTimeMs(): number;
  /** Milliseconds from an arbitrary origin. It never decreases. */
  getMonotonicMs(): number;
  setTimeout(delayMs: number, callback: () => void): CancelTimer;
  /** Runs `callback` after the pending messages. */
  setImmediate(callback: () => void): void;
}

export const systemClock: Clock = {
  getTimeMs: () => Date.now(),
  getMonotonicMs: () => performance.now(),
  setTimeout(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
  setImmediate: (callback) => void setImmediate(callback),
};

/** Resolves after the pending messages, such as a stop, have been handled. */
export function yieldToEventLoop(clock: Clock): Promise<void> {
  return new Promise((resolve) => clock.setImmediate(resolve));
}
