import type { Event } from "../../src/events/events.js";
import type { Head, StoredEvent } from "../../src/log/log.js";
import { MemoryLog } from "../../src/log/memory-log.js";

type EventFilter = Event["type"] | undefined;
type Fault = (events: Event[], store: () => Promise<void>) => Promise<void>;

/**
 * An in-memory log whose appends can fail. Each fault method returns a function that clears the fault, and affects only
 * commits that contain `eventType`, if it is given.
 */
export class FaultInjectingLog extends MemoryLog {
  /** Each commit that was stored, of every source. */
  readonly commits: Event[][] = [];
  private fault: Fault | undefined;

  override async append(source: string, after: Head, stored: readonly StoredEvent[]) {
    const events: Event[] = stored.map(({ text }) => JSON.parse(text));
    const store = async () => {
      await super.append(source, after, stored);
      this.commits.push(events);
    };
    await (this.fault ? this.fault(events, store) : store());
  }

  /** Rejects appends without storing them. */
  failAppends(eventType?: EventFilter): () => void {
    return this.injectFault(eventType, () => Promise.reject(new Error("the disk is full")));
  }

  /** Stores appends, then rejects them. */
  loseReplies(eventType?: EventFilter): () => void {
    return this.injectFault(eventType, (store) => store().then(() => Promise.reject(new Error("the reply was lost"))));
  }

  /** Blocks appends until the fault is cleared. */
  stallAppends(eventType?: EventFilter): () => void {
    const { promise: resumed, resolve: resume } = Promise.withResolvers<void>();
    const clearFault = this.injectFault(eventType, (store) => resumed.then(store));

    return () => {
      clearFault();
      resume();
    };
  }

  private injectFault(eventType: EventFilter, fault: (store: () => Promise<void>) => Promise<void>): () => void {
    this.fault = (events, store) =>
      !eventType || events.some(({ type }) => type === eventType) ? fault(store) : store();
    return () => {
      this.fault = undefined;
    };
  }
}
