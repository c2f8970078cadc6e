/** What free-running sources cost in log and memory, and how closely the two engines agree. */
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { openCell } from "../src/app/open-cell.js";
import { buildSetup, openSourceInThread } from "../src/app/source-models.js";
import { SourceBridge } from "../src/bridge/source-bridge.js";
import { type Cell, type CellSource, readCell } from "../src/cell/cell.js";
import { SimulatedClock } from "../src/fuzz/simulated-clock.js";
import { GENESIS } from "../src/log/chain.js";
import type { StoredEvent } from "../src/log/log.js";
import { MemoryLog } from "../src/log/memory-log.js";
import { SqliteLog } from "../src/log/sqlite/sqlite-log.js";
import { Runner } from "../src/runner/runner.js";
import { createTempDirectory } from "./files.js";
import { formatNumber, reportMetric } from "./measure.js";
import { readPeakMemoryMb } from "./memory.js";
import { AGENT, PERSON, unwrapAnswer } from "./moves.js";
import { encodeJointState, type RecordedMessage, writeMcap } from "./recordings.js";
import { ServerProcess } from "./server-process.js";

const EXAMPLE = readCell(fileURLToPath(new URL("../../examples/every-source.yaml", import.meta.url)));
const IDLE_S = 1800;
const RECORDING_S = 500;

/** The events of an unobserved source, on a simulated clock. */
async function recordIdleEvents(source: CellSource): Promise<StoredEvent[]> {
  const { device, description, hashed } = await openSourceInThread(source);
  const [clock, log] = [new SimulatedClock(), new MemoryLog()];

  let onRunnerMessage: (message: unknown) => void = () => {};
  const runner = new Runner({
    id: "bench",
    device,
    description,
    clock,
    send: (message) => clock.setImmediate(() => onRunnerMessage(message)),
  });
  await SourceBridge.start({
    source: source.id,
    setup: buildSetup(EXAMPLE, source, hashed, 1),
    port: {
      send: (message) => clock.setImmediate(() => runner.receive(message)),
      listen(onMessage) {
        onRunnerMessage = onMessage;
      },
    },
    log,
    clock,
    pace: 1,
    holdpointVersion: "bench",
  });
  while (clock.fireNextTimer(IDLE_S * 1000)) await setImmediate();

  const events: StoredEvent[] = [];
  for await (const batch of log.read(source.id, 1, Number.MAX_SAFE_INTEGER)) events.push(...batch);
  return events;
}

async function measureSqliteBytes(events: StoredEvent[]): Promise<number> {
  const directory = createTempDirectory();
  const log = await SqliteLog.open(directory);
  await log.append("source", GENESIS, events);
  await log.close();
  return readdirSync(directory).reduce((sum, name) => sum + statSync(join(directory, name)).size, 0);
}

async function measureIdleGrowth(): Promise<void> {
  for (const source of EXAMPLE.sources.filter(({ id }) => ["mill", "pendulum", "recording"].includes(id))) {
    const events = await recordIdleEvents(source);
    const bytes = (await measureSqliteBytes(events)) - (await measureSqliteBytes(events.slice(0, 2)));
    const detail = `${events.length - 2} events and ${bytes} bytes of SQLite in ${IDLE_S} s`;
    reportMetric(`log growth of the idle ${source.id}, a day`, (bytes / 1e6) * (86_400 / IDLE_S), {
      unit: " MB",
      atMost: 20,
      detail,
    });
  }
}

/** Seven joints at 500 Hz, beside a camera that fills the gigabyte. */
function* generateLargeRecording(): Iterable<RecordedMessage> {
  const name = Array.from({ length: 7 }, (_, index) => `joint_${index + 1}`);
  const frame = { topic: "/camera", type: "sensor_msgs/msg/Image", data: new Uint8Array(185_000) };

  for (let index = 0; index < 500 * RECORDING_S; index++) {
    const [at_s, values] = [index / 500, name.map(() => index)];
    yield { at_s, data: encodeJointState(at_s, { name, position: values, velocity: values, effort: values }) };
    if (index % 50 === 0) yield { at_s, ...frame };
  }
}

async function measureStreaming(): Promise<void> {
  const [recording, cell] = ["run.mcap", "cell.yaml"].map((name) => join(createTempDirectory(), name)) as [
    string,
    string,
  ];
  await writeMcap(recording, generateLargeRecording());
  writeFileSync(
    cell,
    JSON.stringify({ org: "bench", sources: { bag: { adapter: "ros2", model: recording, capability: "analyse" } } }),
  );

  const server = await ServerProcess.serveCell(cell, { pace: "1000" });
  const token = await server.createToken(PERSON.id);
  const readSensor = async (name: string) =>
    (await server.requestJson<"observe">(token, "observation")).sensors.find(({ id }) => id === name)?.value;
  while ((await readSensor("ended")) !== 1) await setTimeout(100);

  const detail = `${formatNumber(statSync(recording).size / 1e6)} MB of MCAP; ${await readSensor("messages")} JointState messages played`;
  const peakMb = readPeakMemoryMb(server.child.pid);
  reportMetric("peak memory of `holdpoint up`, streaming a 1 GB recording", peakMb, {
    unit: " MB",
    atMost: 300,
    detail,
  });
  await server.close();
}

async function measureEngineAgreement(): Promise<void> {
  const cell: Cell = { ...EXAMPLE, sources: EXAMPLE.sources.filter(({ id }) => id.endsWith("arm")) };
  const { gate, close } = await openCell(cell, { pace: "max" });

  const moveAndReadTip = async (source: string, pose: number[]) => {
    const targets = pose.map((value, joint) => ({ target: `joint_${joint + 1}`, value, unit: "rad" }));
    const { proposal, digest } = unwrapAnswer(await gate.propose(AGENT, { source, targets }));
    unwrapAnswer(await gate.approve(PERSON, { proposal_id: proposal?.proposal_id, digest }));
    unwrapAnswer(await gate.apply(PERSON, { proposal_id: proposal?.proposal_id }));
    return unwrapAnswer(await gate.observe(AGENT, { source })).sensors.map(({ value }) => value);
  };

  const distances: number[] = [];
  for (const pose of [
    [0.4, -0.3],
    [-1, 0.8],
    [-0.5, -1.2],
    [0, 0],
  ]) {
    const [mujoco, rapier] = [await moveAndReadTip("arm", pose), await moveAndReadTip("rapier-arm", pose)];
    distances.push(Math.hypot(...mujoco.map((value, axis) => value - (rapier[axis] as number))));
  }
  await close();
  reportMetric("furthest apart that MuJoCo and Rapier leave arm2's tip", 1000 * Math.max(...distances), {
    unit: " mm",
    atMost: 2,
    detail: `${distances.length} moves`,
  });
}

for (const runBenchmark of [measureEngineAgreement, measureIdleGrowth, measureStreaming]) await runBenchmark();
