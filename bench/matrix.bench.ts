/** The latency of each common operation on each transport, for small and large cells and logs. It has no targets. */

import { openCell } from "../src/app/open-cell.js";
import { readCell } from "../src/cell/cell.js";
import { createTempDirectory, findSharedFile, initCell } from "./files.js";
import { writeLongLog } from "./long-log.js";
import {
  type Access,
  createCliTransport,
  createLibraryTransport,
  createMcpTransport,
  createV1Transport,
  type Transport,
} from "./matrix/transports.js";
import { computeMedian, formatNumber, measureMs } from "./measure.js";
import { findRoundTrip, type RoundTrip } from "./moves.js";
import { startServers, waitUntil } from "./nats/cell.js";
import { ServerProcess } from "./server-process.js";

const IDS = ["agent:bench", "person:proposer", "person:approver"] as const;
const COLUMNS = ["start", "list", "observe", "move", "stop, clear"];
/** Each operation is repeated for about this long, and the median of the later half counts. */
const OPERATION_MS = 1200;

const arm3 = initCell("arm3");
const roundTrip = await findRoundTrip(arm3, 2);
await measureTransports("arm3", arm3, roundTrip);

const panda = findSharedFile("robots/panda/scene.xml");
if (panda) {
  const cell = initCell(panda);
  await measureTransports("The Panda", cell, await findRoundTrip(cell, 2));
}

const sourceIds = Array.from({ length: 200 }, (_, index) => `arm_${index + 1}`);
await measureTransports("200 sources of arm3", initCell("arm3", sourceIds), roundTrip);
await measureTransports(
  "arm3, after 1,000,000 events",
  arm3,
  roundTrip,
  await writeLongLog(arm3, roundTrip.buildArgs(0), 1e6),
);

/** `data` is a SQLite directory, so NATS is skipped when it is given. */
async function measureTransports(name: string, cell: string, roundTrip: RoundTrip, data?: string): Promise<void> {
  const source = readCell(cell).sources.at(-1)?.id as string;
  const measureRow = async (label: string, startMs: number | undefined, opened: Transport) =>
    printRow(
      label,
      [startMs, ...(await measureOperations(opened, source, roundTrip))].map((ms) => (ms ? formatNumber(ms) : "")),
    );
  printRow(`${name}, in ms`, COLUMNS);

  const running = await measureStartup(() => openCell(cell, { data: data ?? createTempDirectory(), pace: "max" }));
  await measureRow("  library", running.ms, createLibraryTransport(running.value.gate));
  await running.value.close();

  const server = await measureStartup(() => ServerProcess.serveCell(cell, { data: data ?? createTempDirectory() }));
  const tokens = await Promise.all(IDS.map(async (id) => [id, await server.value.createToken(id)]));
  const access: Access = { url: server.value.url, tokens: Object.fromEntries(tokens) };
  await measureRow("  /v1", server.ms, createV1Transport(access));
  await measureRow("  MCP", undefined, createMcpTransport(access));
  await measureRow("  command line", undefined, createCliTransport(access));
  await server.value.close();
  if (data) return;

  const { cluster, tokens: shared } = await startServers({ cell, servers: 1 }, IDS);
  const node = await measureStartup(async () => {
    const [{ url }] = await Promise.all([cluster.startNode({ flags: ["--pace", "max"] }), cluster.startAdapter()]);
    const transport = createV1Transport({ url, tokens: shared });
    await waitUntil(
      "every source to be idle",
      async () => !JSON.stringify(await transport.list()).includes("offline"),
      100,
    );
    return transport;
  });
  await measureRow("  /v1 on NATS", node.ms, node.value);
  await cluster.close("SIGKILL");
}

async function measureStartup<Value>(start: () => Promise<Value>): Promise<{ value: Value; ms: number }> {
  const before = performance.now();
  const value = await start();
  return { value, ms: performance.now() - before };
}

async function measureOperations({ list, observe, move, stop }: Transport, source: string, roundTrip: RoundTrip) {
  return [
    await measureMedianMs(list),
    await measureMedianMs(() => observe(source)),
    await measureMedianMs((index) => move(roundTrip.buildArgs(index, { source }))),
    stop && (await measureMedianMs(() => stop(source))),
  ];
}

/** Runs an even number of times, so that a round trip ends where it began. */
async function measureMedianMs(operation: (index: number) => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (const end = performance.now() + OPERATION_MS; performance.now() < end || times.length % 2 === 1;) {
    times.push(await measureMs(() => operation(times.length)));
  }
  return computeMedian(times.slice(times.length / 2));
}

function printRow(name: string, cells: string[]): void {
  console.log(`  ${name.padEnd(38)}${cells.map((cell) => cell.padStart(13)).join("")}`);
}
