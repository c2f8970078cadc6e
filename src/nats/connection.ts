import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import {
  type ConnectionOptions,
  connect,
  credsAuthenticator,
  type NatsConnection,
  nkeyAuthenticator,
} from "@nats-io/transport-node";
import { type NatsAddress, NatsError, parseNatsAddress } from "./address.js";
import { SUBJECTS } from "./subjects.js";

const FLUSH_TIMEOUT_MS = 1000;
const MAX_CONNECT_ATTEMPTS = 5;

/** A stalled server is abandoned within two seconds, and reconnection never stops. */
const RECONNECT_OPTIONS: ConnectionOptions = {
  pingInterval: 500,
  maxPingOut: 3,
  timeout: 2000,
  maxReconnectAttempts: -1,
  reconnectTimeWait: 200,
  reconnectJitter: 50,
  reconnectJitterTLS: 50,
  ignoreAuthErrorAbort: true,
};

/** Connects only to the servers in `address`, since only those were validated. */
export async function connectToNats(
  address: NatsAddress,
  name: string,
  overrides?: ConnectionOptions,
): Promise<NatsConnection> {
  const { servers, local, tls, login } = parseNatsAddress(address);
  const [ca, cert, key] = [address.natsCa, address.natsCert, address.natsKey].map(readOptionalFile);
  const options: ConnectionOptions = {
    ...RECONNECT_OPTIONS,
    ...login,
    name,
    servers,
    ignoreClusterUpdates: true,
    inboxPrefix: SUBJECTS.inbox,
    noAsyncTraces: true,
    authenticator: createAuthenticator(address),
    ...(tls && { tls: { ca, cert, key } }),
    ...overrides,
  };

  const connection = await connectWithRetries(options).catch((error: Error) => {
    const hint = /authorization/i.test(error.message) ? " Check --nats-nkey, --nats-creds or the URL's user." : "";
    throw new NatsError(`Cannot connect to NATS at ${servers.join(", ")}: ${error.message}.${hint}`, { cause: error });
  });

  // The client forgets each server that it fails to reach before its first connection, and would never fail over to it.
  if (connection.getServers().length < new Set(options.servers).size) connection.setServers(servers);

  if (!local && allowsAnonymousAccess(connection)) {
    await connection.close();
    throw new NatsError(
      `NATS at ${servers.join(", ")} requires no credentials, so anyone who reaches it could order a move. ` +
        "`holdpoint nats init` writes a configuration with users.",
    );
  }
  return connection;
}

/** The timeout is short for fast failover, so the first connection can exceed it on a busy machine. */
function connectWithRetries(options: ConnectionOptions, attempt = 1): Promise<NatsConnection> {
  return connect(options).catch((error: Error) => {
    if (attempt === MAX_CONNECT_ATTEMPTS || !/timeout/i.test(error.message)) throw error;
    return connectWithRetries(options, attempt + 1);
  });
}

export function allowsAnonymousAccess({ info }: NatsConnection): boolean {
  return !info?.auth_required && !info?.tls_verify;
}

/** Throws unless this user may subscribe to each subject. The server would otherwise deliver nothing, silently. */
export async function assertCanSubscribe(connection: NatsConnection, subjects: readonly string[]): Promise<void> {
  const denied: string[] = [];
  const subscriptions = subjects.map((subject) =>
    connection.subscribe(subject, { callback: (error) => void (error && denied.push(subject)) }),
  );

  await connection.flush();
  for (const subscription of subscriptions) subscription.unsubscribe();
  if (denied.length > 0) throw new NatsError(`This NATS user may not subscribe to ${denied[0]}. Check its key.`);
}

/** Reports each disconnection, reconnection and server error. */
export async function watchConnection(connection: NatsConnection, onMessage: (message: string) => void): Promise<void> {
  let last = "";

  for await (const status of connection.status()) {
    let message = last;
    if (status.type === "disconnect") message = `The connection to NATS at ${status.server} is lost.`;
    if (status.type === "reconnect") message = `Connected to NATS again, at ${status.server}.`;
    if (status.type === "error") message = `NATS refused: ${status.error.message}.`;

    if (message !== last) onMessage(message);
    last = message;
  }

  const error = await connection.closed();
  if (error) onMessage(`The connection to NATS is closed: ${error.message}.`);
}

/** Flushes buffered messages, if the server responds in time, and closes. */
export async function disconnect(connection: NatsConnection): Promise<void> {
  await Promise.race([connection.flush().catch(() => {}), delay(FLUSH_TIMEOUT_MS, undefined, { ref: false })]);
  await connection.close();
}

function createAuthenticator({ natsCreds, natsNkey }: NatsAddress) {
  if (natsCreds !== undefined) return credsAuthenticator(Buffer.from(readOptionalFile(natsCreds) as string));
  return natsNkey === undefined ? undefined : nkeyAuthenticator(readSeed(natsNkey));
}

export function readSeed(path: string): Uint8Array {
  const seed = /^SU[A-Z2-7]{56}$/m.exec(readOptionalFile(path) as string)?.[0];
  if (!seed) throw new NatsError(`${path} holds no user's nkey seed, which is a line that begins with SU.`);
  return Buffer.from(seed);
}

function readOptionalFile(path: string | undefined): string | undefined {
  try {
    return path === undefined ? undefined : readFileSync(path, "utf8");
  } catch (error) {
    throw new NatsError(`Cannot read ${path}: ${(error as NodeJS.ErrnoException).code}.`);
  }
}
