/** Child process entry: performs one run of `holdpoint repeat`. */
import { InputSequence } from "../conformance/input-sequence.js";
import type { HashedModel } from "../device/model.js";
import { openDevice } from "./adapters.js";

export type RunRequest = { hashed: HashedModel; steps: number };
export type RunResult = { hash: string } | { live: true } | { failure: string };

async function computeRunHash({ hashed, steps }: RunRequest): Promise<RunResult> {
  const { device, description } = await openDevice(hashed);
  if (description.feed === "live") return { live: true };

  const simulator = device.createSimulator();
  return { hash: new InputSequence(description, simulator).applySteps(simulator, 0, steps) };
}

process.once("message", async (request: RunRequest) => {
  const result = await computeRunHash(request).catch((error) => ({ failure: String(error?.message ?? error) }));
  process.send?.(result, () => process.exit());
});
