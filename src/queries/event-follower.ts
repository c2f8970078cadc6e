import type { Event } from "../events/events.js";
import { type Answer, refuse, succeed } from "../events/refusal.js";
import { readEventRange } from "../log/chain.js";
import type { LogReader } from "../log/log.js";
import { formatCursor, getHeadPositions, parseCursor } from "./cursor.js";

/** A consumer that falls further behind is served from the log. */
export const MAX_BUFFERED_EVENTS = 2000;
/** Small enough not to delay a stop. */
const READ_BATCH_SIZE = 100;

export interface EventFeed {
  log: LogReader;
  subscribe(listener: (events: readonly Event[]) => void): () => void;
}

/** Delivers every event exactly once, in each source's order, from any cursor. */
export class EventFollower {
  private readonly buffer: Event[] = [];
  private endWait = () => {};
  private readonly unsubscribe: () => void;

  private constructor(
    private readonly feed: EventFeed,
    /** By source id: the last event that was buffered, and the last that is known to exist. */
    private readonly sources: Map<string, { number: number; seq: number; headSeq: number }>,
  ) {
    this.unsubscribe = feed.subscribe((events) => {
      for (const event of events) this.receiveEvent(event, this.buffer.length < MAX_BUFFERED_EVENTS);
      this.endWait();
    });
  }

  static async open(feed: EventFeed, cursor?: string): Promise<Answer<EventFollower>> {
    const sources = await feed.log.listSources();
    const heads = await getHeadPositions(feed.log, sources);
    const requested = cursor === undefined ? heads : parseCursor(cursor);
    if ([...requested].some(([number, seq]) => seq > (heads.get(number) ?? 0))) {
      return refuse("invalid_value", "`cursor` is past the end of this log. Start again without one.");
    }

    const entries = sources.map(
      ({ id, number }) => [id, { number, seq: requested.get(number) ?? 0, headSeq: 0 }] as const,
    );
    const follower = new EventFollower(feed, new Map(entries));
    await follower.refreshHeads().catch((error) => {
      follower.close();
      throw error;
    });
    return succeed(follower);
  }

  /** Returns the next events, or none after `timeoutMs`, with the cursor that resumes after them. */
  async takeEvents(timeoutMs: number): Promise<{ events: Event[]; cursor: string }> {
    await this.readMissedEvents();
    if (this.buffer.length === 0 && timeoutMs > 0) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, timeoutMs);
        this.endWait = () => resolve(clearTimeout(timer));
      });
      await this.readMissedEvents();
    }
    const positions = new Map(this.sources.values().map(({ number, seq }) => [number, seq]));
    return { events: this.buffer.splice(0), cursor: formatCursor(positions) };
  }

  /** Detects commits whose notification was lost. */
  async refreshHeads(): Promise<void> {
    const refreshing = Array.from(this.sources, async ([id, source]) => {
      const head = await this.feed.log.getHead(id);
      source.headSeq = Math.max(source.headSeq, head?.seq ?? 0);
    });
    await Promise.all(refreshing);
  }

  close(): void {
    this.unsubscribe();
    this.endWait();
  }

  private receiveEvent(event: Event, canBuffer: boolean): void {
    const source = this.sources.get(event.source);
    if (!source) return;

    source.headSeq = Math.max(source.headSeq, event.seq);
    if (!canBuffer || event.seq !== source.seq + 1) return;
    source.seq = event.seq;
    this.buffer.push(event);
  }

  private async readMissedEvents(): Promise<void> {
    for (const [id, { seq, headSeq }] of this.sources) {
      if (seq >= headSeq || this.buffer.length >= MAX_BUFFERED_EVENTS) continue;

      const events = await readEventRange(this.feed.log, id, seq + 1, Math.min(headSeq, seq + READ_BATCH_SIZE));
      for (const event of events) this.receiveEvent(event, true);
    }
  }
}
