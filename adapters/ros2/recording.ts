import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { parse, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type Model, ModelError, type ModelSource } from "../../src/device/model.js";
import { parseOptions } from "../../src/device/options.js";
import { sanitizeText, toIdentifier } from "../../src/events/values.js";
import { decodeMessage, getStampNs, openStorage } from "./bag.js";
import { findRecordingFiles, listRecordingFiles, type RecordingFiles } from "./bag-files.js";
import { type Clock, ClockSelector, type Times } from "./clock.js";
import { type Joints, selectJoints } from "./feed.js";
import { collectJointNames, JOINT_STATE_TYPE, type JointState } from "./joint-state.js";
import { Options } from "./options.js";
import { createBatchReader, type StoredMessage, type Topic } from "./storage.js";
import {
  type BatchRange,
  buildTimeIndex,
  computeSequenceDelays,
  type TimeIndex,
  TimeOrderedReader,
} from "./time-index.js";

const SAMPLE_NAME = "joint-states";
const CLOCKS = ["stamp", "log"] as const;

/** Stored as the model's options instead of the recording, which may be too large for a log. */
export type Recording = {
  topic: string;
  joints: Joints;
  clock: Clock;
  /** The time of the first message in file order. */
  first_ns: string;
  /** Set if the messages play in another order than the files'. */
  order?: "time";
  messages: number;
  messages_sha256: string;
  parts: { bytes: number; topics: number[] }[];
};

/** Scans the whole recording, so that any error is reported at start-up. */
export async function packRecording(source: ModelSource, options: Options): Promise<Model> {
  const path = resolveRecordingPath(source);
  const scanner = await scanRecording(path, listRecordingFiles(path), options);
  return scanner.buildModel(await scanner.findPlaybackOrder());
}

/** Returns each model that release 0.1.0 could make of `source`: it ignored metadata.yaml, and played in file order. */
export async function packInFileOrder(source: ModelSource): Promise<Model[]> {
  const path = resolveRecordingPath(source);
  const scanner = await scanRecording(path, findRecordingFiles(path), parseOptions(Options, source));
  return CLOCKS.map((clock) => scanner.buildModel({ clock }, true));
}

function resolveRecordingPath({ model, directory }: ModelSource): string {
  return model === "" || model === SAMPLE_NAME
    ? fileURLToPath(new URL(`models/${SAMPLE_NAME}.mcap`, import.meta.resolve("holdpoint/package.json")))
    : resolve(directory, model);
}

async function scanRecording(path: string, files: RecordingFiles, options: Options): Promise<RecordingScanner> {
  const scanner = new RecordingScanner(path, files, options);
  for (const file of files.paths) await scanner.scanFile(file);
  scanner.assertHasMessages();
  return scanner;
}

/** `index` is absent for playback in file order. */
interface PlaybackOrder {
  clock: Clock;
  index?: TimeIndex;
}

class RecordingScanner {
  private readonly topic: string;
  private readonly topics = new Map<string, Topic>();
  private readonly names = new Set<string>();
  private readonly hash = createHash("sha256");
  private readonly parts: Recording["parts"] = [];
  private readonly ranges: BatchRange[] = [];
  /** Sees file order, so it is valid only if one of the clocks is sorted. */
  private readonly clockSelector = new ClockSelector();
  private readonly isSorted = { stamp: true, log: true };
  private messages = 0;
  private first: Times | undefined;
  private last: Times | undefined;

  constructor(
    private readonly path: string,
    private readonly files: RecordingFiles,
    private readonly options: Options,
  ) {
    this.topic = options.topic;
  }

  async scanFile(file: string): Promise<void> {
    using storage = await openStorage(file);
    const isSelected = (id: number) => {
      const { name, type, encoding } = storage.topics.get(id) ?? {};
      return name === this.topic && type === JOINT_STATE_TYPE && encoding === "cdr";
    };

    let failure: Error | undefined;
    try {
      for (let position: number | null = 0; position !== null; await setImmediate()) {
        const { messages, next } = storage.readBatch(position, isSelected);
        this.scanBatch(position, messages);
        position = next;
      }
    } catch (error) {
      failure = error as Error;
    }

    for (const topic of storage.topics.values()) this.topics.set(topic.name, topic);
    if (failure) {
      const cause = failure instanceof ModelError ? failure.message : `it is corrupt (${failure.message})`;
      throw new ModelError(`${file} cannot be read: ${sanitizeText(cause)}. ${this.describeTopics()}`);
    }
    this.parts.push({ bytes: statSync(file).size, topics: [...storage.topics.keys()].filter(isSelected) });
  }

  assertHasMessages(): void {
    if (!this.first) throw new ModelError(`${this.path} ${this.describeMissingMessages()}. ${this.describeTopics()}`);
  }

  async findPlaybackOrder(): Promise<PlaybackOrder> {
    const { ranges, parts, isSorted } = this;
    const delays = this.files.isListed ? computeSequenceDelays(ranges, parts.length) : parts.map(() => 0n);
    const logIndex = buildTimeIndex(ranges, "log", delays);
    if (delays.some((delay) => delay !== 0n)) return { clock: "log", index: logIndex };

    const clock =
      isSorted.log || isSorted.stamp ? this.clockSelector.selectClock() : await this.selectClockInLogOrder(logIndex);
    return isSorted[clock] ? { clock } : { clock, index: buildTimeIndex(ranges, clock, delays) };
  }

  buildModel({ clock, index }: PlaybackOrder, dropsCollisions = false): Model {
    const { topic, messages, parts } = this;
    const options: Recording = {
      topic,
      joints: selectJoints(this.names, this.options, dropsCollisions),
      clock,
      first_ns: String(this.first?.[clock]),
      ...(index && { order: "time" }),
      messages,
      messages_sha256: this.hash.copy().digest("hex"),
      parts,
    };
    const local = { paths: JSON.stringify(this.files.paths), ...(index && { index: JSON.stringify(index) }) };
    const id = toIdentifier(parse(this.path).name) || "recording";
    return { adapter: "ros2", id, entry: null, files: {}, options, local };
  }

  private async selectClockInLogOrder(logIndex: TimeIndex): Promise<Clock> {
    using stack = new DisposableStack();
    const storages = await Array.fromAsync(this.files.paths, async (path) => stack.use(await openStorage(path)));
    const selector = new ClockSelector();

    for (const messages of new TimeOrderedReader(logIndex, createBatchReader(storages, this.parts)).readAll()) {
      for (const each of messages) selector.addMessage({ stamp: getStampNs(decodeMessage(each)), log: each.logTimeNs });
      await setImmediate();
    }
    return selector.selectClock();
  }

  private scanBatch(position: number, messages: StoredMessage[]): void {
    let range: BatchRange | undefined;
    for (const message of messages) {
      const times = this.scanMessage(message);
      range ??= { part: this.parts.length, position, min: { ...times }, max: { ...times } };

      for (const clock of CLOCKS) {
        if (times[clock] < range.min[clock]) range.min[clock] = times[clock];
        if (times[clock] > range.max[clock]) range.max[clock] = times[clock];
        if (this.last && times[clock] < this.last[clock]) this.isSorted[clock] = false;
      }
      this.clockSelector.addMessage(times);
      this.first ??= times;
      this.last = times;
    }
    if (range) this.ranges.push(range);
  }

  private scanMessage(message: StoredMessage): Times {
    let state: JointState;
    try {
      state = decodeMessage(message);
    } catch {
      throw new ModelError(`its message ${this.messages + 1} on ${this.topic} is not a JointState`);
    }

    this.messages++;
    this.hash.update(message.data);
    collectJointNames(this.names, state);
    return { stamp: getStampNs(state), log: message.logTimeNs };
  }

  private describeMissingMessages(): string {
    const topic = this.topics.get(this.topic);
    if (!topic) return `has no topic ${this.topic} (\`options.topic\` names another)`;
    if (topic.type !== JOINT_STATE_TYPE)
      return `has ${sanitizeText(topic.type, 100)} on ${this.topic}, not ${JOINT_STATE_TYPE}`;
    if (topic.encoding !== "cdr") return `has ${this.topic} encoded as ${sanitizeText(topic.encoding, 20)}, not cdr`;
    return `has no messages on ${this.topic}`;
  }

  /** Lists JointState topics first, since the text may be truncated. */
  private describeTopics(): string {
    const topics = [...this.topics.values()].sort(
      (a, b) => Number(b.type === JOINT_STATE_TYPE) - Number(a.type === JOINT_STATE_TYPE),
    );
    return `Topics found: ${sanitizeText(topics.map(({ name, type }) => `${name} (${type})`).join(", "), 2000) || "none"}`;
  }
}
