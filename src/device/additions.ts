import { z } from "zod";
import { Identifier, Vector } from "../events/values.js";

const MAX_OBJECTS = 64;
const MAX_EXCLUDED_PAIRS = 1000;

const Length = z.number().positive();
const Orientation = z
  .tuple([z.number(), z.number(), z.number(), z.number()])
  .refine((parts) => Math.abs(Math.hypot(...parts) - 1) < 0.01, "must be a quaternion [w, x, y, z] of length 1")
  .describe("A unit quaternion, [w, x, y, z].");

export const ServoGains = z.strictObject({
  kp: z.number().positive().optional().describe("Stiffness in N*m/rad (N/m for a slide)."),
  kv: z.number().nonnegative().optional().describe("Damping in N*m*s/rad (N*s/m for a slide)."),
  force_limit: z.number().positive().optional().describe("The most that the servo can exert, in N*m or N."),
});
export type ServoGains = z.infer<typeof ServoGains>;

export const ToolPoint = z.strictObject({
  link: Identifier,
  offset: Vector.optional().describe("Metres, in the link's frame."),
  orientation: Orientation.optional(),
});
export type ToolPoint = z.infer<typeof ToolPoint>;

const placement = {
  position: Vector.describe("Its centre in metres; for a plane, a point on it."),
  orientation: Orientation.optional(),
  friction: z.number().nonnegative().optional().describe("The coefficient of sliding friction; 1 by default."),
  color: z
    .string()
    .regex(/^#[0-9a-fA-F]{6}$/, 'must look like "#cc7722", in quotes')
    .optional(),
};
const solid = {
  ...placement,
  free: z.boolean().optional().describe("A free object falls and can be picked up. Others are fixed."),
  mass: z.number().positive().optional().describe("Kilograms; by default, that of as much water."),
};

export const SceneObject = z.discriminatedUnion(
  "shape",
  [
    z.strictObject({
      shape: z.literal("box"),
      size: z.tuple([Length, Length, Length]).describe("Full edge lengths in metres."),
      ...solid,
    }),
    z.strictObject({ shape: z.literal("sphere"), radius: Length, ...solid }),
    z.strictObject({ shape: z.literal("cylinder"), radius: Length, height: Length, ...solid }),
    z.strictObject({ shape: z.literal("plane"), ...placement }),
  ],
  "must be box, sphere, cylinder or plane",
);
export type SceneObject = z.infer<typeof SceneObject>;

/** What a cell adds to a model. It travels in the model's options, so the model's hash covers it. */
export const Additions = z.strictObject({
  servos: z
    .record(Identifier, ServoGains)
    .optional()
    .describe("Position servos by joint, in place of the joint's own actuators. Gains left out are worked out."),
  home: z
    .union([z.string(), z.record(Identifier, z.number())], "must be a keyframe's name, or positions by joint")
    .optional()
    .describe("The starting pose: a keyframe's name, or positions by joint in rad or m."),
  tool: z
    .union([z.string(), ToolPoint], "must be a site's name, or {link, offset: [x, y, z]}")
    .optional()
    .describe("The point that move_to_pose places: a site's name, or a link and an offset."),
  objects: z
    .record(Identifier, SceneObject)
    .refine((objects) => Object.keys(objects).length <= MAX_OBJECTS, `must name at most ${MAX_OBJECTS} objects`)
    .optional()
    .describe("Fixed or free shapes to put in the scene, by name."),
  exclude: z
    .array(z.tuple([Identifier, Identifier]))
    .max(MAX_EXCLUDED_PAIRS)
    .optional()
    .describe("Pairs of links that pass through each other, because their shapes overlap by design."),
});
export type Additions = z.infer<typeof Additions>;

/** Sorts by key, because a stored model's options come back with their keys sorted, and must compile the same. */
export function getSortedEntries<Value>(record: Record<string, Value> = {}): [string, Value][] {
  return Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
}
