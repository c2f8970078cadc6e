import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { LocalCluster, LocalNode } from "../../src/app/local-cluster.js";
import { OperatorClient } from "../../src/client/operator-client.js";
import { formatNumber, measureMs, reportMetric } from "../measure.js";
import { ServerProcess } from "../server-process.js";
import { approveMove, OPERATOR_IDS, type Operators, startServers, waitUntil, writeArmCell } from "./cell.js";

const SOURCES = Array.from({ length: 200 }, (_, index) => `arm_${index + 1}`);
const CALLERS = 20;
const WARM_UP_MOVES = 3000;
const MEASURED_MOVES = 2000;
const IDLE_MS = 3000;

type Process = { pid?: number | undefined };

/**
 * Whole moves over HTTP, on the same 200 sources embedded and on NATS. The adapter is `builtin`, whose physics
 * costs next to nothing, so that the ratio is the worst that any model gives.
 */
export async function measureThroughput(): Promise<void> {
  const cell = writeArmCell(SOURCES, "builtin");

  const server = await ServerProcess.serveCell(cell);
  const embeddedTokens = await Promise.all(OPERATOR_IDS.map((id) => server.createToken(id)));
  const embedded = await measureMoveRate(
    [embeddedTokens.map((token) => new OperatorClient({ url: server.url, token })) as Operators],
    {
      embedded: [server.child],
    },
  );
  await server.close();

  const { cluster, tokens } = await startServers({ cell, servers: 1 }, OPERATOR_IDS);
  await Promise.all([cluster.startAdapter(), ...[1, 2].map(() => cluster.startNode({ flags: ["--pace", "max"] }))]);
  const { nodes, adapters, servers } = cluster;
  const nodeClients = nodes.map(
    ({ url }) => OPERATOR_IDS.map((id) => new OperatorClient({ url, token: tokens[id] })) as Operators,
  );

  for (const node of nodes)
    await waitUntil("each node to own half of the sources", () => ownsHalfOfSources(node, "idle"), 100);
  const distributed = await measureMoveRate(nodeClients, { nodes, adapter: adapters, "nats-server": servers });

  reportMetric("moves per CPU-second, 200 sources embedded", embedded.rate, { unit: "/s", detail: embedded.detail });
  reportMetric("moves per CPU-second, on two nodes, an adapter and a server", distributed.rate, {
    unit: "/s",
    detail: distributed.detail,
  });
  reportMetric("on NATS against embedded, with every process counted", distributed.rate / embedded.rate, {
    unit: "×",
    atLeast: 0.5,
  });

  const commits = await sumMetric(nodes, "holdpoint_commit_seconds_count");
  const moves = await sumMetric(nodes, 'holdpoint_events_total{type="move_started",code=""}');
  reportMetric("commits for each of those moves", commits / moves, { unit: "" });

  await measureIdle(cluster);
  await measureTakeOver(nodes as [LocalNode, LocalNode]);
  await cluster.close("SIGKILL");
}

async function measureIdle({ processes }: LocalCluster): Promise<void> {
  const beforeMs = readCpuMs(processes);
  const timeMs = await measureMs(() => delay(IDLE_MS));
  reportMetric("cores that the 200 sources use while idle", (readCpuMs(processes) - beforeMs) / timeMs, { unit: "" });
}

async function measureTakeOver([killed, survivor]: [LocalNode, LocalNode]): Promise<void> {
  const beforeMs = readCpuMs([survivor]);
  killed.sendSignal("SIGKILL");

  const timeMs = await measureMs(() =>
    waitUntil("the other node to take over", () => ownsHalfOfSources(survivor, "stopped"), 100),
  );
  reportMetric("kill -9 of a node until the other serves its 100 sources", timeMs / 1000, {
    unit: " s",
    atMost: 3,
    detail: `the survivor used ${formatNumber(readCpuMs([survivor]) - beforeMs)} ms of CPU`,
  });
}

/** Callers alternate between nodes, whichever owns the source, so half of all requests are forwarded. */
async function measureMoveRate(nodeClients: Operators[], groups: Record<string, Process[]>) {
  const moveCounts = SOURCES.map(() => 0);
  let verified = 0;

  const runCaller = async (caller: number, moves: number) => {
    for (let move = caller; move < moves; move += CALLERS) {
      const index = move % SOURCES.length;
      const moveCount = (moveCounts[index] as number) + 1;
      moveCounts[index] = moveCount;

      const operators = nodeClients[(moveCount + index) % nodeClients.length] as Operators;
      if (await makeMove(operators, SOURCES[index] as string, moveCount % 2 ? 0.2 : 0)) verified++;
    }
  };
  const runMoves = (moves: number) =>
    Promise.all(Array.from({ length: CALLERS }, (_, caller) => runCaller(caller, moves)));
  const readGroupCpuMs = () => Object.values(groups).map(readCpuMs);

  await runMoves(WARM_UP_MOVES);
  verified = 0;
  const before = readGroupCpuMs();
  await runMoves(MEASURED_MOVES);
  const perMoveMs = readGroupCpuMs().map((after, index) => (after - (before[index] as number)) / verified);

  const shares = Object.keys(groups).map((name, index) => `${name} ${formatNumber(perMoveMs[index] as number)} ms`);
  const detail = `CPU for each of ${verified} verified moves, of ${MEASURED_MOVES} made: ${shares.join(", ")}`;
  return { rate: 1000 / perMoveMs.reduce((sum, groupMs) => sum + groupMs), detail };
}

/** On a busy machine a runner may hold on its confirmation timeout. That move is not counted. */
async function makeMove(operators: Operators, source: string, value: number): Promise<boolean> {
  const { state, code, message } = await operators[1].apply(await approveMove(operators, source, value));
  if (state === "verified") return true;
  if (code !== "unrecorded") throw new Error(`a move was not verified: ${message}`);

  await operators[1].clear({ source });
  return false;
}

/** User and system time of all of their threads, which Linux counts in hundredths of a second. */
function readCpuMs(processes: Process[]): number {
  return processes.reduce((sum, { pid }) => {
    const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11) ?? [];
    return sum + (Number(user) + Number(system)) * 10;
  }, 0);
}

async function ownsHalfOfSources(node: LocalNode, state: string): Promise<boolean> {
  return (await sumMetric([node], `holdpoint_sources{state="${state}"}`)) === SOURCES.length / 2;
}

/** One of the nodes' metrics, by its name and labels. */
async function sumMetric(nodes: LocalNode[], sample: string): Promise<number> {
  const pages = await Promise.all(nodes.map(async ({ url }) => (await fetch(`${url}/metrics`)).text()));
  return pages.reduce((sum, page) => sum + Number.parseFloat(page.split(`\n${sample} `)[1] ?? ""), 0);
}
