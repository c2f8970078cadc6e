import { setTimeout as delay } from "node:timers/promises";
import {
  JetStreamApiCodes,
  type JetStreamApiError,
  type JetStreamManager,
  jetstreamManager,
  type StoredMsg,
} from "@nats-io/jetstream";
import type { NatsConnection } from "@nats-io/transport-node";
import { NatsError } from "./address.js";
import { ERASURE_PROTECTION, EVENTS_STREAM, findConfigViolation, isErasable, STORE_CONFIGS } from "./store-configs.js";

const REQUEST_TIMEOUT_MS = 2000;
/** A cluster that has just started, or lost a server, takes seconds to elect its leaders. */
const ELECTION_TIMEOUT_MS = 30_000;
/** The client's error name for a JetStream request without a responder. */
const NO_RESPONDER_ERROR = "JetStreamNotEnabled";

export function openJetStream(connection: NatsConnection, timeout = REQUEST_TIMEOUT_MS): Promise<JetStreamManager> {
  return jetstreamManager(connection, { checkAPI: false, timeout });
}

/** Creates missing stores, and checks that none discards messages. Returns the names of those that can be erased. */
export async function createStores(
  connection: NatsConnection,
  requestedReplicas: number | undefined,
): Promise<string[]> {
  const manager = await openSupportedJetStream(connection);
  const erasableStores: string[] = [];
  let replicas = requestedReplicas;

  for (const expected of STORE_CONFIGS) {
    const { name } = expected;
    const num_replicas = replicas ?? (connection.info?.cluster ? 3 : 1);
    const { config } = await retryTransientErrors(
      async () => (await findStream(manager, name)) ?? (await manager.streams.add({ ...expected, num_replicas })),
    );

    replicas ??= config.num_replicas;
    const violation =
      config.num_replicas === replicas
        ? findConfigViolation(config, expected)
        : `has ${config.num_replicas} replicas, not ${replicas}`;
    if (violation) throw new NatsError(`The stream ${name} exists already, and ${violation}.`);
    if (isErasable(config)) erasableStores.push(name);
  }
  return erasableStores;
}

/** `createStores` for a writer of the log, which also requires that no store can be erased. */
export async function createProtectedStores(connection: NatsConnection, replicas: number | undefined): Promise<void> {
  const [name] = await createStores(connection, replicas);
  if (name === undefined) return;
  throw new NatsError(
    `The stream ${name} allows deleting or purging. Run \`holdpoint nats upgrade\` with the key keys/admin.nk, ` +
      "which `holdpoint nats init` writes.",
  );
}

/** Updates the stores that an earlier release created, and returns the names of those that it changed. */
export async function upgradeStores(connection: NatsConnection): Promise<string[]> {
  await assertStoresExist(connection);
  const manager = await openJetStream(connection);
  const changedStores: string[] = [];

  for (const { name, republish } of STORE_CONFIGS) {
    const stream = await retryTransientErrors(() => findStream(manager, name));
    if (!stream || (!isErasable(stream.config) && stream.config.republish?.dest === republish?.dest)) continue;

    await retryTransientErrors(() => manager.streams.update(name, { ...ERASURE_PROTECTION, republish }));
    changedStores.push(name);
  }
  return changedStores;
}

/** For readers, which create no stores. */
export async function assertStoresExist(connection: NatsConnection): Promise<void> {
  const manager = await openSupportedJetStream(connection);
  if (await retryTransientErrors(() => findStream(manager, EVENTS_STREAM))) return;
  throw new NatsError(`There is no log on this NATS server: the stream ${EVENTS_STREAM} is missing.`);
}

/** The first message on a subject at or after `position`, from the stream's leader. */
export async function getNextMessage(manager: JetStreamManager, stream: string, subject: string, position: number) {
  // The server takes `next_by_subj` here too, though the client types it only for direct reads.
  const query = { seq: position, next_by_subj: subject };
  return ((await manager.streams.getMessage(stream, query)) ?? undefined) as StoredMsg | undefined;
}

/** True if a conditional write was rejected because another came first. */
export function isSequenceConflict(error: unknown): boolean {
  const codes: number[] = [JetStreamApiCodes.StreamWrongLastSequence, JetStreamApiCodes.StreamWrongLastSequenceUnknown];
  return isApiError(error) && codes.includes(error.code);
}

/** Resolves with false if another write came first. */
export function tryConditionalWrite(write: Promise<unknown>): Promise<boolean> {
  return write.then(
    () => true,
    (error) => (isSequenceConflict(error) ? false : Promise.reject(error)),
  );
}

/** Retries the idempotent `operation` for as long as an election may take. */
export async function retryTransientErrors<Result>(operation: () => Promise<Result>): Promise<Result> {
  const deadlineMs = performance.now() + ELECTION_TIMEOUT_MS;

  for (;;) {
    try {
      return await operation();
    } catch (thrown) {
      const error = [thrown, (thrown as Error).cause].find(isBrokerError);
      if (!error) throw thrown;
      if (!isTransientError(error) || performance.now() > deadlineMs)
        throw new NatsError(describeJetStreamError(error), { cause: error });
    }
    await delay(200);
  }
}

export function describeJetStreamError(error: Error): string {
  if (error.name === "TimeoutError") return "JetStream did not answer in time.";
  if (error.name === NO_RESPONDER_ERROR) return "JetStream is not answering: it is off, or has no leader.";
  if (isPermissionError(error)) return `This NATS user may not use JetStream as this command must: ${error.message}.`;
  const hint = /no suitable peers/.test(error.message)
    ? " A server is down, or has not joined the cluster: restart it."
    : "";
  return `JetStream cannot be used: ${error.message}.${hint}`;
}

/** Errors are matched by name, since the KV package may use its own copy of the client. */
function isApiError(error: unknown): error is JetStreamApiError {
  return error instanceof Error && /^(JetStreamApi|StreamNotFound|ConsumerNotFound)Error$/.test(error.name);
}

function isBrokerError(error: unknown): error is Error {
  const names = ["TimeoutError", "RequestError", NO_RESPONDER_ERROR];
  return isApiError(error) || (error instanceof Error && names.includes(error.name));
}

function isTransientError(error: Error): boolean {
  if (isApiError(error)) return error.status === 503 || /peers|not found/.test(error.message);
  return !isPermissionError(error);
}

function isPermissionError({ message }: Error): boolean {
  return /permissions violation|not enabled for account/i.test(message);
}

export function assertServerSupported({ info }: NatsConnection): void {
  const { version = "", jetstream } = info ?? {};
  const [major = 0, minor = 0] = version.split(".").map(Number);
  if (major * 1000 + minor < 2010) {
    throw new NatsError(`This is nats-server ${version}. Holdpoint needs 2.10 or later, which can sync each write.`);
  }
  if (!jetstream)
    throw new NatsError(
      "This NATS server has JetStream turned off. `holdpoint nats init` writes a configuration with it on.",
    );
}

function openSupportedJetStream(connection: NatsConnection): Promise<JetStreamManager> {
  assertServerSupported(connection);
  return openJetStream(connection);
}

function findStream(manager: JetStreamManager, name: string) {
  return manager.streams.info(name).catch((error) => {
    if (!isApiError(error) || error.code !== JetStreamApiCodes.StreamNotFound) throw error;
  });
}
