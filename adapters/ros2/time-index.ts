import { decodeMessage, getStampNs } from "./bag.js";
import { type Clock, MAX_SKEW_NS, type Times } from "./clock.js";
import type { ReadBatch, StoredMessage } from "./storage.js";

/** The time range of one batch's messages. `part` is the index of its file. */
export interface BatchRange {
  part: number;
  position: number;
  min: Times;
  max: Times;
}

/** Locates messages by time, in nanoseconds from the start of playback. It is JSON. */
export interface TimeIndex {
  clock: Clock;
  /** By part: the value of `clock` at time 0, in decimal. */
  origins: string[];
  /** In file order. */
  batches: { part: number; position: number; minNs: number; maxNs: number }[];
}

type TimedMessage = StoredMessage & { timeNs: number };

/** `delays` gives, by part, the nanoseconds that are added to its times. */
export function buildTimeIndex(ranges: BatchRange[], clock: Clock, delays: bigint[]): TimeIndex {
  const start = findMinimum(ranges.map(({ part, min }) => min[clock] + (delays[part] as bigint)));
  const origins = delays.map((delay) => start - delay);
  const batches = ranges.map(({ part, position, min, max }) => {
    const origin = origins[part] as bigint;
    return { part, position, minNs: Number(min[clock] - origin), maxNs: Number(max[clock] - origin) };
  });
  return { clock, origins: origins.map(String), batches };
}

/**
 * Returns, by part, the delay of its log times that makes it follow the previous part. Parts that overlap only at
 * their boundary, as those of a split recording can, get none.
 */
export function computeSequenceDelays(ranges: BatchRange[], partCount: number): bigint[] {
  const rangesByPart = Map.groupBy(ranges, ({ part }) => part);
  let previous: { start: bigint; end: bigint } | undefined;
  let delay = 0n;

  return Array.from({ length: partCount }, (_, part) => {
    const partRanges = rangesByPart.get(part);
    if (!partRanges) return delay;

    const start = findMinimum(partRanges.map(({ min }) => min.log));
    const end = -findMinimum(partRanges.map(({ max }) => -max.log));
    if (previous && (start <= previous.start || start < previous.end - MAX_SKEW_NS)) delay += previous.end - start;
    previous = { start, end };
    return delay;
  });
}

/** Reads messages in time order. Only the batches that overlap the latest range are in memory. */
export class TimeOrderedReader {
  readonly endNs: number;
  private cache = new Map<TimeIndex["batches"][number], TimedMessage[]>();

  constructor(
    private readonly index: TimeIndex,
    private readonly readBatch: ReadBatch,
  ) {
    this.endNs = index.batches.reduce((endNs, { maxNs }) => Math.max(endNs, maxNs), 0);
  }

  /** Returns the messages with `afterNs < timeNs <= untilNs`. Ties are in order of log time, then in file order. */
  readRange(afterNs: number, untilNs: number): TimedMessage[] {
    const batches = this.index.batches.filter(({ minNs, maxNs }) => maxNs > afterNs && minNs <= untilNs);
    this.cache = new Map(batches.map((batch) => [batch, this.cache.get(batch) ?? this.loadBatch(batch)]));

    return [...this.cache.values()]
      .flatMap((messages) => messages.filter(({ timeNs }) => timeNs > afterNs && timeNs <= untilNs))
      .sort((a, b) => a.timeNs - b.timeNs || Number(a.logTimeNs - b.logTimeNs));
  }

  /** Yields consecutive ranges that cover the recording. */
  *readAll(): Generator<TimedMessage[]> {
    let afterNs = -1;
    for (const untilNs of Float64Array.from(this.index.batches, ({ maxNs }) => maxNs).sort()) {
      yield this.readRange(afterNs, untilNs);
      afterNs = untilNs;
    }
  }

  private loadBatch({ part, position }: TimeIndex["batches"][number]): TimedMessage[] {
    const origin = BigInt(this.index.origins[part] as string);
    return this.readBatch(part, position).messages.map((message) => {
      const time = this.index.clock === "stamp" ? getStampNs(decodeMessage(message)) : message.logTimeNs;
      return { ...message, timeNs: Number(time - origin) };
    });
  }
}

function findMinimum(values: bigint[]): bigint {
  return values.toSorted((a, b) => Number(a - b))[0] as bigint;
}
