import { type Cell, readCell } from "../cell/cell.js";
import type { Model } from "../device/model.js";
import type { Log } from "../log/log.js";
import { MemoryLog } from "../log/memory-log.js";
import { loadModel, storeModel } from "../log/models.js";
import { SqliteLog } from "../log/sqlite/sqlite-log.js";
import { CommitEmitter } from "./commit-emitter.js";
import { createReadinessCheck } from "./readiness.js";
import { createRunnerThreads, type SourceRunner } from "./runner-thread.js";
import type { ProcessLog, RunningCell, RunningOptions, Vitals } from "./running-cell.js";
import { buildSetup, describeOutdatedLayout, packModel, validateOpenedModel } from "./source-models.js";
import { prepareGate, startSource, waitUntilReady } from "./source-startup.js";

const READY_TIMEOUT_MS = 30_000;

export interface CellOptions extends RunningOptions {
  /** The directory of the durable log. If omitted, the log is kept in memory. */
  data?: string | undefined;
}

/** Runs a cell in this process: one bridge per source, each with its runner in a worker thread. */
export async function openCell(cellOrPath: Cell | string, given: CellOptions = {}): Promise<RunningCell> {
  const options = { ...given, onTrouble: isolateErrors(given.onTrouble), onNotice: isolateErrors(given.onNotice) };
  const cell = typeof cellOrPath === "string" ? readCell(cellOrPath) : cellOrPath;
  const log = options.data === undefined ? new MemoryLog() : await SqliteLog.open(options.data);
  const { emit, subscribe } = new CommitEmitter(options.onTrouble);
  const started: Awaited<ReturnType<typeof startSource>>[] = [];

  await using startup = new AsyncDisposableStack();
  startup.defer(() => log.close());
  const runners = startup.use(createRunnerThreads(cell.sources));
  startup.defer(async () => void (await Promise.all(started.map(({ bridge }) => bridge.close()))));

  const preparedRunners = await prepareRunners(cell, runners, log, options);
  const createGate = await prepareGate(cell, log, options, emit);
  for (const prepared of preparedRunners) {
    started.push(await startSource({ ...prepared, log, onCommit: emit }, options));
  }
  await Promise.all(started.map(({ bridge }) => waitUntilReady(bridge, READY_TIMEOUT_MS)));

  const services = started.map(({ service }) => service);
  const resources = startup.move();
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= resources.disposeAsync());
  const checkReadiness = createReadinessCheck(
    started.map(({ bridge }) => bridge),
    options.data,
  );
  const vitals: Vitals = {
    getUnreadyReason: () => (closing ? "It is shutting down." : checkReadiness()),
    getOwnedSources: () => services,
    countLiveNodes: () => 1,
    countMismatchedSources: () => 0,
    subscribe,
  };
  return { cell, gate: createGate(services), log, subscribe, vitals, close };
}

/** The host's callback runs inside a source's loop, which an exception would end. */
function isolateErrors(log: ProcessLog | undefined): ProcessLog | undefined {
  return log && ((...args) => void Promise.try(log, ...args).catch((error) => process.emitWarning(String(error))));
}

/** Writes nothing to `log` until every model has opened and its envelope is valid. */
async function prepareRunners(cell: Cell, runners: SourceRunner[], log: Log, { onTrouble }: CellOptions) {
  const packed = await Promise.all(runners.map(async (each) => ({ ...each, hashed: await packModel(each.source) })));
  await Promise.all(
    packed.map(async ({ source, thread, hashed }) => {
      const { description } = await validateOpenedModel(source, thread.open(hashed, source.envelope));
      const warning = describeOutdatedLayout(description);
      if (warning) onTrouble?.({ source: source.id }, warning);
    }),
  );

  return Array.fromAsync(packed, async ({ source, thread, hashed }) => {
    await storeModel(log, hashed);
    thread.reloadModel = createModelLoader(log, hashed.sha256, hashed.model.local);
    const setup = buildSetup(cell, source, hashed, await log.claimSourceNumber(source.id));
    return { source: source.id, setup, port: thread };
  });
}

/** Restores `local`, which the log does not store. A separate function, so that the closure retains no model files. */
function createModelLoader(log: Log, modelSha256: string, local: Model["local"]) {
  return async () => {
    const loaded = await loadModel(log, modelSha256);
    return { ...loaded, model: { ...loaded.model, local } };
  };
}
