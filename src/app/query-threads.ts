import { setImmediate } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { Mutex } from "async-mutex";
import { createBirpc } from "birpc";
import { isModulePath } from "../../adapters/module/adapter.js";
import type { Cell, CellSource } from "../cell/cell.js";
import { refuse } from "../events/refusal.js";
import type { LogReader } from "../log/log.js";
import type { QueryKind } from "../protocol/queries.js";
import type { EventFeed } from "../queries/event-follower.js";
import type { QueryService, RunQuery } from "../queries/query-service.js";

const MAX_CONCURRENT_QUERIES = 64;
const QUERY_TIMEOUT_MS = 120_000;
const IDLE_TIMEOUT_MS = 600_000;
const SEARCH_QUERIES: QueryKind[] = ["history", "trend", "bundle"];

/** A source whose adapter is a user's module, which the log does not store. */
export type ModuleSource = Pick<CellSource, "adapter" | "model">;
export type RemoteLog = ReturnType<typeof exposeLog>;

/** Runs searches and simulations in separate workers, so that neither blocks the other or delays a stop. */
export function createQueryService({ log, subscribe, cell }: EventFeed & { cell?: Cell }): QueryService {
  const modules = cell?.sources.flatMap(({ adapter, model }) => (isModulePath(adapter) ? { adapter, model } : []));
  const searchThread = new QueryThread(log);
  const simulationThread = new QueryThread(log, modules);
  const runQuery: RunQuery = (kind, args) =>
    (SEARCH_QUERIES.includes(kind) ? searchThread : simulationThread).runQuery(kind, args);
  return { log, subscribe, runQuery, readOnly: cell === undefined };
}

/** A worker that starts at the first query and terminates when idle. It never keeps the process alive. */
class QueryThread {
  private running: ReturnType<QueryThread["spawnWorker"]> | undefined;
  private idleTimer: NodeJS.Timeout | undefined;
  private pendingCount = 0;

  constructor(
    private readonly log: LogReader,
    private readonly moduleSources: ModuleSource[] = [],
  ) {}

  runQuery: RunQuery = async (kind, args) => {
    if (this.pendingCount >= MAX_CONCURRENT_QUERIES) {
      return refuse("overloaded", `${MAX_CONCURRENT_QUERIES} queries are already running. Retry later.`);
    }

    this.running ??= this.spawnWorker();
    const { worker, rpc } = this.running;
    clearTimeout(this.idleTimer);
    this.idleTimer = setTimeout(() => worker.terminate(), IDLE_TIMEOUT_MS).unref();

    using _timeout = setTimeout(() => worker.terminate(), QUERY_TIMEOUT_MS).unref();
    this.pendingCount++;
    return await rpc.runQuery(kind, args).finally(() => this.pendingCount--);
  };

  private spawnWorker() {
    const entry = new URL("./query-worker.js", import.meta.url);
    const worker = new Worker(entry, { execArgv: [], workerData: this.moduleSources });
    const rpc = createBirpc<{ runQuery: RunQuery }, RemoteLog>(exposeLog(this.log), {
      post: (message) => worker.postMessage(message),
      on: (listener) => worker.on("message", listener),
      timeout: -1,
    });

    worker.on("error", (error: Error) => rpc.$close(error));
    worker.on("exit", () => {
      this.running = undefined;
      rpc.$close(new Error("the query worker exited"));
    });
    worker.unref();
    return { worker, rpc };
  }
}

/** Adapts `log` to RPC methods with structured-cloneable results. */
function exposeLog(log: LogReader) {
  const mutex = new Mutex();

  return {
    listSources: () => log.listSources(),
    getHead: (source: string) => log.getHead(source),
    getLastCheckpoint: (source: string) => log.getLastCheckpoint(source),
    getBlob: (hash: string) => log.getBlob(hash),
    getOrigins: async () => new Map((await log.listSources()).map(({ id }) => [id, log.getOrigin?.(id)])),
    async readFirstBatch(source: string, from: number, to: number) {
      // One read per event loop iteration, so that a stop can be served between concurrent reads.
      await mutex.runExclusive(() => setImmediate());
      for await (const batch of log.read(source, from, to)) if (batch.length > 0) return batch;
      return undefined;
    },
  };
}
