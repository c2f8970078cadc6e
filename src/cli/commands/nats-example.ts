import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { withTokenTable } from "../../app/broker.js";
import { LocalCluster } from "../../app/local-cluster.js";
import type { ManagedProcess } from "../../app/managed-process.js";
import { UsageError } from "../../app/usage-error.js";
import { DEMO_CELL } from "../../cell/cell.js";
import { DEFAULT_PORT } from "../../client/operator-client.js";
import { addToken, identityOf } from "../../identity/tokens.js";
import { CELL_ARGUMENT, createIntegerParser, createJsonOption, createPaceOption } from "../options.js";
import { waitForShutdownSignal } from "../service.js";
import { formatIndentedTable, printError, printResult, quoteShellArgument } from "../terminal/output.js";
import { formatSignInCommand, getLocalPerson } from "../terminal/welcome.js";

interface ExampleOptions {
  folder: string;
  servers: "1" | "3";
  natsServer: string;
  port: number;
  pace: number | "max";
  json?: boolean;
}

export function defineExampleCommand(command: Command) {
  const portHelp = "the first node's port, and the second's is the next; 0 picks free ones";
  command
    .description("run NATS servers, two nodes and a cell's adapters on this machine, until Ctrl-C")
    .argument(...CELL_ARGUMENT)
    .option("--folder <dir>", "where to keep the configuration, keys and log", ".holdpoint/nats-example")
    .addOption(new Option("--servers <n>", "how many NATS servers").choices(["1", "3"]).default("3"))
    .option("--nats-server <program>", "the nats-server to run, 2.10 or later", "nats-server")
    .option("--port <n>", portHelp, createIntegerParser(0, 65_534), DEFAULT_PORT)
    .addOption(createPaceOption())
    .addOption(createJsonOption())
    .action(runExample);
}

async function runExample(cellPath: string | undefined, options: ExampleOptions) {
  const { natsServer: binary, port, pace } = options;
  if (spawnSync(binary, ["--version"]).status !== 0) {
    throw new UsageError(`Cannot run ${binary}. Install nats-server 2.10 or later, or name it with --nats-server.`);
  }

  // Single-server and clustered stores are incompatible, so each has its own directory.
  const servers = options.servers === "1" ? 1 : 3;
  const directory = join(options.folder, servers === 1 ? "single" : "cluster");
  const cluster = new LocalCluster({ binary, directory, cell: cellPath ?? DEMO_CELL, servers, detached: true });
  await using resources = new AsyncDisposableStack();
  resources.defer(() => cluster.close());
  const shutdown = waitForShutdownSignal();
  // A second signal goes through `process.exit`, whose handler kills the child processes.
  void shutdown.then(waitForShutdownSignal).then(() => process.exit(1));

  await cluster.startServers();
  const tokens = await withTokenTable(cluster.getNatsAddress("node"), async (store) => ({
    person: await addToken(store, getLocalPerson()),
    agent: await addToken(store, identityOf("agent:assistant")),
  }));

  await cluster.startAdapter();
  for (const offset of [0, 1]) {
    await cluster.startNode({ ...(port > 0 && { port: port + offset }), flags: ["--pace", String(pace)] });
  }

  printCluster(cluster, tokens, options);
  await Promise.all(cluster.processes.map((child) => reportEarlyExit(child, shutdown)));
}

async function reportEarlyExit(child: ManagedProcess, shutdown: Promise<void>) {
  const status = await Promise.race([child.exited, shutdown]);
  if (status !== undefined) printError(`${child.name} has ended (${status}).`);
}

function printCluster(cluster: LocalCluster, tokens: { person: string; agent: string }, options: ExampleOptions) {
  const urls = cluster.nodes.map(({ url }) => url);
  const { nats, natsNkey } = cluster.getNatsAddress("node");
  const processes = cluster.processes.map(({ name, pid }) => ({ name, pid }));

  printResult(options, { urls, nats, nkey: natsNkey, tokens, processes }, () => [
    `Holdpoint is up at ${urls.join(" and ")} (simulation only). Either serves every source.`,
    ...formatIndentedTable(
      processes.map(({ name, pid }) => [name, `process ${pid}`, join(cluster.options.directory, `${name}.log`)]),
    ),
    "",
    `To sign in as ${getLocalPerson().id}, in another terminal:`,
    `  ${formatSignInCommand(urls[1] as string, tokens.person)}`,
    "  holdpoint status",
    "  holdpoint console",
    `An agent connects to ${urls[1]}/mcp with the bearer token ${tokens.agent}`,
    "To read the log, in a terminal that is kept from the agent:",
    `  holdpoint log ${cluster.getNatsFlags("node").map(quoteShellArgument).join(" ")}`,
    "",
    `Try \`kill -9 ${cluster.nodes[0]?.pid}\`: the other node takes over, and keeps the source stopped until you clear it.`,
    "Ctrl-C ends everything.",
  ]);
}
