import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { readCell } from "../cell/cell.js";
import type { NatsAddress } from "../nats/address.js";
import { getKeyPath, writeServerConfig } from "../nats/server-config.js";
import { createStores } from "../nats/stores.js";
import { withBroker } from "./broker.js";
import { ManagedProcess, type ManagedProcessOptions } from "./managed-process.js";

const CLI_PATH = fileURLToPath(new URL("dist/src/cli/main.js", import.meta.resolve("holdpoint/package.json")));
const CLI_READY_PATTERN = /^\{"(url|sources)"/m;
/**
 * nats-server 2.10.27 starts its Raft sender before it stores the system account that the sender reads. If the sender
 * runs first, the server sends no Raft message until it is restarted. With one thread it cannot run in parallel.
 */
const CLUSTER_ENV = { GOMAXPROCS: "1" };

export interface LocalClusterOptions {
  /** The `nats-server` program. */
  binary: string;
  /** For the configuration, keys, server data and process logs. */
  directory: string;
  cell: string;
  servers: 1 | 3;
  detached?: boolean;
  /** Returns the port through which process `from` connects to server `to`, to insert a proxy. */
  getProxyPort?(from: string, to: string, port: number): Promise<number>;
}

export type LocalNode = ManagedProcess & { url: string };

/** NATS servers, nodes and adapters as local processes, with the shipped configuration. */
export class LocalCluster {
  readonly servers: ManagedProcess[] = [];
  readonly nodes: LocalNode[] = [];
  readonly adapters: ManagedProcess[] = [];
  private readonly ports: number[] = [];
  private readonly startCounts = { node: 0, adapter: 0 };

  constructor(readonly options: LocalClusterOptions) {}

  get processes(): ManagedProcess[] {
    return [...this.servers, ...this.nodes, ...this.adapters];
  }

  getNatsAddress(user: string, ports = this.ports): NatsAddress & { natsNkey: string } {
    const nats = ports.map((port) => `nats://127.0.0.1:${port}`).join(",");
    return { nats, natsNkey: getKeyPath(this.options.directory, user) };
  }

  getNatsFlags(user: string, ports = this.ports): string[] {
    const { nats, natsNkey } = this.getNatsAddress(user, ports);
    return ["--nats", nats, "--nats-nkey", natsNkey];
  }

  /** `flags` are passed to every `nats-server`. */
  async startServers(flags: string[] = []): Promise<void> {
    const { binary, directory, cell, servers } = this.options;
    const sourceIds = readCell(cell).sources.map(({ id }) => id);
    writeServerConfig(directory, sourceIds);

    const routes = { password: `p${randomBytes(16).toString("hex")}`, ports: [] as number[] };
    for (let index = 0; index < servers; index++) {
      this.ports.push(await findFreePort());
      routes.ports.push(await findFreePort());
    }

    for (const [index, port] of this.ports.entries()) {
      const name = getServerName(index);
      const config = join(directory, servers === 1 ? "single.conf" : "cluster.conf");
      const args = ["-c", config, "-p", String(port), "-sd", join(directory, name), ...flags];
      const env = servers === 1 ? {} : await this.buildRouteEnv(index, routes);
      this.servers.push(this.createProcess({ name, command: binary, args, env, readyPattern: /Server is ready/ }));
    }
    await Promise.all(this.servers.map((server) => server.start()));
    if (servers > 1) await withBroker(this.getNatsAddress("node"), (connection) => createStores(connection, undefined));
  }

  async startNode(options: { cell?: string; port?: number; flags?: string[] } = {}): Promise<LocalNode> {
    const { cell = this.options.cell, port = await findFreePort(), flags = [] } = options;

    const args = ["up", cell, "--port", String(port), ...flags];
    const node = Object.assign(await this.createCliProcess("node", "node", args), { url: `http://127.0.0.1:${port}` });
    this.nodes.push(node);
    await node.start();
    return node;
  }

  /** Runs `sources`, or all if it is empty. A single source authenticates as its own NATS user. */
  async startAdapter(sources: string[] = [], cell = this.options.cell): Promise<ManagedProcess> {
    const user = sources.length === 1 ? `adapter-${sources[0]}` : "adapters";
    const args = ["adapter", cell, ...sources.flatMap((source) => ["--source", source])];

    const adapter = await this.createCliProcess("adapter", user, args);
    this.adapters.push(adapter);
    await adapter.start();
    return adapter;
  }

  /** Stops the nodes first: they need the adapters and servers to hold their machines and log that. */
  async close(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    for (const children of [this.nodes, this.adapters, this.servers]) {
      await Promise.all(children.map((child) => child.stop(signal)));
    }
  }

  private async createCliProcess(kind: "node" | "adapter", user: string, args: string[]): Promise<ManagedProcess> {
    const name = `${kind}-${++this.startCounts[kind]}`;
    const flags = this.getNatsFlags(user, await this.resolveServerPorts(name, this.ports));
    const cliArgs = [CLI_PATH, ...args, "--json", ...flags];
    return this.createProcess({ name, command: process.execPath, args: cliArgs, readyPattern: CLI_READY_PATTERN });
  }

  private createProcess(program: ManagedProcessOptions): ManagedProcess {
    const { directory, detached } = this.options;
    return new ManagedProcess({ ...program, detached, logFile: join(directory, `${program.name}.log`) });
  }

  /** Includes the server's own route, because a new cluster takes its size from the route count. */
  private async buildRouteEnv(index: number, { password, ports }: { password: string; ports: number[] }) {
    const routePorts = await this.resolveServerPorts(getServerName(index), ports);
    return {
      ...CLUSTER_ENV,
      NATS_NAME: getServerName(index),
      NATS_ROUTE_LISTEN: `127.0.0.1:${ports[index]}`,
      NATS_ROUTE_PASSWORD: password,
      NATS_ROUTES: JSON.stringify(routePorts.map((port) => `nats://route:${password}@127.0.0.1:${port}`)),
    };
  }

  private resolveServerPorts(from: string, ports: number[]): Promise<number[]> {
    return Promise.all(
      ports.map((port, index) => this.options.getProxyPort?.(from, getServerName(index), port) ?? port),
    );
  }
}

function getServerName(index: number): string {
  return `server-${index + 1}`;
}

const allocatedPorts = new Set<number>();

/** Picks a port below the ephemeral range, so that it is still free when its process restarts. */
export async function findFreePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    if (allocatedPorts.has(port)) continue;
    allocatedPorts.add(port);

    const probe = createServer().listen(port, "127.0.0.1");
    const isFree = await once(probe, "listening").catch(() => false);
    await new Promise((resolve) => probe.close(resolve));
    if (isFree) return port;
  }
}
