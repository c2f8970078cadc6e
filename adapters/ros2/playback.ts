import { statSync } from "node:fs";
import type { Device } from "../../src/device/device.js";
import { type Model, ModelError } from "../../src/device/model.js";
import { decodeMessage, getStampNs, openStorage } from "./bag.js";
import { describeFeed, Feed, TICK_S } from "./feed.js";
import type { Recording } from "./recording.js";
import { type Batch, createBatchReader, type ReadBatch } from "./storage.js";
import { type TimeIndex, TimeOrderedReader } from "./time-index.js";

const TICK_NS = Math.round(TICK_S * 1e9);
/** Keeps a long run of other topics from making the runner miss its heartbeat. */
const MAX_BYTES_PER_STEP = 8 * 1024 * 1024;

export async function openRecording({ options, local = {} }: Model): Promise<Device> {
  const recording = options as Recording;
  const paths: string[] = JSON.parse(local.paths as string);
  const changedPath = paths.find(
    (path, part) => statSync(path, { throwIfNoEntry: false })?.size !== recording.parts[part]?.bytes,
  );
  if (changedPath) throw new ModelError(`${changedPath} has changed since the cell was read`);

  const readBatch = createBatchReader(await Promise.all(paths.map(openStorage)), recording.parts);
  const index: TimeIndex | undefined = local.index && JSON.parse(local.index);
  return {
    description: describeFeed("recording", recording.joints),
    createSimulator: () =>
      index
        ? createSortedPlayback(recording, new TimeOrderedReader(index, readBatch))
        : createSequentialPlayback(recording, readBatch),
  };
}

/** Plays a recording that is stored out of time order. `Feed.cursor` holds only the tick. */
function createSortedPlayback({ joints }: Recording, reader: TimeOrderedReader): Feed {
  const feed = new Feed(joints, () => playTick((feed.cursor[0] as number) + 1));

  function playTick(tick: number): void {
    const nowNs = tick * TICK_NS;
    for (const message of reader.readRange(nowNs - TICK_NS, nowNs))
      feed.applyMessage(decodeMessage(message), message.timeNs / 1e9);

    feed.cursor[0] = tick;
    feed.updateAges(nowNs / 1e9, nowNs >= reader.endNs);
  }

  playTick(0);
  return feed;
}

/** Plays a recording in file order, one batch in memory at a time. Its position is saved in `Feed.cursor`. */
function createSequentialPlayback({ joints, parts, clock, first_ns }: Recording, readBatch: ReadBatch): Feed {
  const feed = new Feed(joints, () => playTicks(1));
  const firstNs = BigInt(first_ns);
  let cached: { part: number; position: number; batch: Batch } | undefined;

  function getBatch(part: number, position: number): Batch {
    if (cached?.part !== part || cached.position !== position)
      cached = { part, position, batch: readBatch(part, position) };
    return cached.batch;
  }

  function playTicks(tickCount: number): void {
    let [tick = 0, part = 0, position = 0, index = 0] = feed.cursor;
    tick += tickCount;
    const nowNs = tick * TICK_NS;

    for (let bytes = 0; part < parts.length && bytes < MAX_BYTES_PER_STEP;) {
      const { messages, next, cost } = getBatch(part, position);
      const message = messages[index];

      if (message) {
        const state = decodeMessage(message);
        const timeNs = Number((clock === "stamp" ? getStampNs(state) : message.logTimeNs) - firstNs);
        if (timeNs > nowNs) break;

        feed.applyMessage(state, timeNs / 1e9);
        index++;
      } else {
        [part, position, index] = next === null ? [part + 1, 0, 0] : [part, next, 0];
        bytes += cost;
      }
    }

    feed.cursor.set([tick, part, position, index]);
    feed.updateAges(nowNs / 1e9, part === parts.length);
  }

  playTicks(0);
  return feed;
}
