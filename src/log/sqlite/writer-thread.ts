import { once } from "node:events";
import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import { GENESIS } from "../chain.js";
import type { WriteRequest, WriteResult } from "./writer-worker.js";

const WORKER_URL = new URL(`./writer-worker${extname(import.meta.filename)}`, import.meta.url);

/** The client of the writer worker. It keeps the process alive only while a write is pending. */
export class WriterThread implements AsyncDisposable {
  private readonly pending: PromiseWithResolvers<WriteResult>[] = [];
  private terminalError: Error | undefined;

  private constructor(private readonly worker: Worker) {
    worker.on("message", (results: WriteResult[]) => {
      for (const result of results) this.pending.shift()?.resolve(result);
      if (this.pending.length === 0) worker.unref();
    });
    worker.on("error", (error: Error) => {
      this.terminalError = error;
      for (const { reject } of this.pending.splice(0)) reject(error);
    });
    worker.unref();
  }

  static async start(path: string, isNew: boolean): Promise<WriterThread> {
    const worker = new Worker(WORKER_URL, { execArgv: [], workerData: { path, isNew, genesis: GENESIS } });
    await once(worker, "message");
    return new WriterThread(worker);
  }

  /** Resolves once the write is durable, or to false if `request.expectedHead` is not the head. */
  async commit(request: WriteRequest): Promise<boolean> {
    if (this.terminalError) throw this.terminalError;

    const reply = Promise.withResolvers<WriteResult>();
    this.worker.postMessage(request);
    this.pending.push(reply);
    this.worker.ref();

    const result = await reply.promise;
    if ("error" in result) throw Object.assign(new Error(), result.error);
    return result.applied;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.terminalError ??= new Error("the log is closed");
    await Promise.allSettled(this.pending.map(({ promise }) => promise));
    if (this.worker.threadId === -1) return;

    this.worker.ref();
    this.worker.postMessage("close");
    await once(this.worker, "exit");
  }
}
