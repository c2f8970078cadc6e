import { builtinAdapter } from "../../adapters/builtin/adapter.js";
import { machineToolAdapter } from "../../adapters/machine-tool/adapter.js";
import { createModuleAdapter, MODULE_ADAPTER_NAME } from "../../adapters/module/adapter.js";
import { mujocoAdapter } from "../../adapters/mujoco/adapter.js";
import { rapierAdapter } from "../../adapters/rapier/adapter.js";
import { ros2Adapter } from "../../adapters/ros2/adapter.js";
import type { Adapter } from "../device/device.js";
import { enableFreeRunning } from "../device/free-running.js";
import { type HashedModel, type Model, ModelError } from "../device/model.js";
import type { Description } from "../events/description.js";
import { describeDevice } from "../runner/snapshots.js";

/** Each adapter loads its engine lazily. */
export const ADAPTERS = new Map<string, Adapter>([
  ["builtin", builtinAdapter],
  ["mujoco", enableFreeRunning(mujocoAdapter)],
  ["machine-tool", machineToolAdapter],
  ["rapier", enableFreeRunning(rapierAdapter)],
  ["ros2", ros2Adapter],
]);

/** Selects the engine release that recorded a log. Without it, the latest release is used. */
export type RecordedEngine = Pick<Description, "engine_version" | "adapter_version">;

/** True if the model needs an adapter module or a feed, which the log does not store. */
export function requiresCell({ adapter }: Pick<Model, "adapter">): boolean {
  return adapter === MODULE_ADAPTER_NAME || adapter === "ros2";
}

/** Opens a model in this thread. Only a cell sets `model.local`, so a log cannot cause code to be loaded. */
export async function openDevice(hashed: HashedModel, recorded?: RecordedEngine) {
  const { model } = hashed;
  if (requiresCell(model) && !model.local) {
    const resource = model.adapter === MODULE_ADAPTER_NAME ? "adapter module" : "recording or feed";
    throw new ModelError(`the log does not hold its ${resource}, so it can be opened only from its cell`);
  }

  const adapter = model.local?.module ? createModuleAdapter(model.local.module) : ADAPTERS.get(model.adapter);
  if (!adapter) throw new ModelError(`there is no adapter ${model.adapter}`);

  const device = await adapter.open(model, recorded?.engine_version, recorded?.adapter_version);
  return { device, description: describeDevice(device, hashed) };
}
