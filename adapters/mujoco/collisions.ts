import type { CompiledModel } from "./compiled-model.js";
import { canMove, listIndices } from "./tree.js";

/** The sign bit of `contype` and `conaffinity`, which models do not use. */
const OBSTACLE_BIT = 1 << 31;

/** Returns MuJoCo's key for a pair of bodies, as in `exclude_signature`. */
export function computePairSignature(a: number, b: number): number {
  return (Math.min(a, b) << 16) + Math.max(a, b);
}

/**
 * Overrides the flags, collision bits, margins and exclusions that would let the machine pass through bodies of other
 * trees, so that contacts which an envelope allows have forces. `cellExclusions` are kept. This shapes the physics
 * only: the monitor finds contacts from shapes and poses.
 */
export function enforceCollisions(compiled: CompiledModel, machine: Set<number>, cellExclusions: number[]): void {
  const { mujoco, model } = compiled;
  const { mjDSBL_CONTACT, mjDSBL_CONSTRAINT } = mujoco.mjtDisableBit;
  model.opt.disableflags &= ~(mjDSBL_CONTACT.value | mjDSBL_CONSTRAINT.value);

  model.opt.o_margin = Math.max(0, model.opt.o_margin);
  for (const margins of [model.geom_margin, model.pair_margin, model.body_margin] as Float64Array[]) {
    margins.set(margins.map((margin) => Math.max(0, margin)));
  }

  const machineRoots = new Set([...machine].map((body) => model.body_rootid[body]));
  const isObstacle = (body: number) =>
    canMove(compiled, body) ? !machine.has(body) : !machineRoots.has(model.body_rootid[body]);

  for (const geom of listIndices(model.ngeom)) {
    if (!model.geom_contype[geom] && !model.geom_conaffinity[geom]) continue;
    const body: number = model.geom_bodyid[geom];
    if (machine.has(body)) {
      model.geom_contype[geom] |= OBSTACLE_BIT;
      model.body_contype[body] |= OBSTACLE_BIT;
    } else if (isObstacle(body)) {
      model.geom_conaffinity[geom] |= OBSTACLE_BIT;
      model.body_conaffinity[body] |= OBSTACLE_BIT;
    }
  }

  const hidesObstacle = (signature: number) => {
    const bodies = [signature >> 16, signature & 0xffff];
    return bodies.some((body) => machine.has(body)) && bodies.some(isObstacle) && !cellExclusions.includes(signature);
  };
  // The engine needs them sorted. Signature 0 pairs the world with itself.
  const exclusions: Int32Array = model.exclude_signature;
  exclusions.set(exclusions.map((signature) => (hidesObstacle(signature) ? 0 : signature)).sort());
}
