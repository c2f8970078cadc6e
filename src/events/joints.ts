/** The console imports this module, so it must import only types. */
import type { Joint } from "./description.js";

export function isDriven({ drive }: Joint): boolean {
  return drive === "servo" || drive === "gripper";
}

export const JOINT_UNITS = {
  hinge: { pos: "rad", vel: "rad/s", force: "N*m" },
  slide: { pos: "m", vel: "m/s", force: "N" },
} as const;
