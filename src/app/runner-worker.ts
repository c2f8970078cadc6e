/** Worker entry: each message starts one runner, which then communicates over its own port. */
import { randomUUID } from "node:crypto";
import { type MessagePort, parentPort } from "node:worker_threads";
import { systemClock } from "../runner/clock.js";
import { Runner } from "../runner/runner.js";
import { openDevice } from "./adapters.js";
import { inspectModel } from "./inspect-model.js";
import type { OpenRequest, OpenResult } from "./shared-thread.js";

parentPort?.on("message", async ({ port, ...request }: OpenRequest & { port: MessagePort }) => {
  const result = await startRunner(request, port).catch((error) => ({ failure: String(error?.message ?? error) }));
  port.postMessage(result);
});

async function startRunner({ hashed, envelope }: OpenRequest, port: MessagePort): Promise<OpenResult> {
  const { device, description } = await openDevice(hashed);
  const send = (message: unknown) => port.postMessage(message);
  const runner = new Runner({ id: randomUUID(), device, description, clock: systemClock, send });

  port.on("message", (message) => runner.receive(message));
  return { inspection: inspectModel(runner.twin, description, envelope) };
}
