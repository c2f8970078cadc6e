/**
 * Memory over many moves, and start-up on a long log, with the demo cell. By default it makes 1,000 moves;
 * HOLDPOINT_BENCH_MOVES=100000 is the full run, which takes about 40 minutes.
 */
import { execFileSync } from "node:child_process";
import { DEMO_CELL } from "../src/cell/cell.js";
import { copyCellUnthrottled, createTempDirectory } from "./files.js";
import { writeLongLog } from "./long-log.js";
import { computeMedian, formatNumber, reportMetric } from "./measure.js";
import { findRoundTrip } from "./moves.js";
import { assertIncludes, ServerProcess } from "./server-process.js";

const MOVE_COUNT = Number(process.env.HOLDPOINT_BENCH_MOVES ?? 1000);
const FULL_RUN = 100_000;
const EVENT_COUNT = 1_000_000;

const cell = copyCellUnthrottled(DEMO_CELL);

await measureMemory();
await measureStartup();

async function measureMemory(): Promise<void> {
  const roundTrip = await findRoundTrip(cell, 0.6);
  const server = await ServerProcess.serveCell(cell);
  const [agent, person] = [await server.createToken("person:mover"), await server.createToken("person:bench")];
  const readResidentMb = () => Number(execFileSync("ps", ["-o", "rss=", "-p", String(server.child.pid)])) / 1000;

  // Memory rises and falls with garbage collection, so each figure is the median of the last tenth of the samples.
  const samples = [readResidentMb()];
  for (let index = 0; index < MOVE_COUNT; index++) {
    const { proposal, digest } = await server.requestJson<"propose">(agent, "propose", roundTrip.buildArgs(index));
    const proposal_id = proposal?.proposal_id;
    await server.requestText(person, "approve", { proposal_id, digest });
    assertIncludes(await server.requestText(person, "apply", { proposal_id }), '"outcome_ok":true');
    if (index % 50 === 49) samples.push(readResidentMb());
  }
  await server.close();

  const computeMemoryAfter = (moves: number) =>
    computeMedian(samples.slice(Math.floor((0.9 * moves) / 50), moves / 50 + 1));
  const [early, late] = [computeMemoryAfter(MOVE_COUNT / 10), computeMemoryAfter(MOVE_COUNT)];
  const detail = `${formatNumber(samples[0] as number)} MB when ready`;
  reportMetric(`Memory after ${formatNumber(MOVE_COUNT)} moves`, late, { unit: " MB", atMost: 300, detail });

  const target =
    MOVE_COUNT >= FULL_RUN ? { atMost: 10 } : { detail: `judged only with HOLDPOINT_BENCH_MOVES=${FULL_RUN}` };
  reportMetric(`Growth since move ${formatNumber(MOVE_COUNT / 10)}`, (100 * (late - early)) / early, {
    unit: "%",
    ...target,
  });
}

async function measureStartup(): Promise<void> {
  const data = await writeLongLog(cell, (await findRoundTrip(cell, 3)).buildArgs(0), EVENT_COUNT);
  const measureStartupS = async (directory: string) => {
    const start = performance.now();
    const server = await ServerProcess.serveCell(cell, { data: directory });
    const seconds = (performance.now() - start) / 1000;
    await server.close();
    return seconds;
  };

  const detail = `${formatNumber(await measureStartupS(createTempDirectory()))} s with an empty log`;
  reportMetric(`Ready after start, with ${formatNumber(EVENT_COUNT)} events in the log`, await measureStartupS(data), {
    unit: " s",
    atMost: 2,
    detail,
  });
}
