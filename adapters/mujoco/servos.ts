import type { Joint } from "../../src/events/description.js";
import type { CompiledModel } from "./compiled-model.js";
import { getMagnitude, intersectRanges, type Range, readPair, sortRange } from "./ranges.js";
import { listIndices } from "./tree.js";

export interface Servo {
  /** An index into the description's joints. */
  joint: number;
  dof: number;
  ctrl: number;
  gear: number;
  /** Joint force per unit of position error. */
  stiffness: number;
  range: Range | null;
}

interface Drive {
  joint: Pick<Joint, "drive" | "range" | "force_limit">;
  servo?: Omit<Servo, "joint">;
}

export function readJointDrive(compiled: CompiledModel, index: number): Drive {
  const { mujoco, model } = compiled;
  const jointRange = model.jnt_limited[index] ? readPair(model.jnt_range, index) : null;

  const actuators = listIndices(model.nactuator).filter(
    (actuator) =>
      model.actuator_trntype[actuator] === mujoco.mjtTrn.mjTRN_JOINT.value &&
      model.actuator_trnid[2 * actuator] === index,
  );
  const [actuator] = actuators;
  if (actuator === undefined || actuators.length > 1 || !isPositionServo(compiled, actuator)) {
    return { joint: { drive: actuator === undefined ? "none" : "other", range: jointRange, force_limit: null } };
  }

  const ctrl = model.actuator_ctrladr[actuator];
  const gear = model.actuator_gear[6 * model.actuator_outadr[actuator]];
  const stiffness = model.actuator_gainprm[10 * actuator] * gear * gear;
  const controlRange = sortRange(readPair(model.actuator_ctrlrange, ctrl).map((limit) => limit / gear));
  const range = intersectRanges(jointRange, model.actuator_ctrllimited[ctrl] ? controlRange : null);

  const limits: number[] = [];
  if (model.actuator_forcelimited[actuator])
    limits.push(getMagnitude(readPair(model.actuator_forcerange, actuator)) * Math.abs(gear));
  if (model.jnt_actfrclimited[index]) limits.push(getMagnitude(readPair(model.jnt_actfrcrange, index)));

  return {
    joint: { drive: "servo", range, force_limit: limits.length > 0 ? Math.min(...limits) : null },
    servo: { dof: model.jnt_dofadr[index], ctrl, gear, stiffness, range },
  };
}

/** True if force = kp × (ctrl − length) − damping. */
function isPositionServo(compiled: CompiledModel, actuator: number): boolean {
  const { mujoco, model } = compiled;
  const kp = model.actuator_gainprm[10 * actuator];
  const { mjDYN_NONE, mjDYN_FILTER, mjDYN_FILTEREXACT } = mujoco.mjtDyn;

  return (
    hasAffineBias(compiled, actuator) &&
    [mjDYN_NONE, mjDYN_FILTER, mjDYN_FILTEREXACT].some(({ value }) => value === model.actuator_dyntype[actuator]) &&
    kp > 0 &&
    kp === -model.actuator_biasprm[10 * actuator + 1]
  );
}

/** True if the actuator has a fixed gain and an affine bias. */
export function hasAffineBias({ mujoco, model }: CompiledModel, actuator: number): boolean {
  return (
    model.actuator_gaintype[actuator] === mujoco.mjtGain.mjGAIN_FIXED.value &&
    model.actuator_biastype[actuator] === mujoco.mjtBias.mjBIAS_AFFINE.value
  );
}
