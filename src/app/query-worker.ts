/** Worker entry: runs queries against the parent thread's log. */
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { createBirpc } from "birpc";
import { createModuleAdapter, MODULE_ADAPTER_NAME, omitImportsHash } from "../../adapters/module/adapter.js";
import { type HashedModel, hashModel } from "../device/model.js";
import type { LogReader } from "../log/log.js";
import { createQueryHandler } from "../queries/query-handler.js";
import type { RunQuery } from "../queries/query-service.js";
import { openDevice, type RecordedEngine } from "./adapters.js";
import { redirectConsoleToStderr } from "./console-redirect.js";
import type { ModuleSource, RemoteLog } from "./query-threads.js";
import { openScene } from "./stored-models.js";

redirectConsoleToStderr();
const parent = parentPort as MessagePort;

const remoteLog = createBirpc<RemoteLog, { runQuery: RunQuery }>(
  { runQuery: async (kind, args) => (await handler)(kind, args) },
  { post: (message) => parent.postMessage(message), on: (listener) => parent.on("message", listener), timeout: -1 },
);

const handler: Promise<RunQuery> = openRemoteLog().then((log) =>
  createQueryHandler(log, { openDevice: openStoredModel, openScene }),
);

/** Loads an adapter module only from the running cell, and only if its hash equals `stored.sha256`. */
async function openStoredModel(stored: HashedModel, recorded?: RecordedEngine) {
  for (const { adapter, model } of stored.model.adapter === MODULE_ADAPTER_NAME ? (workerData as ModuleSource[]) : []) {
    const packed = await createModuleAdapter(adapter).pack(model);
    const match = [packed, omitImportsHash(packed)].map(hashModel).find(({ sha256 }) => sha256 === stored.sha256);
    if (match) return openDevice(match);
  }
  return openDevice(stored, recorded);
}

async function openRemoteLog(): Promise<LogReader> {
  const { getOrigins, listSources, getHead, getLastCheckpoint, getBlob, readFirstBatch } = remoteLog;
  const origins = await getOrigins();

  return {
    getOrigin: (source) => origins.get(source),
    listSources,
    getHead,
    getLastCheckpoint,
    getBlob,
    async *read(source, from, to = Number.MAX_SAFE_INTEGER) {
      for (let next = from; next <= to;) {
        const batch = await readFirstBatch(source, next, to);
        if (!batch) return;
        yield batch;
        next = (batch.at(-1)?.seq ?? to) + 1;
      }
    },
    close: async () => {},
  };
}
