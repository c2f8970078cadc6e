import type { CancelTimer, Clock } from "../runner/clock.js";

interface Timer {
  dueMs: number;
  action(): void;
}

/** A clock that advances only in `fireNextTimer`. */
export class SimulatedClock implements Clock {
  private elapsedMs = 0;
  /** In firing order. */
  private readonly timers: Timer[] = [];

  constructor(private wallOffsetMs = Date.UTC(2030, 0, 1)) {}

  getTimeMs(): number {
    return this.wallOffsetMs + this.elapsedMs;
  }

  getMonotonicMs(): number {
    return this.elapsedMs;
  }

  setTimeout(delayMs: number, action: () => void): CancelTimer {
    const timer = { dueMs: this.elapsedMs + delayMs, action };
    this.timers.splice(this.timers.findLastIndex(({ dueMs }) => dueMs <= timer.dueMs) + 1, 0, timer);

    return () => {
      const index = this.timers.indexOf(timer);
      if (index >= 0) this.timers.splice(index, 1);
    };
  }

  setImmediate(action: () => void): void {
    this.setTimeout(0, action);
  }

  shiftWallClock(offsetMs: number): void {
    this.wallOffsetMs += offsetMs;
  }

  /** Fires the next timer due by monotonic time `deadlineMs`. If there is none, advances to it and returns false. */
  fireNextTimer(deadlineMs: number): boolean {
    const [timer] = this.timers;
    if (!timer || timer.dueMs > deadlineMs) {
      this.elapsedMs = Math.max(this.elapsedMs, deadlineMs);
      return false;
    }

    this.timers.shift();
    this.elapsedMs = Math.max(this.elapsedMs, timer.dueMs);
    timer.action();
    return true;
  }
}
