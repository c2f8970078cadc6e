import type { MjData } from "@mujoco/mujoco";
import type { CompiledModel } from "./compiled-model.js";
import { listIndices } from "./tree.js";

/** Returns false if the equality's `active` or the model's `equality` flag disables it. */
export function isEqualityActive({ mujoco, model }: CompiledModel, equality: number): boolean {
  return Boolean(model.eq_active0[equality]) && !(model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_EQUALITY.value);
}

/** Each follower's displacement from `qpos0` is a polynomial in its leader's. */
export function readCouplings({ mujoco, model }: CompiledModel) {
  const stride = model.eq_data.length / model.neq;
  return listIndices(model.neq)
    .filter((equality) => model.eq_type[equality] === mujoco.mjtEq.mjEQ_JOINT.value && model.eq_obj2id[equality] >= 0)
    .map((equality) => ({
      follower: model.eq_obj1id[equality] as number,
      leader: model.eq_obj2id[equality] as number,
      coefficients: [...model.eq_data.subarray(stride * equality, stride * equality + 5)] as number[],
    }));
}

/** Sets `data.qpos` to satisfy the couplings without changing `assignedJoints`. */
export function applyCouplings(compiled: CompiledModel, data: MjData, assignedJoints: number[]): void {
  const { jnt_qposadr, qpos0 } = compiled.model;
  const { qpos } = data;
  const getDisplacement = (joint: number) => qpos[jnt_qposadr[joint]] - qpos0[jnt_qposadr[joint]];
  const setDisplacement = (joint: number, displacement: number) =>
    qpos.set([qpos0[jnt_qposadr[joint]] + displacement], jnt_qposadr[joint]);
  const couplings = readCouplings(compiled);

  for (const { follower, leader, coefficients } of couplings) {
    const [offset = 0, slope = 0] = coefficients;
    if (assignedJoints.includes(follower) && !assignedJoints.includes(leader) && slope !== 0) {
      setDisplacement(leader, (getDisplacement(follower) - offset) / slope);
    }
  }

  // Each pass propagates one step along a chain of couplings.
  for (const _pass of couplings) {
    for (const { follower, leader, coefficients } of couplings) {
      if (assignedJoints.includes(follower)) continue;
      const x = getDisplacement(leader);
      const displacement = coefficients.reduceRight((sum, coefficient) => sum * x + coefficient, 0);
      setDisplacement(follower, displacement);
    }
  }
}
