import type { UncommittedEvent } from "../events/events.js";

export const REFUSALS_RECORDED_PER_MINUTE = 120;
/** The refusal that passes this size is the last of its window to get its own event. */
export const REFUSAL_BYTES_PER_MINUTE = 512 * 1024;
const WINDOW_MS = 60_000;

type CountEvent = Extract<UncommittedEvent, { type: "refusals_counted" }>;

interface Window {
  startMs: number;
  refusalCount: number;
  byteCount: number;
  counts: CountEvent["counts"];
}

/** Aggregates a requester's refusals above either limit into one `refusals_counted` event per minute. */
export class RefusalRateLimiter {
  private readonly windows = new Map<string, Window>();

  /** Returns true if the refusal gets its own `events`. Otherwise counts it. */
  admitRefusal(by: string, code: string, nowMs: number, events: readonly UncommittedEvent[]): boolean {
    const window = this.getWindow(by, nowMs);
    const isAdmitted =
      window.refusalCount++ < REFUSALS_RECORDED_PER_MINUTE && window.byteCount < REFUSAL_BYTES_PER_MINUTE;

    if (isAdmitted) window.byteCount += Buffer.byteLength(JSON.stringify(events));
    else this.countRefusals(by, code, nowMs);
    return isAdmitted;
  }

  countRefusals(by: string, code: string, nowMs: number, count = 1): void {
    const { counts } = this.getWindow(by, nowMs);
    counts[code] = (counts[code] ?? 0) + count;
  }

  /** Closes the windows that have ended at `nowMs`, and returns their counts. */
  takeDueCounts(nowMs: number): CountEvent[] {
    const events: CountEvent[] = [];

    for (const [by, { startMs, counts }] of this.windows) {
      if (nowMs - startMs < WINDOW_MS) continue;
      this.windows.delete(by);
      if (Object.keys(counts).length > 0) events.push({ type: "refusals_counted", by, counts });
    }
    return events;
  }

  /** Adds counts whose commit failed to the next window. */
  restoreCounts(events: readonly CountEvent[], nowMs: number): void {
    for (const { by, counts } of events) {
      for (const [code, count] of Object.entries(counts)) this.countRefusals(by, code, nowMs, count);
    }
  }

  private getWindow(by: string, nowMs: number) {
    return this.windows.getOrInsertComputed(by, () => ({ startMs: nowMs, refusalCount: 0, byteCount: 0, counts: {} }));
  }
}
