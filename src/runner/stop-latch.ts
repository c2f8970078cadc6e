import type { Stop } from "../events/motion.js";

const MAX_SEEN_IDS = 256;
const MAX_UNRECORDED = 64;

/**
 * No message releases this latch: an order is admitted only if it names the latest stop, and the bridge names
 * a stop only after an operator has cleared it.
 */
export class StopLatch {
  latestStopId: string | null = null;
  /** Stops that the log may not contain yet, such as those sent while there was no owner. */
  unrecordedStops: Stop[] = [];
  private readonly seenIds = new Set<string>();

  /** Returns false for a duplicate. */
  latchStop(stop: Stop): boolean {
    if (this.seenIds.has(stop.stop_id)) return false;

    this.latchOwnStop(stop.stop_id);
    this.unrecordedStops.push(stop);
    if (this.unrecordedStops.length > MAX_UNRECORDED) this.unrecordedStops.splice(1, 1);
    return true;
  }

  /** For a stop that the runner raised, which is recorded with its motion's progress. */
  latchOwnStop(stopId: string): void {
    if (this.seenIds.has(stopId)) return;

    this.latestStopId = stopId;
    this.seenIds.add(stopId);
    if (this.seenIds.size > MAX_SEEN_IDS) this.seenIds.delete(this.seenIds.values().next().value as string);
  }

  markRecorded(stopIds: readonly string[]): void {
    this.unrecordedStops = this.unrecordedStops.filter(({ stop_id }) => !stopIds.includes(stop_id));
  }

  admitsOrder(stopId: string | null): boolean {
    return stopId === this.latestStopId && this.unrecordedStops.length === 0;
  }
}
