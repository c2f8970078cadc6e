import { setTimeout as delay } from "node:timers/promises";
import type { LocalNode } from "../../src/app/local-cluster.js";
import { OperatorClient } from "../../src/client/operator-client.js";
import { connectToNats } from "../../src/nats/connection.js";
import { subscribeJson } from "../../src/nats/messages.js";
import { SUBJECTS } from "../../src/nats/subjects.js";
import type { Report } from "../../src/protocol/runner-messages.js";
import { computeMedian, computePercentile, formatNumber, measureMs, reportMetric } from "../measure.js";
import { approveMove, OPERATOR_IDS, type Operators, startServers, waitUntil, writeArmCell } from "./cell.js";
import { FaultProxies } from "./fault-proxies.js";

const STOP_COUNT = 200;
const PARTITION_COUNT = 6;

/** One MuJoCo arm at pace 1, with its adapter behind a proxy. Every request goes to the node that does not own it. */
export async function measureFailures(): Promise<void> {
  const proxies = new FaultProxies();
  const getProxyPort = async (from: string, to: string, port: number) =>
    from === "adapter-1" ? proxies.createProxy(from, to, port) : port;
  const { cluster, tokens } = await startServers(
    { cell: writeArmCell(["arm"], "mujoco"), servers: 1, getProxyPort },
    OPERATOR_IDS,
  );

  const [owner] = await Promise.all([cluster.startNode(), cluster.startAdapter(["arm"])]);
  const { url } = await cluster.startNode();
  const operators = OPERATOR_IDS.map((id) => new OperatorClient({ url, token: tokens[id] })) as Operators;
  await waitForState("idle", operators);

  const connection = await connectToNats(cluster.getNatsAddress("node"), "benchmark");
  await measureStops(operators, (listener) =>
    subscribeJson(connection, SUBJECTS.reports("arm"), (body) => listener(body as Report)),
  );
  await measurePartitions(operators, proxies);
  await measureTakeOver(operators, owner);

  await Promise.all([connection.close(), cluster.close("SIGKILL")]);
  proxies.close();
}

/** From the HTTP request until the runner's acknowledgement returns over NATS, so more than the hold itself. */
async function measureStops(
  operators: Operators,
  subscribe: (listener: (report: Report) => void) => void,
): Promise<void> {
  let heldMs: number | undefined;
  subscribe(({ held }) => {
    if (held) heldMs ??= performance.now();
  });

  const timesMs: number[] = [];
  for (let index = 0; index < STOP_COUNT; index++) {
    await startMoving(operators);
    heldMs = undefined;

    const sentMs = performance.now();
    await operators[1].stop();
    await waitUntil("the runner to hold", () => heldMs !== undefined, 1);
    timesMs.push((heldMs ?? Number.NaN) - sentMs);
    await clearStop(operators);
  }

  const detail = `median ${formatNumber(computeMedian(timesMs))} ms over ${STOP_COUNT} stops, each in mid-move`;
  reportMetric("stop to hold across NATS, p99", computePercentile(timesMs, 99), { unit: " ms", atMost: 20, detail });
}

/** From the partition until the runner tries to report its hold. Partitions fall at different moments of a slice. */
async function measurePartitions(operators: Operators, proxies: FaultProxies): Promise<void> {
  const timesMs: number[] = [];

  for (let index = 0; index < PARTITION_COUNT; index++) {
    await startMoving(operators);
    await delay(100 + (index * 100) / PARTITION_COUNT);

    const holding = new Promise((resolve) => {
      proxies.onBuffered = (bytes) => bytes.includes('"code":"unrecorded"') && resolve(undefined);
    });
    proxies.partition("adapter-1", "stall");
    timesMs.push(await measureMs(() => holding));

    proxies.heal("adapter-1");
    await clearStop(operators);
  }
  reportMetric(`adapter partitioned in mid-move until it holds, worst of ${PARTITION_COUNT}`, Math.max(...timesMs), {
    unit: " ms",
    atMost: 300,
  });
}

async function measureTakeOver(operators: Operators, owner: LocalNode): Promise<void> {
  await startMoving(operators);
  owner.sendSignal("SIGKILL");

  const timeMs = await measureMs(() => waitForState("stopped", operators));
  reportMetric("kill -9 of the owner in mid-move until another node has it at rest", timeMs / 1000, {
    unit: " s",
    atMost: 3,
  });
}

async function startMoving(operators: Operators): Promise<void> {
  const [joint] = (await operators[0].observe()).entities;
  await approveMove(operators, "arm", (joint?.pos ?? 0) > 0 ? -1 : 1);
  await waitForState("moving", operators);
}

async function clearStop(operators: Operators): Promise<void> {
  await waitForState("stopped", operators);
  await operators[1].clear();
}

function waitForState(state: string, [person]: Operators): Promise<void> {
  const hasState = async () => {
    const [source] = (await person.status()).sources;
    return source?.state === state && (state === "moving" || source.at_rest);
  };
  return waitUntil(`the source to be ${state}`, hasState, 2);
}
