import { KinematicModel } from "../../adapters/mujoco/kinematic-model.js";
import { packMujoco } from "../../adapters/mujoco/pack.js";
import type { Additions } from "../device/additions.js";
import { hashModel, type ModelSource } from "../device/model.js";
import { describeDevice } from "../runner/snapshots.js";
import { describeBlockedJoints } from "./blocked-joints.js";
import { collectFindings } from "./findings.js";
import { chooseHomePose } from "./home-pose.js";
import { estimateLimits } from "./limits.js";
import { findPermanentOverlaps } from "./overlaps.js";
import { computeRatedLimits } from "./rated-limits.js";
import { estimateToolPoint } from "./tool-point.js";

/** A model's required additions and estimated limits. */
export type DerivedSource = Awaited<ReturnType<typeof deriveSource>>;

/** Each addition is computed on the model with the previous ones applied, so each triggers a recompile. */
export async function deriveSource(source: ModelSource) {
  let additions: Additions = {};
  let packed = packMujoco(source);
  let model = await KinematicModel.load(packed.model);

  const applyAdditions = async (changes: Additions) => {
    const entries = Object.entries(changes).filter(([, value]) => value && Object.keys(value).length > 0);
    if (entries.length === 0) return;

    additions = { ...additions, ...Object.fromEntries(entries) };
    packed = packMujoco({ ...source, additions });
    model = await KinematicModel.load(packed.model);
  };
  const addServos = (joints: string[]) =>
    joints.length > 0 &&
    applyAdditions({ servos: { ...additions.servos, ...Object.fromEntries(joints.map((id) => [id, {}])) } });

  const runTrials = () => {
    const device = model.createDevice();
    const description = describeDevice(device, hashModel(packed.model));
    const ratedLimits = computeRatedLimits(model, packed.urdf?.drivenJoints);
    return { description, ...estimateLimits(device.createSimulator(), description, ratedLimits) };
  };

  await addServos(model.findJointsWithoutServo());
  await applyAdditions({
    exclude: findPermanentOverlaps(model),
    tool: model.modelIndex.description.tool ? undefined : estimateToolPoint(model.links),
  });
  const { home, defect: homeDefect } = chooseHomePose(model, packed.urdf?.drivenJoints) ?? {};
  await applyAdditions({ home });

  let estimate = runTrials();
  const unstableServos = estimate.unstableJoints.filter(
    ({ id, drive }) => drive === "servo" && !Object.hasOwn(packed.model.options.servos ?? {}, id),
  );
  if (unstableServos.length > 0) {
    await addServos(unstableServos.map(({ id }) => id));
    estimate = runTrials();
  }

  const warnings = [
    ...describeBlockedJoints(model, estimate.blockedMoves),
    ...estimate.unstableJoints.map(
      ({ id }) =>
        `Warning: ${id} did not hold or reach its target in every trial move. Check its gains and strength under \`servos\`.`,
    ),
  ];
  return { ...estimate, additions, homeDefect, findings: collectFindings(model, packed, []), warnings };
}
