/**
 * The client leaves a server only when it stops answering pings. A server that is cut off from its cluster still
 * answers them, so these watchers move a connection to another of its servers.
 */
import { setTimeout as delay } from "node:timers/promises";
import type { NatsConnection } from "@nats-io/transport-node";
import type { NatsAddress } from "./address.js";
import { connectToNats } from "./connection.js";
import { openJetStream } from "./stores.js";

const CHECK_INTERVAL_MS = 2000;
/** An owner sends to each of its runners twice a second. */
const SILENCE_TIMEOUT_MS = { initial: 4000, max: 300_000 };

/**
 * Until `connection` closes, reconnects it when its server cannot reach JetStream and another can. It stays during an
 * outage of the whole cluster, because stops need the connection.
 */
export async function failOverWithoutJetStream(connection: NatsConnection, address: NatsAddress): Promise<void> {
  while (connection.getServers().length > 1 && !connection.isClosed()) {
    await delay(CHECK_INTERVAL_MS, undefined, { ref: false });
    if (await canReachJetStream(connection)) continue;

    const others = connection.getServers().filter(({ listen }) => listen !== connection.getServer());
    const probes = await Promise.all(others.map(({ listen }) => probeServer(address, listen)));
    if (probes.includes(true) && !(await canReachJetStream(connection))) await reconnect(connection);
  }
}

/** Until `connection` closes, reconnects it when it receives nothing. It backs off, since there may be no sender. */
export async function failOverOnSilence(connection: NatsConnection): Promise<void> {
  let timeoutMs = SILENCE_TIMEOUT_MS.initial;
  let silentMs = 0;

  while (connection.getServers().length > 1 && !connection.isClosed()) {
    const messageCount = connection.stats().inMsgs;
    await delay(CHECK_INTERVAL_MS, undefined, { ref: false });
    silentMs += CHECK_INTERVAL_MS;

    if (connection.stats().inMsgs > messageCount) [silentMs, timeoutMs] = [0, SILENCE_TIMEOUT_MS.initial];
    if (silentMs < timeoutMs) continue;

    [silentMs, timeoutMs] = [0, Math.min(2 * timeoutMs, SILENCE_TIMEOUT_MS.max)];
    await reconnect(connection);
  }
}

/** The client dials the next server in its list. It rejects only if the connection is closed. */
function reconnect(connection: NatsConnection): Promise<void> {
  return connection.reconnect().catch(() => {});
}

async function probeServer(address: NatsAddress, server: string): Promise<boolean> {
  const connection = await connectToNats(address, "holdpoint probe", { servers: [server] }).catch(() => undefined);
  return connection !== undefined && (await canReachJetStream(connection).finally(() => connection.close()));
}

function canReachJetStream(connection: NatsConnection): Promise<boolean> {
  return openJetStream(connection)
    .then((manager) => manager.getAccountInfo())
    .then(
      () => true,
      () => false,
    );
}
