import sincos from "@stdlib/math-base-special-sincos";
import type { Description } from "../events/description.js";
import type { Pose, Tool } from "../events/scene.js";
import type { Vector } from "../events/values.js";
import {
  addVectors,
  cross,
  IDENTITY_QUATERNION,
  multiplyQuaternions,
  rotateVector,
  scaleVector,
  subtractVectors,
} from "../geometry/vector.js";

/** A machine with a tool. */
export type Arm = Pick<Description, "joints"> & { tool: Tool };

export interface ToolKinematics extends Pose {
  /** Each joint of the chain in world axes. A slide has no anchor. */
  axes: { axis: Vector; anchor: Vector | undefined }[];
}

const halfAngleSinCos = new Float64Array(2);

/** The tool's pose at the joint `positions`, by the product of exponentials. */
export function computeForwardKinematics({ joints, tool }: Arm, positions: ArrayLike<number>): ToolKinematics {
  let rotation = IDENTITY_QUATERNION;
  let translation: Vector = [0, 0, 0];
  const axes: ToolKinematics["axes"] = [];

  for (const link of tool.chain) {
    const displacement = (positions[link.joint] as number) - link.zero;
    const axis = rotateVector(rotation, link.axis);

    if (joints[link.joint]?.kind === "slide") {
      translation = addVectors(translation, scaleVector(axis, displacement));
      axes.push({ axis, anchor: undefined });
      continue;
    }

    const anchor = addVectors(translation, rotateVector(rotation, link.anchor));
    sincos.assign(displacement / 2, halfAngleSinCos, 1, 0);
    const [x, y, z] = scaleVector(link.axis, halfAngleSinCos[0] as number);
    rotation = multiplyQuaternions(rotation, [halfAngleSinCos[1] as number, x, y, z]);
    translation = subtractVectors(anchor, rotateVector(rotation, link.anchor));
    axes.push({ axis, anchor });
  }

  const position = addVectors(translation, rotateVector(rotation, tool.rest.position));
  return { position, orientation: multiplyQuaternions(rotation, tool.rest.orientation), axes };
}

/** For each joint of the chain: the tool's linear and angular velocity at unit joint speed. */
export function computeJacobianColumns({ position, axes }: ToolKinematics): [Vector, Vector][] {
  return axes.map(({ axis, anchor }) =>
    anchor ? [cross(axis, subtractVectors(position, anchor)), axis] : [axis, [0, 0, 0]],
  );
}
