/** The speed of each transport: MCP, `/v1` and the command line, and a stop while they are flooded. */
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { DEMO_CELL } from "../src/cell/cell.js";
import { CLI_PATH } from "./files.js";
import { computeMedian, formatNumber, measureMs, reportMetric } from "./measure.js";
import { findRoundTrip } from "./moves.js";
import { assertIncludes, LATEST_REVISION, PREVIOUS_REVISION, ServerProcess } from "./server-process.js";
import { buildPreviewArgs, measureStops } from "./stops.js";

const CLIENTS = 16;
const ROUND_MS = 800;
const ROUNDS = 3;

const server = await ServerProcess.serveCell(DEMO_CELL, { printHoldTimes: true });
const [agent, person] = [await server.createToken("agent:bench"), await server.createToken("person:bench")];

await measureMcp();
await measureV1();
const flood = buildPreviewArgs(await findRoundTrip(DEMO_CELL, 2));
await measureStops(server, {
  name: "Stop to hold while 64 clients flood proposals, p99",
  clients: 64,
  stops: 200,
  flood,
});
await measureCliCommands();
await server.close();

/** The call rate and the slowest call, with `CLIENTS` clients in a closed loop. */
async function runLoad(call: () => Promise<string>, expected: string) {
  const start = performance.now();
  let [calls, slowestMs] = [0, 0];

  const runClient = async () => {
    for (; performance.now() - start < ROUND_MS; calls++) {
      const callMs = await measureMs(async () => assertIncludes(await call(), expected));
      slowestMs = Math.max(slowestMs, callMs);
    }
  };
  await Promise.all(Array.from({ length: CLIENTS }, runClient));
  return { rate: (calls * 1000) / (performance.now() - start), slowestMs };
}

/** The first round warms up, and is left out. */
async function runRounds<Result>(round: () => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  while (results.length <= ROUNDS) results.push(await round());
  return results.slice(1);
}

async function measureMcp(): Promise<void> {
  const empty = await ServerProcess.start([fileURLToPath(new URL("empty-mcp-server.js", import.meta.url))]);

  for (const revision of [LATEST_REVISION, PREVIOUS_REVISION]) {
    const results = await runRounds(async () => ({
      own: await runLoad(() => server.callTool(agent, "physical_get_observation", {}, revision), "observation_id"),
      baseline: await runLoad(() => empty.callTool(agent, "nothing", {}, revision), "done"),
    }));

    const rate = computeMedian(results.map(({ own }) => own.rate));
    const emptyRate = computeMedian(results.map(({ baseline }) => baseline.rate));
    const detail = `${formatNumber(rate)}/s against ${formatNumber(emptyRate)}/s, ${CLIENTS} clients`;
    const name = `Observations over MCP ${revision}, against an empty SDK server`;
    reportMetric(name, rate / emptyRate, { unit: "×", atLeast: 0.8, detail });
    reportMetric("The slowest of them", Math.max(...results.map(({ own }) => own.slowestMs)), {
      unit: " ms",
      atMost: 100,
    });
  }
  await empty.close();
}

async function measureV1(): Promise<void> {
  const results = await runRounds(() => runLoad(() => server.requestText(person, "observation"), "observation_id"));
  reportMetric("Observations over /v1", computeMedian(results.map(({ rate }) => rate)), {
    unit: "/s",
    atLeast: 10_000,
  });
}

async function measureCliCommands(): Promise<void> {
  const env = { ...process.env, HOLDPOINT_URL: server.url, HOLDPOINT_TOKEN: person };
  const measureProcessMs = async (args: string[]) =>
    computeMedian(await runRounds(() => measureMs(() => execFileSync(process.execPath, args, { env }))));

  reportMetric("Node alone, whole process", await measureProcessMs(["--eval", ""]), { unit: " ms" });
  for (const command of ["--help", "status", "stop"]) {
    reportMetric(`holdpoint ${command}, whole process`, await measureProcessMs([CLI_PATH, command]), {
      unit: " ms",
      atMost: 200,
    });
  }
}
