import { applyDeviceDefaults, MODULE_ADAPTER_NAME } from "../../adapters/module/adapter.js";
import { type CheckResult, checkConformance } from "../conformance/check-conformance.js";
import { hashModel } from "../device/model.js";
import type { OwnAdapter, OwnModel } from "../device/own-adapter.js";
import { describeDevice } from "../runner/snapshots.js";

/** Runs the conformance suite on `adapter`. Rejects if it fails to open or its description is invalid. */
export async function checkAdapter(
  adapter: OwnAdapter,
  { options = {}, file }: Partial<OwnModel> = {},
): Promise<CheckResult[]> {
  const device = applyDeviceDefaults(await adapter.open({ options, file }));
  const model = { adapter: MODULE_ADAPTER_NAME, id: MODULE_ADAPTER_NAME, entry: null, files: {}, options: {} };
  return checkConformance(device, describeDevice(device, hashModel(model)));
}
