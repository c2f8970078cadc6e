import { createHash } from "node:crypto";
import { Event, FORMAT_VERSION, type UncommittedEvent } from "../events/events.js";
import { type Refused, refuse } from "../events/refusal.js";
import { sanitizeText } from "../events/values.js";
import { chainEvents, GENESIS, readChain, readStoredEvent } from "../log/chain.js";
import { foldEvent, loadSource } from "../log/load.js";
import { CorruptLogError, ExpectedVersionConflictError, type Head, type Log } from "../log/log.js";
import { CHECKPOINT_LAYOUT } from "../projections/checkpoint.js";
import type { SourceState } from "../projections/source-state.js";
import { type Clock, yieldToEventLoop } from "../runner/clock.js";

/** A stop can be served after each part of a checkpoint that is larger than this. */
const YIELD_BYTES = 16_384;

/** A write failed or was not acknowledged. Its events may still appear in the log. */
export class AppendFailedError extends Error {
  override readonly name = "AppendFailedError";

  toRefusal(): Refused {
    const cause = sanitizeText(this.message, 200);
    return refuse("log_unavailable", `The log could not be written, so nothing moves: ${cause}`);
  }
}

/** One source's log and its folded state. Only committed events reach `state`. */
export class Journal {
  /** True from a failed write until `catchUp` succeeds. */
  needsCatchUp = false;
  /** Set from a failed write until an append succeeds. */
  writeError: AppendFailedError | undefined;

  private constructor(
    private readonly log: Log,
    readonly state: SourceState,
    private head: Head,
    private checkpointSeq: number,
  ) {}

  static async open(log: Log, source: string): Promise<Journal> {
    const { state, head, checkpointSeq } = await loadSource(log, source);
    return new Journal(log, state, head, checkpointSeq);
  }

  get eventsSinceCheckpoint(): number {
    return this.head.seq - this.checkpointSeq;
  }

  /** Appends atomically, then folds. Calls must not overlap. */
  async commit(uncommitted: readonly UncommittedEvent[], nowMs: number): Promise<Event[]> {
    const events = this.addHeaders(uncommitted, nowMs);
    const stored = chainEvents(this.head, events);
    const last = stored.at(-1);
    if (!last) return [];

    const { source } = this.state.data;
    try {
      await this.log.append(source, this.head, stored);
    } catch (error) {
      // Two nodes can append identical `source_started` events, so a matching head hash does not prove success.
      const isStart = events[0]?.type === "source_started";
      if (error instanceof ExpectedVersionConflictError || isStart) throw this.markFailed(error);

      // The write may have succeeded with only its reply lost.
      const head = await this.log.getHead(source).catch(() => undefined);
      if (head?.hash !== last.hash) throw this.markFailed(error);
    }

    for (const event of events) this.state.apply(event);
    this.head = last;
    this.writeError = undefined;
    return events;
  }

  async writeCheckpoint(clock: Clock): Promise<Event[]> {
    const hash = createHash("sha256");
    const parts: Buffer[] = [];
    for (const text of this.state.toCheckpointParts()) {
      const part = Buffer.from(text);
      hash.update(part);
      parts.push(part);
      if (part.length > YIELD_BYTES) await yieldToEventLoop(clock);
    }
    const [bytes, state_sha256] = [Buffer.concat(parts), hash.digest("hex")];
    const rethrow = (error: unknown) => Promise.reject(this.markFailed(error));

    await this.log.putBlob(state_sha256, bytes).catch(rethrow);
    const event = { type: "checkpointed", layout: CHECKPOINT_LAYOUT, state_sha256 } as const;
    const events = await this.commit([event], clock.getTimeMs());
    this.checkpointSeq = this.head.seq;
    await this.log.setLastCheckpoint(this.state.data.source, this.head).catch(rethrow);
    return events;
  }

  /** Folds and returns the events after `head`. Throws `CorruptLogError` if the log lacks `head`. */
  async catchUp(): Promise<Event[]> {
    const { source } = this.state.data;
    const events: Event[] = [];

    try {
      const storedHead = this.head.seq === 0 ? GENESIS : await readStoredEvent(this.log, source, this.head.seq);
      if (storedHead?.hash !== this.head.hash)
        throw new CorruptLogError(source, this.head.seq, "it is lost or has been replaced");

      for await (const batch of readChain(this.log, source, this.head)) {
        for (const { event, stored } of batch) {
          foldEvent(this.state, event);
          this.head = stored;
          events.push(event);
        }
      }
    } catch (error) {
      throw error instanceof CorruptLogError ? error : this.markFailed(error);
    }

    this.needsCatchUp = false;
    return events;
  }

  /** Also validates each event, since an unreadable one would corrupt the log permanently. */
  private addHeaders(uncommitted: readonly UncommittedEvent[], at: number): Event[] {
    const { source, seq, setup } = this.state.data;
    const [first] = uncommitted;
    const { unattended } = (first?.type === "source_started" ? first.setup : setup)?.policy ?? {};

    const header = { v: FORMAT_VERSION, source, at, unattended: unattended || undefined };
    // Not `getEventSchema`: compiling a schema blocks the thread that serves stops for tens of milliseconds.
    return uncommitted.map((event, index) => Event.parse({ ...header, seq: seq + 1 + index, ...event }));
  }

  private markFailed(error: unknown): AppendFailedError {
    this.needsCatchUp = true;
    this.writeError = new AppendFailedError(error instanceof Error ? error.message : String(error), { cause: error });
    return this.writeError;
  }
}
