import type { MjData } from "@mujoco/mujoco";
import { type CompiledModel, getStartKeyframe } from "./compiled-model.js";

export function listIndices(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

/** Returns `body` and its ancestors, excluding the world. */
export function getAncestry({ model }: CompiledModel, body: number): number[] {
  const ancestry: number[] = [];
  for (let ancestor = body; ancestor > 0; ancestor = model.body_parentid[ancestor]) ancestry.push(ancestor);
  return ancestry;
}

/** Only joints count, because the adapter never moves a mocap body. */
export function canMove(compiled: CompiledModel, body: number): boolean {
  return getAncestry(compiled, body).some((ancestor) => compiled.model.body_jntnum[ancestor] > 0);
}

const FRAME_ARRAYS = [
  "xpos",
  "xmat",
  "xipos",
  "geom_xpos",
  "geom_xmat",
  "site_xpos",
  "site_xmat",
  "xanchor",
  "xaxis",
] as const;

/** World positions and rotations at one pose. */
export type WorldFrames = Record<(typeof FRAME_ARRAYS)[number], Float64Array>;

/** Each of `poses` overrides `qpos0` with positions by joint index. `adjustPose` may then change `data.qpos`. */
export function computeWorldFrames(
  { mujoco, model }: CompiledModel,
  poses: Map<number, number>[],
  adjustPose?: (data: MjData, pose: Map<number, number>) => void,
): WorldFrames[] {
  using data = new mujoco.MjData(model);

  // Mocap bodies stay where the start keyframe puts them.
  mujoco.mj_resetDataKeyframe(model, data, getStartKeyframe({ mujoco, model }));

  return poses.map((positions) => {
    data.qpos.set(model.qpos0);
    for (const [joint, position] of positions) data.qpos[model.jnt_qposadr[joint]] = position;
    adjustPose?.(data, positions);
    mujoco.mj_kinematics(model, data);
    return Object.fromEntries(FRAME_ARRAYS.map((name) => [name, data[name].slice()])) as WorldFrames;
  });
}

export function readVector(array: ArrayLike<number>, index: number): [number, number, number] {
  return [array[3 * index] as number, array[3 * index + 1] as number, array[3 * index + 2] as number];
}
