import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import { Mutex } from "async-mutex";
import type { HashedModel } from "../device/model.js";
import type { Envelope } from "../events/envelope.js";
import type { ModelInspection } from "./inspect-model.js";

const OPEN_TIMEOUT_MS = 60_000;
const TERMINATED = "its thread was ended";

/** A model to open, and the envelope to check against its starting pose. */
export type OpenRequest = { hashed: HashedModel; envelope?: Envelope };
/** The first message on a runner's port. */
export type OpenResult = { inspection: ModelInspection } | { failure: string };

export interface RunnerListener {
  onMessage(message: unknown): void;
  onLost(cause: string): void;
}

/** A worker thread that hosts one or more runners. It is spawned on demand, also after it has exited. */
export class SharedThread {
  private worker: Worker | undefined;
  private readonly lossHandlers = new Map<MessagePort, RunnerListener["onLost"]>();
  private readonly openMutex = new Mutex();
  private termination: Promise<unknown> | undefined;
  private isClosed = false;

  /** Starts one runner at a time. Rejects with the adapter's error if the model cannot be opened. */
  startRunner(request: OpenRequest, { onMessage, onLost }: RunnerListener) {
    return this.openMutex.runExclusive(async () => {
      if (this.isClosed) throw new Error(TERMINATED);

      const { port1: port, port2 } = new MessageChannel();
      this.worker ??= this.spawnWorker();
      this.worker.postMessage({ ...request, port: port2 }, [port2]);

      const result = await this.waitForOpenResult(port);
      if ("failure" in result) {
        port.close();
        this.lossHandlers.delete(port);
        if (this.lossHandlers.size === 0) await this.terminateWorker();
        throw new Error(result.failure);
      }

      this.lossHandlers.set(port, onLost);
      port.on("message", onMessage);
      return { inspection: result.inspection, port };
    });
  }

  /** Every runner in the thread is reported as lost. */
  async terminateWorker(): Promise<void> {
    this.termination ??= this.worker?.terminate();
    await this.termination;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.terminateWorker();
  }

  private async waitForOpenResult(port: MessagePort): Promise<OpenResult> {
    const { promise, resolve } = Promise.withResolvers<OpenResult>();
    const failure = `the adapter did not open its model within ${OPEN_TIMEOUT_MS / 1000} s`;
    using _timeout = setTimeout(resolve, OPEN_TIMEOUT_MS, { failure });
    this.lossHandlers.set(port, (cause) => resolve({ failure: cause }));
    port.once("message", resolve);
    return await promise;
  }

  private spawnWorker(): Worker {
    const worker = new Worker(new URL("./runner-worker.js", import.meta.url), { execArgv: [], stdout: true });
    // An adapter's stdout must not mix with the command's.
    worker.stdout.on("data", (text) => process.stderr.write(text));

    let cause = TERMINATED;
    worker.on("error", (error: Error) => {
      cause = error?.message ?? String(error);
    });
    worker.on("exit", () => {
      const lossHandlers = [...this.lossHandlers];
      this.worker = undefined;
      this.termination = undefined;
      this.lossHandlers.clear();

      for (const [port, onLost] of lossHandlers) {
        port.close();
        onLost(cause);
      }
    });
    return worker;
  }
}
