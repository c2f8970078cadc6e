import type { MjsActuator, MjsJoint, MjsTendon, MjsWrap } from "@mujoco/mujoco";
import { clampToRange, type Range, sortRange } from "../ranges.js";
import { listIndices } from "../tree.js";
import type { Spec } from "./spec.js";

const UNLIMITED: Range = [-Infinity, Infinity];
/** Bits of an actuator's `ctrlspec`, as in `mjtCtrlInput`. */
const INPUTS = { torque: 4, voltage: 8, none: 16 };

/**
 * Returns the forces that `actuators`, and any motors on fixed tendons, can together exert on `joint` at rest.
 * Its ends are NaN if the model does not determine them. A joint that nothing drives has only its own limit.
 */
export function computeJointForceRange(spec: Spec, joint: MjsJoint, actuators: MjsActuator[]): Range {
  const { mujoco, raw } = spec;
  const tendonMotors = spec
    .listElements("actuator")
    .map((element) => mujoco.mjs_asActuator(element) as MjsActuator)
    .filter(({ trntype, biasprm }) => trntype === mujoco.mjtTrn.mjTRN_TENDON && biasprm[1] === 0);

  const ranges = [...actuators, ...tendonMotors]
    .filter(({ group }) => !(raw.option.disableactuator & (1 << group)))
    .map((actuator) => {
      const range = scaleRange(computeActuatorForceRange(spec, actuator), actuator.gear[0]);
      return actuators.includes(actuator) ? range : transmitByTendon(spec, actuator.target, joint, range);
    });
  const total = ranges.reduce((sum, range) => [sum[0] + range[0], sum[1] + range[1]], [0, 0]);
  return clampRange(total[0] === total[1] ? UNLIMITED : total, readLimit(spec, joint.actfrclimited, joint.actfrcrange));
}

function transmitByTendon(spec: Spec, name: string, joint: MjsJoint, forces: Range): Range {
  const { mujoco } = spec;
  const element = spec.findByName("tendon", name);
  if (!element) return [0, 0];

  const tendon = mujoco.mjs_asTendon(element) as MjsTendon;
  const coefficient = listIndices(mujoco.mjs_getWrapNum(tendon))
    .map((index) => mujoco.mjs_getWrap(tendon, index) as MjsWrap)
    .filter((wrap) => {
      const target = wrap.type === mujoco.mjtWrap.mjWRAP_JOINT && mujoco.mjs_getWrapTarget(wrap);
      return target && spec.getName(target) === spec.getName(joint.element);
    })
    .reduce((sum, wrap) => sum + mujoco.mjs_getWrapCoef(wrap), 0);
  return scaleRange(clampRange(forces, readLimit(spec, tendon.actfrclimited, tendon.actfrcrange)), coefficient);
}

function computeActuatorForceRange(spec: Spec, actuator: MjsActuator): Range {
  const limit = readLimit(spec, actuator.forcelimited, actuator.forcerange);
  const forces = computeUnclampedForceRange(spec, actuator);
  return forces ? clampRange(forces, limit) : (limit ?? [Number.NaN, Number.NaN]);
}

/** Returns undefined for a muscle, a plugin or another actuator whose force is not linear in its control. */
function computeUnclampedForceRange(spec: Spec, actuator: MjsActuator): Range | undefined {
  const { mjtGain, mjtBias, mjtDyn } = spec.mujoco;
  const { gaintype, biastype, dyntype, gainprm, biasprm } = actuator;
  const controls = readLimit(spec, actuator.ctrllimited, actuator.ctrlrange) ?? UNLIMITED;
  if (gaintype === mjtGain.mjGAIN_DCMOTOR) return computeStallTorqueRange(actuator, controls);

  const [bias, stiffness] = biastype === mjtBias.mjBIAS_AFFINE ? biasprm : [0, 0];
  // A position servo's force grows with its error.
  if (stiffness !== 0 || gaintype === mjtGain.mjGAIN_PID) return UNLIMITED;
  const isLinear = gaintype === mjtGain.mjGAIN_FIXED || (gaintype === mjtGain.mjGAIN_AFFINE && gainprm[1] === 0);
  if (!isLinear || actuator.plugin.active) return undefined;

  const activations = readLimit(spec, actuator.actlimited, actuator.actrange);
  const inputs = clampRange(dyntype === mjtDyn.mjDYN_INTEGRATOR ? UNLIMITED : controls, activations);
  return scaleRange(inputs, gainprm[0]).map((force) => force + bias) as Range;
}

/** `gainprm` holds the resistance and the motor constant, and at index 7 the controller's maximum voltage, or 0. */
function computeStallTorqueRange({ gainprm, ctrlspec }: MjsActuator, controls: Range): Range {
  const torquePerVolt = gainprm[1] / gainprm[0];
  if (ctrlspec === INPUTS.none) return [0, 0];
  if (ctrlspec === 0 || ctrlspec === INPUTS.voltage) return scaleRange(controls, torquePerVolt);

  const supplyRange = gainprm[7] > 0 ? scaleRange([-gainprm[7], gainprm[7]], torquePerVolt) : null;
  return clampRange(ctrlspec === INPUTS.torque ? controls : UNLIMITED, supplyRange);
}

/** Returns null if `limited` is false, or is automatic with no range. */
function readLimit({ mujoco }: Spec, limited: unknown, [low, high]: Range): Range | null {
  return limited === mujoco.mjtLimited.mjLIMITED_FALSE || low === high ? null : [low, high];
}

function scaleRange(range: Range, factor: number): Range {
  return factor === 0 ? [0, 0] : sortRange(range.map((end) => end * factor));
}

function clampRange(range: Range, limit: Range | null): Range {
  return range.map((end) => clampToRange(end, limit)) as Range;
}
