import { z } from "zod";
import { Count, Identifier, roundToMillionth, Vector } from "./values.js";

export const MAX_BODIES = 1024;

/** w, x, y and z. */
export const Quaternion = z.tuple([z.number(), z.number(), z.number(), z.number()]);
export type Quaternion = z.infer<typeof Quaternion>;

export const Pose = z.strictObject({ position: Vector, orientation: Quaternion });
export type Pose = z.infer<typeof Pose>;

export const Body = z.strictObject({
  id: Identifier,
  /** A `link` is a moving part of the machine, and a `gripper` a link of its gripper. An `object` is loose. */
  role: z.enum(["link", "gripper", "object", "fixed"]),
  /** The body that a link is mounted on, from which it needs no clearance. */
  parent: Count.nullable(),
});
export type Body = z.infer<typeof Body>;

export const SceneDescription = z.strictObject({ bodies: z.array(Body).max(MAX_BODIES) });

/** The joints that carry the tool, from the base outwards, with their axes in world axes when each is at `zero`. */
export const Tool = z.strictObject({
  /** Index in `description.points`. */
  point: Count,
  chain: z.array(z.strictObject({ joint: Count, zero: z.number(), anchor: Vector, axis: Vector })).max(64),
  /** The tool's pose when each joint is at its `zero`. */
  rest: Pose,
});
export type Tool = z.infer<typeof Tool>;

export const SceneReadings = z.strictObject({
  /** One for each body whose role is `object`, in order. */
  objects: z.array(Pose),
  /** The grasped body's index in `bodies`. */
  held: Count.nullable(),
});
export type SceneReadings = z.infer<typeof SceneReadings>;

export function roundPose({ position, orientation }: Pose): Pose {
  return {
    position: position.map(roundToMillionth) as Vector,
    orientation: orientation.map(roundToMillionth) as Quaternion,
  };
}
