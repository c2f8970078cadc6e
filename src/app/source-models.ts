import { createModuleAdapter, isModulePath } from "../../adapters/module/adapter.js";
import type { Cell, CellSource } from "../cell/cell.js";
import { type HashedModel, hashModel, type Model } from "../device/model.js";
import { OptionsError } from "../device/options.js";
import { describeStartViolation, validateEnvelope } from "../envelope/validation.js";
import type { Description } from "../events/description.js";
import { computeDigest } from "../events/digest.js";
import type { Setup } from "../events/setup.js";
import { ADAPTERS, openDevice } from "./adapters.js";
import { inspectModel, type ModelInspection } from "./inspect-model.js";

/** Packs and hashes a source's model. Errors give the position in the cell file. */
export async function packModel(source: CellSource): Promise<HashedModel> {
  const adapter = isModulePath(source.adapter) ? createModuleAdapter(source.adapter) : ADAPTERS.get(source.adapter);
  if (!adapter) {
    throw source.errorAt("adapter", `must be one of ${[...ADAPTERS.keys()].join(", ")}, or the path of a .js module`);
  }
  return hashModel(attachEnvelope(await adapter.pack(source.model).catch(createModelErrorHandler(source)), source));
}

/** The MuJoCo adapter selects the joint layout that the envelope was written for. */
export function attachEnvelope(model: Model, { envelope }: CellSource): Model {
  return model.adapter === "mujoco" ? { ...model, local: { envelope: JSON.stringify(envelope) } } : model;
}

/** Returns a warning if a cell's source was opened with an earlier joint layout. */
export function describeOutdatedLayout({ adapter, adapter_version }: Description): string | undefined {
  if (adapter !== "mujoco" || adapter_version !== "1") return undefined;
  return "The envelope fits only the joints and gripper that Holdpoint 0.1 read from this model, so those are used. Run `holdpoint init` again for a more accurate description.";
}

/** Awaits `opening`, and throws a `CellError` if it rejects or the envelope is invalid for the model. */
export async function validateOpenedModel<Result extends ModelInspection>(
  source: CellSource,
  opening: Promise<Result>,
): Promise<Result> {
  const opened = await opening.catch(createModelErrorHandler(source));

  const issues = validateEnvelope(source.envelope, opened.description, opened.home.readings);
  if (issues.length > 0) throw source.envelopeError(issues);
  if (opened.violation) throw source.envelopeError([describeStartViolation(opened.violation)]);
  return opened;
}

/** Opens and validates a source's model in the calling thread. */
export async function openSourceInThread(source: CellSource) {
  const hashed = await packModel(source);
  const opening = openDevice(hashed).then((opened) => ({
    ...opened,
    ...inspectModel(opened.device.createSimulator(), opened.description, source.envelope),
  }));
  return { ...(await validateOpenedModel(source, opening)), hashed };
}

export function buildSetup(cell: Cell, source: CellSource, hashed: HashedModel, source_number: number): Setup {
  const { policy, envelope } = source;
  const model = { adapter: hashed.model.adapter, model_sha256: hashed.sha256 };
  return { org: cell.org, source_number, policy, envelope, envelope_digest: computeDigest(envelope), ...model };
}

function createModelErrorHandler(source: CellSource) {
  return (error: Error): never => {
    const key = error instanceof OptionsError ? "options" : isModulePath(source.adapter) ? "adapter" : "model";
    throw source.errorAt(key, `cannot be used: ${error.message}`);
  };
}
