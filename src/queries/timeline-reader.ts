import { type ChainedEvent, iterateEvents } from "../log/chain.js";
import { foldEvent, type LoadedState, loadOriginState } from "../log/load.js";
import type { LogReader } from "../log/log.js";
import { selectSources } from "../log/sources.js";
import type { SourceState } from "../projections/source-state.js";

/** Merges a log's sources by timestamp, preserving each source's order. */
export class TimelineReader {
  private readonly states = new Map<string, LoadedState>();

  constructor(
    private readonly log: LogReader,
    private readonly source: string | undefined,
  ) {}

  /** Calls `onEvent` for each event since the last call, with the state before it. */
  async readNewEvents(onEvent: (chained: ChainedEvent, state: SourceState) => void): Promise<void> {
    const cursors = await Array.fromAsync(this.openCursors());

    while (cursors.length > 0) {
      const cursor = cursors.reduce((first, each) => (each.next.event.at < first.next.event.at ? each : first));
      const { loaded, next } = cursor;
      onEvent(next, loaded.state);
      foldEvent(loaded.state, next.event);
      loaded.head = next.stored;

      const { done, value } = await cursor.events.next();
      if (done) cursors.splice(cursors.indexOf(cursor), 1);
      else cursor.next = value;
    }
  }

  private async *openCursors() {
    const { log, states } = this;

    for (const { id } of await selectSources(log, this.source)) {
      const loaded = states.get(id) ?? (await loadOriginState(log, id));
      states.set(id, loaded);

      const lastSeq = (await log.getHead(id))?.seq ?? 0;
      if (lastSeq <= loaded.head.seq) continue;

      const events = iterateEvents(log, id, loaded.head, lastSeq);
      const first = await events.next();
      if (!first.done) yield { loaded, events, next: first.value };
    }
  }
}
