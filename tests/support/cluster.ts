import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { resolveNatsServer } from "../../bench/nats/nats-server.js";
import { withJetStreamLog, withTokenTable } from "../../src/app/broker.js";
import { findFreePort, LocalCluster, type LocalClusterOptions } from "../../src/app/local-cluster.js";
import { ManagedProcess } from "../../src/app/managed-process.js";
import { OperatorClient } from "../../src/client/operator-client.js";
import type { Event } from "../../src/events/events.js";
import { addToken, identityOf } from "../../src/identity/tokens.js";
import { connectToNats } from "../../src/nats/connection.js";
import { writeServerConfig } from "../../src/nats/server-config.js";
import { buildJointMove, writeCell } from "./cells.js";
import { createTempDirectory, registerCleanup } from "./cleanup.js";
import { runCli } from "./cli.js";
import { readAll } from "./log-contract.js";
import { runMove, startMove } from "./server.js";

/** At this pace a move lasts most of a minute, so a test can act during it. */
export const SLOW_PACE = 0.05;

/** Retries the chained assertion on the result of `getValue` for up to 30 s. */
export function pollValue<Value>(getValue: () => Value | Promise<Value>) {
  return expect.poll(getValue, { timeout: 30_000, interval: 40 });
}

/** Starts a server with no configuration file. It has no users unless `flags` define one. */
export async function startUnauthenticatedServer(flags = ["-js"]) {
  const port = await findFreePort();
  const args = ["-a", "127.0.0.1", "-p", String(port), "-sd", createTempDirectory(), ...flags];
  const server = new ManagedProcess({
    name: "nats-server",
    command: resolveNatsServer(),
    args,
    readyPattern: /Server is ready/,
  });
  registerCleanup(() => server.stop("SIGKILL"));

  await server.start();
  return Object.assign(server, { port, url: `nats://127.0.0.1:${port}` });
}

/** Starts NATS servers with the shipped configuration and users. */
export async function startBroker(options: Partial<LocalClusterOptions> & { flags?: string[] } = {}) {
  const { cell = writeCell(), directory = createTempDirectory(), flags } = options;
  const cluster = new LocalCluster({ binary: resolveNatsServer(), servers: 1, ...options, cell, directory });
  registerCleanup(() => cluster.close("SIGKILL"));
  await cluster.startServers(flags);

  return Object.assign(cluster, {
    async connectAs(user: string) {
      const connection = await connectToNats(cluster.getNatsAddress(user), "test");
      registerCleanup(() => connection.close());
      return connection;
    },
    /** Runs a command with a node's key. */
    runCli: (...args: string[]) => runCli([...args, ...cluster.getNatsFlags("node")]),
    readEvents: (source = "arm"): Promise<Event[]> =>
      withJetStreamLog(cluster.getNatsAddress("node"), async (log) =>
        (await readAll(log, source)).map(({ text }) => JSON.parse(text)),
      ),
  });
}

export type Broker = Awaited<ReturnType<typeof startBroker>>;
export type ClusterNode = Awaited<ReturnType<Awaited<ReturnType<typeof startCluster>>["addNode"]>>;

/** Starts a broker with tokens for two people and an agent. `startMove` accepts a result of `addNode` as its server. */
export async function startCluster(options: Parameters<typeof startBroker>[0] = {}) {
  const broker = await startBroker(options);
  const tokens = await withTokenTable(broker.getNatsAddress("node"), async (store) => ({
    ana: await addToken(store, identityOf("person:ana")),
    ben: await addToken(store, identityOf("person:ben")),
    agent: await addToken(store, identityOf("agent:bot")),
  }));

  const addNode = async ({ pace = "max", cell }: { pace?: number | "max"; cell?: string } = {}) => {
    const node = await broker.startNode({ cell, flags: ["--pace", String(pace)] });
    const [ana, ben] = [tokens.ana, tokens.ben].map((token) => new OperatorClient({ url: node.url, token }));

    const getSource = async (id = "arm") => (await ana.status()).sources.find((each) => each.id === id);
    const getMetric = async (name: string) => {
      const lines = (await (await fetch(`${node.url}/metrics`)).text()).split("\n");
      const samples = lines.filter((line) => line.startsWith(`${name} `) || line.startsWith(`${name}{`));
      return samples.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
    };
    const waitForState = (state: string, id = "arm") =>
      pollValue(() => getSource(id)).toMatchObject({ state, trouble: null });
    return Object.assign(node, { ana, ben, getSource, getMetric, waitForState });
  };
  return Object.assign(broker, { tokens, addNode });
}

/** Resolves to the proposal's id once the runner has reported a slice of it. */
export async function startSlowMove(node: ClusterNode): Promise<string> {
  const { step } = await node.ana.observe();
  const proposal_id = await startMove(node, buildJointMove(-1));
  await pollValue(async () => (await node.ana.observe()).step).toBeGreaterThan(step);
  return proposal_id;
}

/** Sends the code of the sign-in link `linkUrl` to the node at `url`, and returns the HTTP status. */
export async function redeemLink(url: string, linkUrl: string): Promise<number> {
  const body = JSON.stringify({ code: linkUrl.split("/").at(-1) });
  const headers = { "content-type": "application/json", origin: url };
  return (await fetch(`${url}/v1/session`, { method: "POST", headers, body })).status;
}

/** Writes the shipped configuration to a new directory, with `edit` applied to the file `name`. */
export function writeEditedConfig(name: string, edit: (text: string) => string): string {
  const directory = createTempDirectory();
  writeServerConfig(directory, []);
  editFile(join(directory, name), edit);
  return directory;
}

export function editFile(path: string, edit: (text: string) => string): void {
  writeFileSync(path, edit(readFileSync(path, "utf8")));
}

/** Clears any stop and repeats the move until it is verified. A runner holds its machine if one commit takes 250 ms. */
export function runMoveUntilVerified(
  node: Pick<ClusterNode, "ana" | "ben">,
  args: { source?: string },
  timeout = 30_000,
) {
  const clearAndMove = () => node.ana.clear({ source: args.source }).then(() => runMove(node, args));
  return expect.poll(clearAndMove, { timeout, interval: 200 }).toMatchObject({ state: "verified" });
}
