import type { MjData, MjsActuator, MjsJoint, MjsKey } from "@mujoco/mujoco";
import { type Additions, getSortedEntries, type ServoGains } from "../../../src/device/additions.js";
import { type CompiledModel, getJointKind } from "../compiled-model.js";
import { getMagnitude, type Range, readPair } from "../ranges.js";
import { AdditionError, type Spec } from "./spec.js";

/** kv / kp. An equal lag on every joint keeps the tool on its path. */
const LAG_S = 0.04;
const MIN_LAG_STEPS = 10;
/**
 * A servo saturates at `saturationError`, unless that needs a gain above `maxKp`. `minKp` lets a light joint with no
 * rated force overcome friction and grip an object.
 */
const TUNING = {
  hinge: { saturationError: 0.1, minKp: 5, maxKp: 5000 },
  slide: { saturationError: 0.01, minKp: 500, maxKp: 10_000 },
};

export interface AddedServo {
  actuator: MjsActuator;
  gains: ServoGains;
}

/** Replaces each listed joint's actuators by a position servo with the force range that they had. */
export function addServos(
  spec: Spec,
  servos: Additions["servos"],
  computeForceRange: (spec: Spec, joint: MjsJoint, actuators: MjsActuator[]) => Range,
): AddedServo[] {
  const { mujoco, raw } = spec;
  const entries = getSortedEntries(servos);
  // Keyframe controls and activations do not apply to the new actuators.
  for (const element of entries.length > 0 ? spec.listElements("keyframe") : []) {
    const key = mujoco.mjs_asKey(element) as MjsKey;
    key.ctrl.resize(0, 0);
    key.act.resize(0, 0);
  }

  return entries.map(([id, gains]) => {
    const joint = mujoco.mjs_asJoint(spec.requireElement("joint", id, ["servos", id])) as MjsJoint;
    if (![mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value].includes(joint.type.value as 2 | 3)) {
      throw new AdditionError(["servos", id], "must be a hinge or a slide, to have a servo");
    }

    const target = spec.getName(joint.element);
    const replaced = findJointActuators(spec, target);
    const name = replaced[0] ? spec.getName(replaced[0].element) : spec.findByName("actuator", target) ? "" : target;
    const { force_limit } = gains;
    const forceRange: Range = force_limit ? [-force_limit, force_limit] : computeForceRange(spec, joint, replaced);
    if (forceRange.some(Number.isNaN))
      throw new AdditionError(["servos", id], "needs a force_limit: its actuator's type does not give its strength");
    for (const { element } of replaced) mujoco.mjs_delete(raw, element);

    const actuator = addUntunedServo(spec, forceRange);
    actuator.target = target;
    mujoco.mjs_setName(actuator.element, name);
    if (force_limit) joint.actfrcrange.set(forceRange);
    return { actuator, gains };
  });
}

function findJointActuators(spec: Spec, joint: string): MjsActuator[] {
  const { mjTRN_JOINT, mjTRN_JOINTINPARENT } = spec.mujoco.mjtTrn;
  return spec
    .listElements("actuator")
    .map((element) => spec.mujoco.mjs_asActuator(element) as MjsActuator)
    .filter(({ trntype, target }) => target === joint && [mjTRN_JOINT, mjTRN_JOINTINPARENT].includes(trntype as never));
}

function addUntunedServo({ mujoco, raw, defaults }: Spec, forceRange: Range): MjsActuator {
  const actuator = mujoco.mjs_addActuator(raw, defaults) as MjsActuator;
  actuator.trntype = mujoco.mjtTrn.mjTRN_JOINT;
  actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE;
  actuator.biasprm[1] = -1;

  if (forceRange.some(Number.isFinite)) {
    actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE;
    actuator.forcerange.set(forceRange);
  }
  return actuator;
}

/** Sets the gains of `servos`. Omitted gains give critical damping for the joint's inertia in `data`. */
export function tuneServos(compiled: CompiledModel, data: MjData, servos: AddedServo[]): void {
  const { mujoco, model } = compiled;
  const { timestep } = model.opt;
  const lagS = Math.max(LAG_S, MIN_LAG_STEPS * timestep);

  for (const { actuator, gains } of servos) {
    const index = mujoco.mjs_getId(actuator.element);
    const joint = model.actuator_trnid[2 * index];
    const dof = model.jnt_dofadr[joint];
    const { saturationError, minKp, maxKp } = TUNING[getJointKind(compiled, joint) ?? "hinge"];

    const inertia = data.M[model.M_rowadr[dof] + model.M_rownnz[dof] - 1];
    const saturationKp = Math.min(getMagnitude(readPair(model.actuator_forcerange, index)) / saturationError, maxKp);
    const kp = gains.kp ?? Math.max((4 * inertia) / (lagS * lagS), saturationKp, minKp);
    const kv = gains.kv ?? kp * lagS;

    model.actuator_gainprm[10 * index] = kp;
    model.actuator_biasprm.set([0, -kp, -kv], 10 * index);
    // Rotor inertia, which URDF cannot specify. Without it, a light joint chatters when its servo saturates.
    model.dof_armature[dof] = Math.max(model.dof_armature[dof], kv * timestep, kp * timestep * timestep);
  }
  if (servos.length > 0) mujoco.mj_setConst(model, data);
}
