import type { Model } from "../../src/device/model.js";
import type { Envelope } from "../../src/events/envelope.js";
import { isDriven } from "../../src/events/joints.js";
import { getJointLimits } from "../../src/events/target-limits.js";
import { getAdapterVersion, VERSION_1_LAYOUT } from "./adapter-version.js";
import type { CompiledModel } from "./compiled-model.js";
import { buildModelIndex, type ModelIndex } from "./model-index.js";

/** Exceeds the slack that an envelope may leave beyond a gripper's range. */
const RANGE_TOLERANCE = 0.003;

/**
 * Indexes a model with version 1's joints if `recordedVersion` is "1", or if the envelope of its cell fits only those.
 * Release 0.1.0 wrote such envelopes for the models whose gripper or joint ids it misread.
 */
export function buildCellModelIndex(
  compiled: CompiledModel,
  { options, local }: Model,
  recordedVersion?: string,
): ModelIndex {
  const version = getAdapterVersion(compiled.mujoco);
  const buildVersion1Index = () => buildModelIndex(compiled, options, VERSION_1_LAYOUT);
  if (recordedVersion === "1" && version.name !== "1") return buildVersion1Index();

  const modelIndex = buildModelIndex(compiled, options, version);
  const envelope: Envelope | undefined = local?.envelope && JSON.parse(local.envelope);
  if (!envelope || envelope.observe_only || fitsEnvelope(modelIndex, envelope)) return modelIndex;

  const version1Index = buildVersion1Index();
  return fitsEnvelope(version1Index, envelope) ? version1Index : modelIndex;
}

function fitsEnvelope({ description, gripper }: ModelIndex, envelope: Envelope): boolean {
  const { targets, allowed_commands } = envelope;
  const drivenIds = description.joints.filter(isDriven).map(({ id }) => id);
  if (drivenIds.sort().join() !== Object.keys(targets).sort().join()) return false;

  const limits = gripper && getJointLimits(envelope, description.joints[gripper.joint]?.id ?? "");
  if (!gripper || !limits) return !allowed_commands.includes("set_gripper");
  const [closed, open] = gripper.range;
  const isInRange = limits.pos_min > closed - RANGE_TOLERANCE && limits.pos_max < open + RANGE_TOLERANCE;
  return isInRange && allowed_commands.includes("set_gripper");
}
