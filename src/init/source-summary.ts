import { packMujoco } from "../../adapters/mujoco/pack.js";
import { inspectModel } from "../app/inspect-model.js";
import {
  attachEnvelope,
  describeOutdatedLayout,
  openSourceInThread,
  validateOpenedModel,
} from "../app/source-models.js";
import type { CellSource } from "../cell/cell.js";
import { hashModel } from "../device/model.js";
import { computeDigest } from "../events/digest.js";
import { describeDevice } from "../runner/snapshots.js";
import { collectFindings, listParts } from "./findings.js";
import { findPermanentOverlaps } from "./overlaps.js";
import { findMissingPairs } from "./resting-contacts.js";
import { findUncheckedGeometry } from "./unchecked-geometry.js";

/** Opens and validates `source`, and returns its entry in the report of `holdpoint check`. */
export async function summarizeSource(source: CellSource) {
  const { id, policy, envelope } = source;
  const { description, findings, hashed, omitted } =
    source.adapter === "mujoco"
      ? await validateOpenedModel(source, inspectMujocoModel(source))
      : { ...(await openSourceInThread(source)), findings: undefined, omitted: [] };

  const { adapter, model_id, model_sha256, points } = description;
  const limits = { envelope_digest: computeDigest(envelope), targets: Object.keys(envelope.targets) };
  const model = { adapter, model_id, model_sha256, points, ...listParts(description), findings };
  return {
    id,
    capability: policy.capability,
    ...model,
    ...limits,
    stored_files: Object.entries(hashed.model.files).map(([path, { length }]) => ({ path, bytes: length })),
    omitted_files: omitted,
    layout_warning: describeOutdatedLayout(description),
  };
}

async function inspectMujocoModel(source: CellSource) {
  // Imported dynamically, so that cells without MuJoCo do not load it.
  const { KinematicModel } = await import("../../adapters/mujoco/kinematic-model.js");
  const packed = packMujoco(source.model);
  const model = await KinematicModel.load(attachEnvelope(packed.model, source));
  const device = model.createDevice();
  const simulator = device.createSimulator();
  const hashed = hashModel(packed.model);
  const description = describeDevice(device, hashed);

  return {
    ...inspectModel(simulator, description, source.envelope),
    hashed,
    omitted: packed.omitted ?? [],
    findings: {
      ...collectFindings(model, packed, findPermanentOverlaps(model)),
      ...findUncheckedGeometry(model, simulator, description),
      missing_pairs: findMissingPairs(simulator, description, source.envelope),
    },
  };
}
