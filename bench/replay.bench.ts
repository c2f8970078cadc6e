/** How fast a log is replayed and verified, and whether either needs more memory for a longer log. */
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { openDevice } from "../src/app/adapters.js";
import { openCell } from "../src/app/open-cell.js";
import { openSourceInThread } from "../src/app/source-models.js";
import { type CellSource, readCell } from "../src/cell/cell.js";
import { SqliteReader } from "../src/log/sqlite/sqlite-reader.js";
import { verifyLog } from "../src/log/verify.js";
import { replayLog } from "../src/replay/replay.js";
import { createTempDirectory, findSharedFile, initCell } from "./files.js";
import { writeLongLog } from "./long-log.js";
import { computeMedian, formatNumber, measureMs, reportMetric } from "./measure.js";
import { runVerifiedMove } from "./moves.js";

const MOVE_COUNT = 60;
const RUN_COUNT = 3;
const [SHORT_LOG, LONG_LOG] = [100_000, 1_000_000];

const ONE_JOINT = {
  envelope_version: 0,
  allowed_commands: ["set_position_target"],
  targets: { joint_1: { pos_min: -1, pos_max: 1, vel_max: 1, force_max: 5 } },
  rate: { max_commands_per_s: 20 },
  episode: { max_sim_time_s: 3600, max_steps: 360_000 },
};
const BUILTIN_CELL = {
  org: "bench",
  sources: { arm: { adapter: "builtin", model: "joint1", capability: "control", envelope: ONE_JOINT } },
};

const ur5e = findSharedFile("robots/ur5e/scene.xml");
const name = ur5e ? "UR5e" : "arm6";
const cell = initCell(ur5e ?? "arm6");
const opened = await openSourceInThread(readCell(cell).sources[0] as CellSource);

await measureReplay();
await measureVerify();
await measureMemory();

/** All six joints, each to a different position within 0.2 rad of home for each `index`. */
function buildSixAxisMove(index: number) {
  const targets = opened.description.joints.slice(0, 6).map(({ id }, joint) => {
    const value = (opened.home.setpoints[joint] as number) + 0.2 * Math.sin(2.4 * index + joint);
    return { target: id, value, unit: "rad" };
  });
  return { targets, speed: 0.5 };
}

async function measureReplay(): Promise<void> {
  const log = await SqliteReader.open(await recordMoves());
  const loadingMs = await measureMs(() => openDevice(opened.hashed));
  const speeds: number[] = [];
  let sim_time_s = 0;

  for (let run = 0; run < RUN_COUNT; run++) {
    const elapsedMs = await measureMs(async () => {
      const { outcome, sources } = await replayLog(log, { open: async () => opened });
      if (outcome !== "match") throw new Error(JSON.stringify(sources));
      sim_time_s = sources[0]?.sim_time_s ?? 0;
    });
    speeds.push(sim_time_s / (elapsedMs / 1000));
  }
  await log.close();

  const detail = `${MOVE_COUNT} moves, ${formatNumber(sim_time_s)} s of motion; loading the model takes ${formatNumber(loadingMs)} ms more`;
  reportMetric(`replay of the ${name}, against real time`, computeMedian(speeds), { unit: "×", atLeast: 150, detail });
}

/** Through the whole gate, with its runner in a thread. */
async function recordMoves(): Promise<string> {
  const data = createTempDirectory();
  const { gate, close } = await openCell(cell, { data, pace: "max" });
  for (let index = 0; index < MOVE_COUNT; index++) await runVerifiedMove(gate, buildSixAxisMove(index));
  await close();
  return data;
}

async function measureVerify(): Promise<void> {
  const log = await SqliteReader.open(await writeLongLog(cell, { ...buildSixAxisMove(0), speed: 0.1 }, SHORT_LOG));
  const rates: number[] = [];

  for (let run = 0; run < RUN_COUNT; run++) {
    const startMs = performance.now();
    const verdict = await verifyLog(log);
    if (!verdict.ok) throw new Error(JSON.stringify(verdict));
    rates.push(verdict.events / ((performance.now() - startMs) / 1000));
  }
  await log.close();

  const detail = `${SHORT_LOG} events of the ${name}, from SQLite; each run in turn: ${rates.map(formatNumber).join("; ")}`;
  reportMetric("verify, events", computeMedian(rates), { unit: "/s", detail });
}

/** On the builtin joint, whose events are the quickest to make. Each runs in a process of its own, both at once. */
async function measureMemory(): Promise<void> {
  const move = { targets: [{ target: "joint_1", value: 0.5, unit: "rad" }], speed: 0.05 };
  const builtinCell = join(createTempDirectory(), "cell.yaml");
  writeFileSync(builtinCell, JSON.stringify(BUILTIN_CELL));
  const data = await writeLongLog(builtinCell, move, LONG_LOG);
  const script = fileURLToPath(new URL("peak-memory.js", import.meta.url));

  const peaks = ["verify", "replay"].map(async (operation) => {
    const { stdout } = await promisify(execFile)(process.execPath, [script, operation, data, String(SHORT_LOG)]);
    return { operation, ...(JSON.parse(stdout) as { events: number; earlyMb: number; endMb: number }) };
  });

  for (const { operation, events, earlyMb, endMb } of await Promise.all(peaks)) {
    const detail = `${formatNumber(earlyMb)} MB after ${SHORT_LOG} events, ${formatNumber(endMb)} MB after ${events}`;
    reportMetric(`${operation}, peak memory over ten times the events`, endMb / earlyMb, {
      unit: "×",
      atMost: 1.25,
      detail,
    });
  }
}
