/** Import this module dynamically where NATS is optional, because the client is slow to load. */
import type { NatsConnection } from "@nats-io/transport-node";
import { KvTokenStore } from "../identity/kv-token-store.js";
import { JetStreamLog } from "../log/jetstream/jetstream-log.js";
import type { LogReader } from "../log/log.js";
import type { NatsAddress } from "../nats/address.js";
import { allowsAnonymousAccess, connectToNats, disconnect, watchConnection } from "../nats/connection.js";
import { confirmDurability } from "../nats/durability-monitor.js";
import { failOverWithoutJetStream } from "../nats/server-failover.js";
import { assertStoresExist, createProtectedStores, createStores } from "../nats/stores.js";
import type { ProcessLog } from "./running-cell.js";

/** Connects a long-running process, and reports connection status changes to `onError`. */
export async function connectService(address: NatsAddress, name: string, onError?: ProcessLog) {
  const connection = await connectToNats(address, name);
  const logWarning = (message: string) => onError?.({}, message);

  if (allowsAnonymousAccess(connection)) {
    logWarning(
      "NATS asks for no credentials, so any program on this machine can order a move. See `holdpoint nats init`.",
    );
  }
  void watchConnection(connection, logWarning);
  return connection;
}

export async function withBroker<Result>(address: NatsAddress, use: (nats: NatsConnection) => Promise<Result>) {
  await using resources = new AsyncDisposableStack();
  const connection = resources.adopt(await connectToNats(address, "holdpoint command"), disconnect);
  void failOverWithoutJetStream(connection, address);
  return await use(connection);
}

export function withJetStreamLog<Result>(address: NatsAddress, use: (log: LogReader) => Promise<Result>) {
  return withBroker(address, async (connection) => {
    await assertStoresExist(connection);
    return await use(await JetStreamLog.open(connection));
  });
}

/** Opens the log and the tokens for writing, on a broker that is durable. `resources` receives what must be closed. */
export async function openWritableStores(
  connection: NatsConnection,
  address: NatsAddress,
  resources: AsyncDisposableStack,
) {
  const durability = resources.use(await confirmDurability(connection, address));
  await createProtectedStores(connection, address.natsReplicas);
  return {
    durability,
    log: await JetStreamLog.open(connection, durability),
    tokens: await KvTokenStore.open(connection),
  };
}

export function withWritableJetStreamLog<Result>(
  address: NatsAddress,
  use: (log: JetStreamLog, tokens: KvTokenStore) => Promise<Result>,
) {
  return withBroker(address, async (connection) => {
    await using resources = new AsyncDisposableStack();
    const { log, tokens } = await openWritableStores(connection, address, resources);
    return await use(log, tokens);
  });
}

/** Does not confirm durability, so that nothing prevents a revocation. */
export function withTokenTable<Result>(address: NatsAddress, use: (tokens: KvTokenStore) => Promise<Result>) {
  return withBroker(address, async (connection) => {
    await createStores(connection, address.natsReplicas);
    return await use(await KvTokenStore.open(connection));
  });
}
