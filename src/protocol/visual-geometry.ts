import { z } from "zod";
import { Count, Identifier, Vector } from "../events/values.js";

/** x, y, z, then a unit quaternion w, x, y, z. */
export const POSE_LENGTH = 7;

/** The pose of each body in turn, in world axes with z up. */
export const Poses = z.array(z.number());
export type Poses = z.infer<typeof Poses>;

export const Shape = z.strictObject({
  /** Its index in `bodies`. */
  body: Count,
  kind: z.enum(["plane", "box", "sphere", "ellipsoid", "capsule", "cylinder", "mesh"]),
  /** Half-lengths. A sphere has its radius first; a capsule or a cylinder its radius, then half its length along z. */
  size: Vector,
  /** Its pose in its body. */
  pose: z.array(z.number()).length(POSE_LENGTH),
  /** Red, green, blue and opacity, from 0 to 1. */
  color: z.array(z.number()).length(4),
  /** Its index in `meshes`. */
  mesh: Count.optional(),
});
export type Shape = z.infer<typeof Shape>;

/** The visual geometry of a model. No limit is checked against it. */
export const Geometry = z.strictObject({
  bodies: z.array(z.strictObject({ id: Identifier, moves: z.boolean(), joints: z.array(Identifier).optional() })),
  shapes: z.array(Shape),
  /** Base64 of little-endian float32 coordinates, and of uint32 indices, three to a triangle. */
  meshes: z.array(z.strictObject({ vertices: z.string(), faces: z.string() })),
});
export type Geometry = z.infer<typeof Geometry>;
