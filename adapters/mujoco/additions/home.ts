import type { MjData, MjsKey } from "@mujoco/mujoco";
import { type Additions, getSortedEntries } from "../../../src/device/additions.js";
import { type CompiledModel, getJointKind } from "../compiled-model.js";
import { applyCouplings } from "../couplings.js";
import { AdditionError, type Spec } from "./spec.js";

/** Allows for rounded ranges in model files. */
const RANGE_TOLERANCE = 1e-3;

/** Ensures a keyframe `home`. Call the result after compilation: it writes that keyframe and sets `data` to it. */
export function addHome(spec: Spec, home: Additions["home"]): (compiled: CompiledModel, data: MjData) => void {
  const { mujoco, raw } = spec;
  const existingKey = spec.findByName("keyframe", "home");
  const baseKey =
    typeof home === "string"
      ? spec.requireElement("keyframe", home, ["home"])
      : (existingKey ?? spec.listElements("keyframe")[0]);
  const positions = getSortedEntries(typeof home === "string" ? {} : home).map(([id, position]) => ({
    id,
    position,
    element: spec.requireElement("joint", id, ["home", id]),
  }));

  const key = existingKey ?? (mujoco.mjs_addKey(raw) as MjsKey).element;
  if (!existingKey) mujoco.mjs_setName(key, "home");

  return (compiled, data) => {
    const { model } = compiled;
    mujoco.mj_resetDataKeyframe(model, data, mujoco.mjs_getId(baseKey ?? key));

    const assignedJoints = positions.map(({ id, position, element }) => {
      const joint = mujoco.mjs_getId(element);
      checkPosition(compiled, joint, position, id);
      data.qpos[model.jnt_qposadr[joint]] = position;
      return joint;
    });
    applyCouplings(compiled, data, assignedJoints);

    mujoco.mj_fwdPosition(model, data);
    setEquilibriumControls(compiled, data);
    mujoco.mj_setKeyframe(model, data, mujoco.mjs_getId(key));
  };
}

function checkPosition(compiled: CompiledModel, joint: number, position: number, id: string): void {
  const { jnt_range, jnt_limited } = compiled.model;
  const kind = getJointKind(compiled, joint);
  if (!kind) throw new AdditionError(["home", id], "must be a hinge or a slide, to have a position");

  const [low, high] = jnt_range.subarray(2 * joint);
  if (jnt_limited[joint] && (position < low - RANGE_TOLERANCE || position > high + RANGE_TOLERANCE)) {
    const unit = kind === "hinge" ? "rad" : "m";
    throw new AdditionError(["home", id], `is ${position}, but the joint's range is ${low} to ${high} ${unit}`);
  }
}

/** Sets each position actuator's control, including a gripper's, to the value at which its force is zero. */
function setEquilibriumControls({ model }: CompiledModel, data: MjData): void {
  for (let actuator = 0; actuator < model.nactuator; actuator++) {
    const gain = model.actuator_gainprm[10 * actuator];
    const [bias, lengthGain] = model.actuator_biasprm.subarray(10 * actuator);
    if (gain === 0 || lengthGain === 0) continue;

    const length = data.actuator_length[model.actuator_outadr[actuator]];
    data.ctrl[model.actuator_ctrladr[actuator]] = -(bias + lengthGain * length) / gain;
  }
}
