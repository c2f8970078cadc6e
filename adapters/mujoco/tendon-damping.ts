import type { CompiledModel } from "./compiled-model.js";
import { findDrivenJoints } from "./grippers.js";
import { getAncestry, listIndices } from "./tree.js";

/**
 * From 4.2.0, MuJoCo's implicit integrators treat the damping of a tendon that spans two branches explicitly, which
 * makes a stiff two-finger gripper oscillate. An armature of timestep × damping is the term that 4.1.0 integrates.
 */
export function stabilizeTendonDamping(compiled: CompiledModel): void {
  const { mujoco, model } = compiled;
  const { mjINT_IMPLICIT, mjINT_IMPLICITFAST } = mujoco.mjtIntegrator;
  if (![mjINT_IMPLICIT, mjINT_IMPLICITFAST].some(({ value }) => value === model.opt.integrator)) return;

  for (const actuator of listIndices(model.nactuator)) {
    if (model.actuator_trntype[actuator] !== mujoco.mjtTrn.mjTRN_TENDON.value) continue;

    const joints = findDrivenJoints(compiled, actuator);
    const bodies = joints.map(({ joint }): number => model.jnt_bodyid[joint]);
    const chain = getAncestry(compiled, Math.max(0, ...bodies));
    if (bodies.every((body) => chain.includes(body))) continue;

    const damping = Math.max(0, -model.actuator_biasprm[10 * actuator + 2]);
    for (const { joint, weight } of joints) {
      model.dof_armature[model.jnt_dofadr[joint]] += model.opt.timestep * damping * weight * weight;
    }
  }
}
