import type { Shape } from "../protocol/visual-geometry.js";
import { BASE_HEIGHT_M } from "./reference-arms.js";
import type { VisualScene } from "./visual-scene.js";

const LINK_COLOR = [0.55, 0.62, 0.72, 1];
const HINGE_COLOR = [0.24, 0.28, 0.34, 1];
const COS_45 = Math.SQRT1_2;

/** A reference arm as a chain of capsules. A saved state begins with the joints' angles. */
export function buildReferenceArmScene(lengths: number[]): VisualScene {
  const shapes = lengths.flatMap((length, body): Shape[] => [
    {
      body,
      kind: "capsule",
      size: [0.025, length / 2, 0],
      pose: [length / 2, 0, 0, COS_45, 0, COS_45, 0],
      color: LINK_COLOR,
    },
    { body, kind: "cylinder", size: [0.038, 0.034, 0], pose: [0, 0, 0, COS_45, COS_45, 0, 0], color: HINGE_COLOR },
  ]);

  return {
    geometry: {
      bodies: lengths.map((_, index) => ({ id: `link_${index + 1}`, moves: true, joints: [`joint_${index + 1}`] })),
      shapes,
      meshes: [],
    },

    computePoses(state, latestReadings) {
      const angles = latestReadings?.pos ?? new Float64Array(Uint8Array.from(state).buffer, 0, lengths.length);
      let [x, z, angle] = [0, BASE_HEIGHT_M, 0];

      return lengths.flatMap((length, joint) => {
        angle += angles[joint] as number;
        const pose = [x, 0, z, Math.cos(angle / 2), 0, Math.sin(angle / 2), 0];
        x += length * Math.cos(angle);
        z -= length * Math.sin(angle);
        return pose;
      });
    },
  };
}
