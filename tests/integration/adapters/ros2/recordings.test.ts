import { appendFileSync, mkdirSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { zstdCompressSync } from "node:zlib";
import lz4 from "lz4js";
import xxh32 from "lz4js/xxh32.js";
import { describe, expect, it } from "vitest";
import { listRecordingFiles } from "../../../../adapters/ros2/bag-files.js";
import { packInFileOrder } from "../../../../adapters/ros2/recording.js";
import { encodeJointState, type RecordedMessage, writeMcap } from "../../../../bench/recordings.js";
import { openDevice } from "../../../../src/app/adapters.js";
import { createDeviceOpener } from "../../../../src/app/stored-models.js";
import { readCell } from "../../../../src/cell/cell.js";
import { hashModel } from "../../../../src/device/model.js";
import { sha256 } from "../../../../src/events/digest.js";
import { writeCell } from "../../../support/cells.js";
import { createTempDirectory } from "../../../support/cleanup.js";
import { describeShared, resolveSharedPath } from "../../../support/shared.js";
import {
  buildToolEnvelope,
  getObservation,
  getSensorValues,
  openSource,
  startObserveOnlyHarness,
} from "../../../support/sources.js";

const buildSource = (model: string, options: object = {}) => ({ adapter: "ros2", model, options });
const buildMessage = (at_s: number, values: object, stamp_s = 100 + at_s): RecordedMessage => ({
  at_s,
  data: encodeJointState(stamp_s, values),
});
const buildRamp = (count: number, from = 0) =>
  Array.from({ length: count }, (_, index) =>
    buildMessage((from + index) / 100, { name: ["a"], position: [from + index] }),
  );
const IMU = { at_s: 0, topic: "/imu", type: "sensor_msgs/msg/Imu", data: new Uint8Array(40) };

async function writeMcapFile(
  messages: RecordedMessage[],
  options: object = {},
  path = join(createTempDirectory(), "run.mcap"),
) {
  await writeMcap(path, messages, { chunkSize: 4096, ...options });
  return path;
}

function writeDb3File(messages: RecordedMessage[], path = join(createTempDirectory(), "run.db3")) {
  const database = new DatabaseSync(path);
  database.exec(`
    CREATE TABLE topics (id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT);
    CREATE TABLE messages (id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);
    INSERT INTO topics VALUES (1, '/imu', 'sensor_msgs/msg/Imu', 'cdr'), (2, '/joint_states', 'sensor_msgs/msg/JointState', 'cdr');
    BEGIN`);
  const insert = database.prepare("INSERT INTO messages VALUES (NULL, ?, ?, ?)");
  for (const { topic, at_s, data } of messages) insert.run(topic ? 1 : 2, Math.round(at_s * 1e9), Buffer.from(data));
  database.exec("COMMIT");
  database.close();
  return path;
}

function compressAsTwoZstdFrames(bytes: Uint8Array) {
  return Buffer.concat([zstdCompressSync(bytes.subarray(0, 100)), zstdCompressSync(bytes.subarray(100))]);
}

/** Builds an lz4 frame of two uncompressed blocks, each followed by its checksum. */
function buildLz4FrameWithBlockChecksums(bytes: Uint8Array) {
  const encodeWord = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
  const computeHash = (data: Uint8Array) => xxh32.hash(0, data, 0, data.length);
  const descriptor = Uint8Array.of(0x70, 0x40);
  const blocks = [bytes.subarray(0, 100), bytes.subarray(100)]
    .filter((block) => block.length > 0)
    .flatMap((block) => [encodeWord(2 ** 31 + block.length), block, encodeWord(computeHash(block))]);
  return Buffer.concat([
    encodeWord(0x184d2204),
    descriptor,
    Uint8Array.of(computeHash(descriptor) >> 8),
    ...blocks,
    encodeWord(0),
  ]);
}

function compressAsLz4Frames(bytes: Uint8Array) {
  const skippableFrame = Buffer.from(Uint32Array.of(0x184d2a51, 4, 0).buffer);
  return Buffer.concat([
    lz4.compress(bytes.slice(0, 100)),
    skippableFrame,
    buildLz4FrameWithBlockChecksums(bytes.subarray(100)),
  ]);
}

/** Writes a rosbag2 directory whose metadata.yaml lists `listedNames`. */
async function writeBag(files: Record<string, RecordedMessage[]>, listedNames: string[]) {
  const directory = join(createTempDirectory(), "bag");
  mkdirSync(directory);
  for (const [name, messages] of Object.entries(files)) await writeMcapFile(messages, {}, join(directory, name));
  const metadata = { rosbag2_bagfile_information: { relative_file_paths: listedNames } };
  writeFileSync(join(directory, "metadata.yaml"), JSON.stringify(metadata));
  return directory;
}

const withCompression = (compression: string, compress) => ({
  compressChunk: (chunk) => ({ compression, compressedData: compress(chunk) }),
});

async function observeAfterPlaying(entry: object, seconds: number, input: object = {}) {
  const harness = await startObserveOnlyHarness(entry, { pace: 100 });
  await harness.advanceClock(10 * seconds);
  return getObservation(harness, 1, input);
}

describe("a ROS 2 recording", () => {
  it.each([
    ["MCAP", (messages) => writeMcapFile(messages)],
    ["MCAP without chunks", (messages) => writeMcapFile(messages, { useChunks: false })],
    ["MCAP with lz4", (messages) => writeMcapFile(messages, withCompression("lz4", lz4.compress))],
    ["MCAP with zstd", (messages) => writeMcapFile(messages, withCompression("zstd", zstdCompressSync))],
    [
      "MCAP with lz4 block checksums",
      (messages) => writeMcapFile(messages, withCompression("lz4", buildLz4FrameWithBlockChecksums)),
    ],
    [
      "MCAP with two zstd frames per chunk",
      (messages) => writeMcapFile(messages, withCompression("zstd", compressAsTwoZstdFrames)),
    ],
    [
      "MCAP with several lz4 frames per chunk",
      (messages) => writeMcapFile(messages, withCompression("lz4", compressAsLz4Frames)),
    ],
    ["MCAP in reverse order", (messages) => writeMcapFile(messages.toReversed())],
    [
      "SQLite in shuffled order",
      (messages) => writeDb3File(messages.map((_, index) => messages[(index * 1009) % messages.length])),
    ],
    ["SQLite", writeDb3File],
    [
      "SQLite with zstd messages",
      (messages) => writeDb3File(messages.map((each) => ({ ...each, data: zstdCompressSync(each.data) }))),
    ],
  ])("plays from %s in step with its stamps, and resumes from a saved state", async (_, write) => {
    const entry = buildSource(await write([IMU, ...buildRamp(6000)]));
    const harness = await startObserveOnlyHarness(entry, { pace: 100 });
    await harness.advanceClock(550);
    expect(await getObservation(harness)).toMatchObject({
      sim_time_s: 55,
      entities: [{ id: "a", pos: 5500, age_s: 0 }],
    });

    await harness.close();
    await harness.restart({ opened: await openSource(entry), pace: null });
    const next = await getObservation(harness);
    expect(next.entities[0].pos).toBe(5510);
    expect(getSensorValues(next)).toEqual({ stamp_s: 155.1, messages: 5511, ended: 0 });
  });

  it("plays a directory's files in their order, and writes nothing there", async () => {
    const directory = createTempDirectory();
    writeDb3File(buildRamp(50, 50), join(directory, "run_10.db3"));
    await writeMcapFile(buildRamp(50), {}, join(directory, "run_9.mcap"));

    const end = await observeAfterPlaying(buildSource(directory), 2);
    expect(end.entities[0].pos).toBe(99);
    expect(getSensorValues(end)).toMatchObject({ messages: 100, ended: 1 });
    expect(readdirSync(directory).sort()).toEqual(["run_10.db3", "run_9.mcap"]);
  });

  it.each([
    ["consecutive", 50, ["pick.mcap", "drop.mcap"]],
    ["overlapping", 0, ["pick.mcap", "drop.mcap"]],
    ["renamed and decompressed", 50, ["old/pick.mcap.zstd", "old\\drop.mcap", "drop.mcap"]],
  ])("plays only the %s files that metadata.yaml lists, in its order", async (_, startIndex, listedNames) => {
    const drop = buildRamp(50, startIndex).map(({ at_s }) => buildMessage(at_s, { name: ["a"], position: [-1] }));
    const files = { "pick.mcap": buildRamp(50), "drop.mcap": drop, "pick copy.mcap": buildRamp(50) };
    const entry = buildSource(await writeBag(files, listedNames));

    expect((await observeAfterPlaying(entry, 0.4)).entities[0].pos).toBe(40);
    expect(getSensorValues(await observeAfterPlaying(entry, 0.7)).ended).toBe(0);
    const end = await observeAfterPlaying(entry, 2);
    expect(end.entities[0].pos).toBe(-1);
    expect(getSensorValues(end)).toMatchObject({ messages: 100, ended: 1 });
  });

  it("plays by stamp when a publisher's messages arrive late", async () => {
    const path = await writeMcapFile(
      [0, 0.6, 0.2, 0.8, 0.4].map((stamp, index) => buildMessage(index, { name: ["a"], position: [stamp] }, stamp)),
    );
    expect((await observeAfterPlaying(buildSource(path), 0.3)).entities[0].pos).toBe(0.2);
    expect((await observeAfterPlaying(buildSource(path), 1)).entities[0].pos).toBe(0.8);
  });

  it.each([
    ["a simulation at ten times real time", [0, 1, 2, 3, 4], [0, 10, 20, 30, 40]],
    ["a pause in publishing", [0, 0.1, 0.2, 30, 30.1], [0, 0.1, 0.2, 30, 30.1]],
    ["a program that writes faster than it plays", [0, 1e-5, 2e-5, 3e-5, 4e-5], [0, 0.1, 0.2, 30, 30.1]],
  ])("keeps the stamps of %s", async (_, logTimes, stamps) => {
    const path = await writeMcapFile(
      stamps.map((stamp, index) => buildMessage(logTimes[index], { name: ["a"] }, stamp)),
    );
    expect((await openSource(buildSource(path))).hashed.model.options.clock).toBe("stamp");
  });

  it("matches joints by name, and gives what is absent as unknown, never 0", async () => {
    const path = await writeMcapFile([
      buildMessage(0, { name: ["a", "b"], position: [1, 2], velocity: [3, 4] }),
      buildMessage(0.1, { name: ["b", "a"], position: [6, 5], effort: [Number.NaN, 7], velocity: [9] }),
      buildMessage(0.2, { name: ["finger/left"], position: [0.04] }),
    ]);
    const harness = await startObserveOnlyHarness(buildSource(path, { slides: ["finger/left"] }));

    expect((await getObservation(harness)).entities).toMatchObject([
      { id: "a", pos: 5, vel: null, force: 7, age_s: 0 },
      { id: "b", pos: 6, vel: null, force: null },
      { id: "finger_left", kind: "joint", joint_type: "slide", pos_unit: "m", pos: null, age_s: null },
    ]);
    expect((await getObservation(harness)).entities).toMatchObject([
      { pos: 5, age_s: 0.1 },
      { pos: 6 },
      { pos: 0.04, age_s: 0 },
    ]);
  });

  it("shows each of the joints whose names reduce to one id", async () => {
    const path = await writeMcapFile([buildMessage(0, { name: ["arm/j", "arm_j"], position: [1, 2] })]);
    expect((await observeAfterPlaying(buildSource(path), 0)).entities).toMatchObject([
      { id: expect.stringMatching(/^arm_j\.\w{8}$/), pos: 1 },
      { id: "arm_j", pos: 2 },
    ]);
  });

  it("shows its age after the last message, and a window counts the last value once", async () => {
    const path = await writeMcapFile(buildRamp(101));
    const { age_s, entities, window } = await observeAfterPlaying(buildSource(path), 31, { window_s: 30.5 });

    expect([age_s, entities[0].age_s]).toEqual([30, 30]);
    expect(window.readings[0]).toMatchObject({ samples: 6, min: 50, max: 100, trend_per_s: 100, age_s: 30 });
    expect((await observeAfterPlaying(buildSource(path), 31, { window_s: 5 })).window.readings[0]).toMatchObject({
      samples: 0,
      age_s: 30,
    });
  });

  it.each([
    ["are never set", [0, 0, 0]],
    ["go back, as when a simulator is reset", [50, 0, 60]],
    ["start unset", [0, 600, 601]],
    ["start unset, in two messages", [0, 30]],
    ["leap twice", [5, 20, 21, 90, 91]],
    ["jump from one clock to another", [0, 1.7e9, 1.7e9 + 1]],
  ])("uses the recorder's clock when the stamps %s", async (_, stamps) => {
    const path = await writeMcapFile(
      stamps.map((stamp, index) => buildMessage(index, { name: ["a"], position: [index] }, stamp)),
    );
    expect((await observeAfterPlaying(buildSource(path), 1.5)).entities[0]).toMatchObject({ pos: 1, age_s: 0.5 });
  });

  it("continues across a long run of other topics", async () => {
    const frames = Array.from({ length: 20 }, () => ({ ...IMU, data: new Uint8Array(1_000_000) }));
    const harness = await startObserveOnlyHarness(
      buildSource(await writeMcapFile([...buildRamp(1), ...frames, ...buildRamp(1, 50)])),
    );

    expect((await getObservation(harness, 4)).entities[0].pos).toBe(0);
    expect((await getObservation(harness)).entities[0].pos).toBe(50);
  });

  it("is named by a hash of its messages, and neither it nor its path is in the log", async () => {
    const [first, same, other] = [
      await writeMcapFile(buildRamp(5)),
      await writeMcapFile(buildRamp(5)),
      await writeMcapFile(buildRamp(5, 1)),
    ];
    const [a, b, c] = await Promise.all(
      [first, same, other].map(async (path) => (await openSource(buildSource(path))).hashed),
    );

    expect(b.sha256).toBe(a.sha256);
    expect(c.sha256).not.toBe(a.sha256);
    expect(JSON.stringify(a.manifest)).not.toContain(dirname(first));
    await expect(openDevice({ ...a, model: { ...a.model, local: undefined } })).rejects.toThrow(/only from its cell/);

    appendFileSync(first, "more");
    await expect(openDevice(a)).rejects.toThrow(/has changed/);
  });

  it("is the bundled sample when none is named", async () => {
    const { entities } = await observeAfterPlaying({ adapter: "ros2" }, 3);
    expect(entities.find(({ id }) => id === "shoulder")).toMatchObject({ pos: expect.closeTo(0.8, 6), force: null });
  });
});

describe("a log of release 0.1.0", () => {
  it("replays against its recording, played as that release did", async () => {
    const first = [buildMessage(0, { name: ["a"], position: [1] }, 0), ...buildRamp(20).toReversed()];
    const directory = await writeBag({ "a.mcap": first, "stray.mcap": buildRamp(5) }, ["a.mcap", "missing.mcap"]);
    const cell = writeCell({ it: buildSource(directory) });
    const [model] = await packInFileOrder(readCell(cell).sources[0].model);
    const stored = hashModel({ ...model, local: undefined });

    // Both hashes were computed by that release.
    expect(stored.sha256).toBe("b9f78ce000b1df314254a5fa3826d30c62bdf68c1361097110cd312742677699");
    const simulator = (await createDeviceOpener(cell)(stored)).device.createSimulator();
    simulator.step();
    expect(sha256(simulator.save())).toBe("1e3471f514b7beba741287ef3c78b34abff578cd52eebe7343a4e53459a0c47f");
  });
});

describe("a recording that cannot be used", () => {
  const TOPICS = "Topics found: /joint_states (sensor_msgs/msg/JointState), /imu (sensor_msgs/msg/Imu)";
  const getOpenErrorMessage = (entry: object) =>
    openSource(entry).then(
      () => "it opened",
      ({ message }) => message,
    );
  const writeRawFile = (bytes: string | Uint8Array) => {
    const path = join(createTempDirectory(), "run.mcap");
    writeFileSync(path, bytes);
    return path;
  };

  it.each([writeMcapFile, writeDb3File])(
    "names the topics found when it is truncated, or lacks the topic: %#",
    async (write) => {
      const path = await write([IMU, ...buildRamp(2000)]);
      expect(await getOpenErrorMessage(buildSource(path, { topic: "/arm" }))).toContain(
        `has no topic /arm (\`options.topic\` names another). ${TOPICS}`,
      );
      expect(await getOpenErrorMessage(buildSource(path, { topic: "/imu" }))).toContain(
        "has sensor_msgs/msg/Imu on /imu",
      );

      truncateSync(path, 50_001);
      expect(await getOpenErrorMessage(buildSource(path))).toMatch(/it is truncated.*50001/);
      expect(await getOpenErrorMessage(buildSource(path))).toContain(TOPICS);
    },
  );

  it("detects a changed byte, and a message that is not a JointState", async () => {
    const bytes = readFileSync(await writeMcapFile(buildRamp(200)));
    bytes[2000] ^= 1;
    expect(await getOpenErrorMessage(buildSource(writeRawFile(bytes)))).toContain("does not match its checksum");

    const truncatedMessage = { at_s: 1, data: buildRamp(1)[0].data.subarray(0, 40) };
    expect(await getOpenErrorMessage(buildSource(await writeMcapFile([...buildRamp(2), truncatedMessage])))).toContain(
      "message 3 on /joint_states is not a JointState",
    );
  });

  it.each([
    ["corrupt", (frame: Buffer) => frame.fill(0xff, 20, 30)],
    ["truncated", (frame: Buffer) => frame.subarray(0, 200)],
  ])("is refused for a %s lz4 frame, and other recordings still play", async (_, corruptFrame) => {
    const playing = await openSource(
      buildSource(await writeMcapFile(buildRamp(200), withCompression("lz4", lz4.compress))),
    );
    const options = withCompression("lz4", (chunk) => corruptFrame(buildLz4FrameWithBlockChecksums(chunk)));

    expect(await getOpenErrorMessage(buildSource(await writeMcapFile(buildRamp(200), options)))).toContain(
      "it is corrupt",
    );
    expect(
      await getOpenErrorMessage(buildSource(await writeMcapFile(buildRamp(200), withCompression("lz4", lz4.compress)))),
    ).toBe("it opened");
    const simulator = playing.device.createSimulator();
    simulator.step();
    expect(simulator.readings.pos[0]).toBe(10);
  });

  it("names a listed file that is missing, and a metadata.yaml that lists none", async () => {
    const directory = await writeBag({ "pick.mcap": buildRamp(5) }, ["pick.mcap", "drop.mcap"]);
    expect(await getOpenErrorMessage(buildSource(directory))).toContain("lists drop.mcap, which does not exist");

    for (const text of ["", "a: [", "rosbag2_bagfile_information: {}"]) {
      writeFileSync(join(directory, "metadata.yaml"), text);
      expect(await getOpenErrorMessage(buildSource(directory))).toMatch(
        /metadata.yaml cannot be read: .*ros2 bag reindex/,
      );
    }
  });

  it("identifies other file types", async () => {
    const other = join(createTempDirectory(), "other.db3");
    new DatabaseSync(other).exec("CREATE TABLE things (id)");

    expect(await getOpenErrorMessage(buildSource(other))).toContain("not a rosbag2 recording");
    expect(await getOpenErrorMessage(buildSource(writeRawFile("")))).toContain(
      "neither an MCAP nor an SQLite recording",
    );
    expect(await getOpenErrorMessage(buildSource(writeRawFile("#ROSBAG V2.0\n")))).toContain("ROS 1 bag");
    expect(await getOpenErrorMessage(buildSource(writeRawFile(zstdCompressSync(new Uint8Array(1)))))).toContain(
      "zstd -d",
    );
    expect(await getOpenErrorMessage(buildSource(createTempDirectory()))).toContain("contains no .mcap or .db3");
    expect(await getOpenErrorMessage(buildSource("absent.mcap"))).toContain("there is no file or directory");
    expect(await getOpenErrorMessage(buildSource(writeDb3File([IMU])))).toContain("has no messages on /joint_states");
  });

  it("skips a compressed file that has a decompressed copy, and macOS metadata files", () => {
    const directory = createTempDirectory();
    for (const name of ["a_0.mcap", "a_0.mcap.zstd", "._a_0.mcap", "a_1.mcap.zstd"])
      writeFileSync(join(directory, name), "");

    expect(listRecordingFiles(directory).paths).toEqual([
      join(directory, "a_0.mcap"),
      join(directory, "a_1.mcap.zstd"),
    ]);
  });

  it("refuses a joint that it does not have, an unknown option, and any command", async () => {
    expect(await getOpenErrorMessage(buildSource("", { slides: ["lift"] }))).toContain(
      "no joint lift. The joints are: elbow, shoulder, wrist",
    );
    expect(await getOpenErrorMessage(buildSource("", { topics: [] }))).toMatch(/options.*`topics` is not a known key/);
    expect(
      await getOpenErrorMessage({ ...buildSource(""), capability: "control", envelope: buildToolEnvelope() }),
    ).toContain("can only be observed");
  });
});

describeShared("third-party recordings", () => {
  const ABITOBOT = {
    messages: 1866,
    joints: 10,
    stamps: [101.55, 194.8],
    last: { arm_3_link_joint: 0.7999993301723076, wheel_right_front_joint: -10.618024731582743 },
  };
  const IIWA = {
    messages: 696,
    joints: 7,
    stamps: [72.535, 76.01],
    last: { joint_a1: -0.13397338855330593, joint_a7: 0.8305568097308966 },
  };

  it.each([
    ["abitobot-mcap", ABITOBOT],
    ["abitobot-zstd", ABITOBOT],
    ["iiwa-os-db3", IIWA],
  ])("%s gives the values listed beside it", async (name, { messages, joints, stamps, last }) => {
    const entry = buildSource(resolveSharedPath(`bags/${name}`));
    const [start, end] = [await observeAfterPlaying(entry, 0), await observeAfterPlaying(entry, 100)];

    expect(getSensorValues(start).stamp_s).toBeCloseTo(stamps[0], 9);
    expect(getSensorValues(end)).toEqual({ messages, stamp_s: expect.closeTo(stamps[1], 9), ended: 1 });
    expect(end.entities).toHaveLength(joints);
    expect(Object.fromEntries(end.entities.map(({ id, pos }) => [id, pos]))).toMatchObject(last);
  });
});
