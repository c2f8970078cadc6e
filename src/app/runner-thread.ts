import { availableParallelism } from "node:os";
import type { MessagePort } from "node:worker_threads";
import type { RunnerPort } from "../bridge/runner-link.js";
import type { CellSource } from "../cell/cell.js";
import type { HashedModel } from "../device/model.js";
import type { Envelope } from "../events/envelope.js";
import type { ToRunner } from "../protocol/runner-messages.js";
import { ADAPTERS } from "./adapters.js";
import type { ModelInspection } from "./inspect-model.js";
import { type RunnerListener, SharedThread } from "./shared-thread.js";

/** Each respawn is logged, so the delay doubles after `fastRetries` losses until a runner survives `resetAfterMs`. */
const BACKOFF = { initialMs: 500, fastRetries: 3, maxMs: 60_000, resetAfterMs: 300_000 };
/** Up to this many sources get one thread each, which isolates hangs and crashes. */
const MAX_DEDICATED_THREADS = 16;
/** Bounds a shared thread's engine memory and stop latency. */
const MAX_RUNNERS_PER_THREAD = 32;

export type SourceRunner = { source: CellSource; thread: RunnerThread };

/** Creates one runner per source. In a large cell, bundled adapters share threads; a user's module never does. */
export function createRunnerThreads(sources: readonly CellSource[]): SourceRunner[] & AsyncDisposable {
  const shared = sources.length > MAX_DEDICATED_THREADS ? sources.filter(({ adapter }) => ADAPTERS.has(adapter)) : [];
  const minThreadCount = Math.min(availableParallelism(), MAX_DEDICATED_THREADS);
  const threadCount = Math.max(minThreadCount, Math.ceil(shared.length / MAX_RUNNERS_PER_THREAD));
  const threads = Array.from({ length: threadCount }, () => new SharedThread());

  const runners = sources.map((source) => {
    const index = shared.indexOf(source);
    return { source, thread: new RunnerThread(index < 0 ? undefined : threads[index % threadCount]) };
  });
  const closeAll = async () => void (await Promise.all(runners.map(({ thread }) => thread.close())));
  return Object.assign(runners, { [Symbol.asyncDispose]: closeAll });
}

/** A runner in a worker thread, respawned when it crashes or hangs. */
export class RunnerThread implements RunnerPort {
  /** Loads the model for a respawn, so that its files need not stay in memory. */
  reloadModel: (() => Promise<HashedModel>) | undefined;

  private port: MessagePort | undefined;
  private listener: RunnerListener | undefined;
  private respawnTimer: NodeJS.Timeout | undefined;
  private lossCount = 0;
  private lastLossMs = 0;
  private isClosed = false;

  constructor(private readonly thread = new SharedThread()) {}

  /** Rejects with the adapter's error if the model cannot be opened. */
  async open(hashed: HashedModel, envelope?: Envelope): Promise<ModelInspection> {
    const { inspection, port } = await this.thread.startRunner(
      { hashed, envelope },
      { onMessage: (message) => this.listener?.onMessage(message), onLost: (cause) => this.handleLoss(cause) },
    );
    this.port = port;
    return inspection;
  }

  send(message: ToRunner): void {
    this.port?.postMessage(message);
  }

  listen(onMessage: RunnerListener["onMessage"], onLost: RunnerListener["onLost"]): void {
    this.listener = { onMessage, onLost };
  }

  replace(): void {
    if (this.port) void this.thread.terminateWorker();
  }

  /** Terminates the thread, including any other runner in it. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.respawnTimer);
    await this.thread.close();
  }

  private handleLoss(cause: string): void {
    const { reloadModel } = this;
    this.port = undefined;
    if (this.isClosed || !reloadModel) return;
    this.listener?.onLost(cause);

    const nowMs = performance.now();
    this.lossCount = nowMs - this.lastLossMs > BACKOFF.resetAfterMs ? 1 : this.lossCount + 1;
    this.lastLossMs = nowMs;
    const delayMs = Math.min(BACKOFF.maxMs, BACKOFF.initialMs * 2 ** Math.max(0, this.lossCount - BACKOFF.fastRetries));
    this.respawnTimer = setTimeout(() => {
      reloadModel()
        .then((hashed) => this.open(hashed))
        .catch((error) => this.handleLoss(error.message));
    }, delayMs);
  }
}
