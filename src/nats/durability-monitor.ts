import { setTimeout as delay } from "node:timers/promises";
import { AuthorizationError, createInbox, type NatsConnection, nkeyAuthenticator } from "@nats-io/transport-node";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { sanitizeText } from "../events/values.js";
import { type NatsAddress, NatsError } from "./address.js";
import { connectToNats, readSeed } from "./connection.js";
import { subscribeJson } from "./messages.js";
import { deriveMonitorSeed } from "./monitor-key.js";
import { assertServerSupported } from "./stores.js";
import { SUBJECTS } from "./subjects.js";

/** Every server answers with its JetStream settings. Only the system account can ask. */
export const JSZ_SUBJECT = "$SYS.REQ.SERVER.PING.JSZ";

const PROBE_INTERVAL_MS = { background: 1000, awaited: 100 };
/** Probes at the `awaited` interval. They are counted, so that a stall of this process uses up none. */
const MAX_PROBES = { startup: 100, peers: 10, write: 20 };
/** A server that no longer answers acknowledges nothing. */
const NON_DURABLE_TTL_MS = 5000;
const ADVICE =
  "Start the servers with the configuration that `holdpoint nats init` writes; after an upgrade, run it again and " +
  "restart them. If every server has `sync_interval: always`, you can declare that with --nats-assume-durable.";

const JszReply = z.object({
  server: z.object({ id: z.string(), name: z.string() }),
  data: z.object({
    disabled: z.boolean().optional(),
    config: z.object({ sync_always: z.boolean().optional() }).optional(),
    meta_cluster: z.object({ cluster_size: z.number() }).optional(),
  }),
});

/** Whether the broker syncs a write before it acknowledges it. */
export interface Durability extends AsyncDisposable {
  /** Undefined while it does. */
  getErrorMessage(): string | undefined;
  /** Call before each write. Waits briefly for a server that has just restarted. */
  assertDurable(): Promise<void>;
}

const ASSUMED_DURABILITY: Durability = {
  getErrorMessage: () => undefined,
  assertDurable: async () => {},
  [Symbol.asyncDispose]: async () => {},
};

/** Throws unless the broker of `connection` is confirmed or declared to be durable. */
export async function confirmDurability(connection: NatsConnection, address: NatsAddress): Promise<Durability> {
  assertServerSupported(connection);
  if (address.natsAssumeDurable) return ASSUMED_DURABILITY;
  if (address.natsNkey === undefined) throw new NatsError(describeUnconfirmed("--nats-nkey names no key"));

  const authenticator = nkeyAuthenticator(deriveMonitorSeed(readSeed(address.natsNkey)));
  const systemConnection = await connectToNats(address, "holdpoint monitor", { authenticator }).catch(
    (error: Error) => {
      if (!(error.cause instanceof AuthorizationError)) throw error;
      throw new NatsError(describeUnconfirmed("its system account has no user for this key"));
    },
  );

  await using startup = new AsyncDisposableStack();
  const monitor = startup.use(new DurabilityMonitor(connection, systemConnection));
  await monitor.confirmAllServers();
  startup.move();
  return monitor;
}

/** Probes the servers continually, because one can be restarted with another configuration. */
class DurabilityMonitor implements Durability {
  /** A server has a new id at each start. */
  private readonly confirmedIds = new LRUCache<string, true>({ max: 256 });
  private readonly nonDurableNames = new LRUCache<string, true>({ max: 256, ttl: NON_DURABLE_TTL_MS });
  private readonly inbox = createInbox(SUBJECTS.inbox);
  private readonly timer = setInterval(() => this.handleInterval(), PROBE_INTERVAL_MS.background);
  private clusterSize = 1;
  private lastProbeMs = -Infinity;
  private unconfirmedIntervals = 0;

  constructor(
    private readonly connection: NatsConnection,
    private readonly systemConnection: NatsConnection,
  ) {
    subscribeJson(systemConnection, this.inbox, (body) => this.handleReply(body));
  }

  getErrorMessage(): string | undefined {
    const [name] = this.nonDurableNames.keys();
    if (name !== undefined) {
      const fault = "acknowledges a write before it is on disk, so a power cut can lose events";
      return `The NATS server ${sanitizeText(name, 60)} ${fault}. ${ADVICE}`;
    }

    const { info } = this.connection;
    if (!info) return "There is no connection to NATS.";
    return this.confirmedIds.has(info.server_id) ? undefined : describeUnconfirmed("it has not reported its settings");
  }

  async assertDurable(maxProbes = MAX_PROBES.write): Promise<void> {
    await this.probeUntil(() => this.getErrorMessage() === undefined, maxProbes);
    const errorMessage = this.getErrorMessage();
    if (errorMessage) throw new NatsError(errorMessage);
  }

  /** A server that is down does not prevent a start. It is probed when it returns. */
  async confirmAllServers(): Promise<void> {
    await this.assertDurable(MAX_PROBES.startup);
    await this.probeUntil(() => this.confirmedIds.size >= this.clusterSize, MAX_PROBES.peers);
    await this.assertDurable();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.timer);
    await this.systemConnection.close();
  }

  private async probeUntil(predicate: () => boolean, maxProbes: number): Promise<void> {
    for (let count = 0; count < maxProbes && !predicate(); count++) {
      if (!this.nonDurableNames.keys().next().done) return;
      this.sendProbe();
      await delay(PROBE_INTERVAL_MS.awaited);
    }
  }

  /** A server that stays unconfirmed may be unreachable from the one that the probes are sent to. */
  private handleInterval(): void {
    const serverId = this.connection.info?.server_id;
    const isUnreached =
      serverId && !this.confirmedIds.has(serverId) && serverId !== this.systemConnection.info?.server_id;
    this.unconfirmedIntervals = isUnreached ? this.unconfirmedIntervals + 1 : 0;

    if (this.unconfirmedIntervals % 3 === 2) this.systemConnection.reconnect().catch(() => {});
    else this.sendProbe();
  }

  /** Writers that wait together share a probe. */
  private sendProbe(): void {
    if (this.systemConnection.isClosed() || performance.now() - this.lastProbeMs < PROBE_INTERVAL_MS.awaited / 2)
      return;
    this.lastProbeMs = performance.now();
    this.systemConnection.publish(JSZ_SUBJECT, "", { reply: this.inbox });
  }

  private handleReply(body: unknown): void {
    const reply = JszReply.safeParse(body).data;
    if (!reply || reply.data.disabled) return;

    const { server, data } = reply;
    this.clusterSize = data.meta_cluster?.cluster_size ?? 1;
    if (data.config?.sync_always) {
      this.confirmedIds.set(server.id, true);
      this.nonDurableNames.delete(server.name);
    } else this.nonDurableNames.set(server.name, true);
  }
}

function describeUnconfirmed(cause: string): string {
  return `Cannot confirm that NATS syncs a write before it acknowledges it: ${cause}. ${ADVICE}`;
}
