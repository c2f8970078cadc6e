import type { NatsConnection } from "@nats-io/transport-node";
import { OWNERSHIP_LOST } from "../bridge/termination.js";
import { type Cell, readCell } from "../cell/cell.js";
import { ForwardedSource } from "../cluster/forwarded-source.js";
import { handleOwnerCall, MALFORMED_CALL_RESULT, OwnerCall, OwnerCallResult } from "../cluster/owner-calls.js";
import { OwnershipManager } from "../cluster/ownership-manager.js";
import { RemoteRunner } from "../cluster/remote-runner.js";
import { Claim, Lease } from "../cluster/shared-tables.js";
import type { OwnedSource, SourceAssignment } from "../cluster/source-assignment.js";
import type { RunnerChannel } from "../cluster/stop-relay.js";
import type { Setup } from "../events/setup.js";
import type { JetStreamLog } from "../log/jetstream/jetstream-log.js";
import { storeModel } from "../log/models.js";
import { type NatsAddress, NatsError } from "../nats/address.js";
import { disconnect } from "../nats/connection.js";
import { KvTable } from "../nats/kv-table.js";
import { subscribeJson } from "../nats/messages.js";
import { Outbox } from "../nats/outbox.js";
import { RpcEndpoint } from "../nats/rpc-endpoint.js";
import { failOverWithoutJetStream } from "../nats/server-failover.js";
import { BUCKETS } from "../nats/store-configs.js";
import { retryTransientErrors } from "../nats/stores.js";
import { SUBJECTS } from "../nats/subjects.js";
import { systemClock } from "../runner/clock.js";
import { connectService, openWritableStores } from "./broker.js";
import { CommitEmitter } from "./commit-emitter.js";
import type { ProcessLog, RunningOptions, Vitals } from "./running-cell.js";
import { buildSetup, packModel } from "./source-models.js";
import { type BridgeOptions, generateId, prepareGate, startSource, waitUntilReady } from "./source-startup.js";

const OWNERSHIP_TIMEOUT_MS = 10_000;
/** Calls wait this long for a new owner's runner to attach, so that a failover is not reported as an outage. */
const ATTACH_TIMEOUT_MS = 400;
/** Shorter than an embedded log's, because a failover folds every event since the last checkpoint. */
const CHECKPOINT_INTERVAL = 1000;

export interface NodeOptions extends RunningOptions, NatsAddress {
  /** Called when this node acquires or releases a source. */
  onInfo?: ProcessLog;
}

/** Joins the nodes that serve a cell on a broker. The runners are in `holdpoint adapter` processes. */
export async function openNode(cellOrPath: Cell | string, options: NodeOptions) {
  const cell = typeof cellOrPath === "string" ? readCell(cellOrPath) : cellOrPath;
  const node = `node_${generateId()}`;

  await using startup = new AsyncDisposableStack();
  const connection = startup.adopt(await connectService(options, node, options.onTrouble), disconnect);
  void failOverWithoutJetStream(connection, options);
  const { durability, log, tokens } = await openWritableStores(connection, options, startup);
  const claims = await KvTable.open(connection, BUCKETS.claims, Claim);
  await assertJoinable(cell, log, claims);
  const createGate = await retryTransientErrors(() => prepareGate(cell, log, options));

  const openChannel = createChannelFactory(connection, options.onTrouble);
  const localCommits = new CommitEmitter(options.onTrouble);
  const allCommits = startup.use(new CommitEmitter(options.onTrouble, (emit) => log.subscribe(emit)));
  const ownership = new OwnershipManager({
    node,
    claims,
    leases: await KvTable.open(connection, BUCKETS.leases, Lease),
    setups: await storeSetups(cell, log),
    clock: systemClock,
    startSource: (source, setup) =>
      startOwnedSource({ source, setup, log, onCommit: localCommits.emit }, openChannel(source), options),
    onInfo: (source, message) => options.onInfo?.({ source }, message),
    onError: (source, message) => options.onTrouble?.({ source }, message),
  });
  const assignments = [...ownership.assignments.values()];
  const getBrokerError = () =>
    tokens.isCurrent ? (durability.getErrorMessage() ?? ownership.leaseError) : "This node cannot reach JetStream.";

  const router = startup.use(createCallRouter(connection, node, ownership, options.onTrouble));
  const services = assignments.map(
    (assignment) =>
      new ForwardedSource({
        assignment,
        channel: openChannel(assignment.source),
        clock: systemClock,
        callOwner: (call, signal) => router.callOwner(assignment, call, signal),
        getBrokerError,
        generateId,
      }),
  );
  for (const service of services) startup.defer(() => service.close());
  startup.defer(tokens.startRefreshing());
  startup.defer(() => ownership.close());
  await Promise.all([tokens.entries(), ownership.start(OWNERSHIP_TIMEOUT_MS)]);

  const resources = startup.move();
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= resources.disposeAsync());
  const vitals: Vitals = {
    getUnreadyReason: () => (closing ? "It is shutting down." : getBrokerError()),
    getOwnedSources: () => assignments.flatMap(({ ownedSource }) => ownedSource?.service ?? []),
    countLiveNodes: () => ownership.liveNodeCount,
    countMismatchedSources: () => assignments.filter(({ hasSetupMismatch }) => hasSetupMismatch).length,
    subscribe: localCommits.subscribe,
  };
  const gate = createGate(services);
  return { cell, gate, log, tokens, vitals, subscribe: allCommits.subscribe, close };
}

/** Tokens and source numbers are account-wide, so two organisations must not share a NATS account. */
async function assertJoinable({ org }: Cell, log: JetStreamLog, claims: KvTable<Claim>): Promise<void> {
  await retryTransientErrors(() => claims.refresh());

  for (const { value } of claims.rows.values()) {
    const owner = value?.setup?.org ?? org;
    if (!value?.node || owner === org) continue;
    throw new NatsError(
      `This NATS account serves the organisation ${owner}, not ${org}. Give each an account of its own.`,
    );
  }
  if (await retryTransientErrors(() => log.isCopyInProgress())) {
    throw new NatsError("A copy into this log has not finished. Run `holdpoint nats copy` again to resume it.");
  }
}

async function storeSetups(cell: Cell, log: JetStreamLog): Promise<Map<string, Setup>> {
  const setups = new Map<string, Setup>();
  const storedHashes = new Set<string>();

  for (const source of cell.sources) {
    const hashed = await packModel(source);
    if (!storedHashes.has(hashed.sha256)) await retryTransientErrors(() => storeModel(log, hashed));
    storedHashes.add(hashed.sha256);
    const sourceNumber = await retryTransientErrors(() => log.claimSourceNumber(source.id));
    setups.set(source.id, buildSetup(cell, source, hashed, sourceNumber));
  }
  return setups;
}

/** The channels share one outbox, which a stop flushes immediately. */
function createChannelFactory(connection: NatsConnection, onError?: ProcessLog): (source: string) => RunnerChannel {
  const outbox = new Outbox(connection, (message) => onError?.({}, message));

  return (source) => ({
    send(message) {
      outbox.send(SUBJECTS.orders(source), message);
      if (message.type === "stop") outbox.flush();
    },
    subscribe: (listener) => subscribeJson(connection, SUBJECTS.reports(source), (body) => listener(body)),
  });
}

async function startOwnedSource(
  bridgeOptions: Omit<BridgeOptions, "port">,
  channel: RunnerChannel,
  options: NodeOptions,
): Promise<OwnedSource> {
  const port = new RemoteRunner(channel, systemClock);
  const checkpointInterval = CHECKPOINT_INTERVAL;
  const { bridge, service } = await startSource({ ...bridgeOptions, port, checkpointInterval }, options);
  await waitUntilReady(bridge, ATTACH_TIMEOUT_MS);

  return {
    service,
    getTermination: () => bridge.termination,
    isMoving: () => bridge.state.data.run !== null || bridge.state.proposals.getActive() !== undefined,
    stop: (stop) => bridge.stop(stop),
    close: () => bridge.close().finally(() => port.close()),
    revokeOwnership() {
      bridge.terminate(OWNERSHIP_LOST);
      port.close();
    },
  };
}

/** Serves calls from other nodes, and routes this node's calls to each source's owner. */
function createCallRouter(connection: NatsConnection, node: string, ownership: OwnershipManager, onError?: ProcessLog) {
  const handleCall = (call: OwnerCall, signal?: AbortSignal) => {
    const reportError = (error: unknown) =>
      onError?.({ source: call.source }, `A request failed: ${(error as Error).stack}`);
    return handleOwnerCall(ownership.assignments, call, reportError, signal);
  };

  const handleRequest = async (request: unknown, signal: AbortSignal) => {
    const call = OwnerCall.safeParse(request).data;
    return call ? await handleCall(call, signal) : MALFORMED_CALL_RESULT;
  };
  const endpoint = new RpcEndpoint(connection, node, handleRequest, (message) => onError?.({}, message));

  const callOwner = async (
    assignment: SourceAssignment,
    call: OwnerCall,
    signal?: AbortSignal,
  ): Promise<OwnerCallResult> => {
    const owner = ownership.getOwner(assignment);
    if (owner === undefined) return { kind: "undelivered" };
    if (owner === node) return await handleCall(call, signal);

    const result = await endpoint.request(owner, call, signal);
    if (typeof result === "string") return { kind: result };
    return OwnerCallResult.safeParse(result.reply).data ?? { kind: "unanswered" };
  };
  return { callOwner, [Symbol.dispose]: () => endpoint.close() };
}
