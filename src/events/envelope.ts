import { z } from "zod";
import { COMMANDS } from "./commands.js";
import { Identifier, Vector } from "./values.js";

/** The refusal codes of the limits that the monitor checks at every step. */
export const MOTION_LIMIT_CODES = [
  "range",
  "vel",
  "force",
  "workspace",
  "acc",
  "tool_speed",
  "zone",
  "clearance",
  "contact",
  "contact_force",
  "object_speed",
] as const;
export type MotionLimitCode = (typeof MOTION_LIMIT_CODES)[number];

const Interval = z
  .tuple([z.number(), z.number()])
  .refine(([lo, hi]) => lo < hi, "must be [low, high] with low below high");

export const JointLimits = z
  .strictObject({
    pos_min: z.number(),
    pos_max: z.number(),
    vel_max: z.number().positive(),
    force_max: z.number().positive(),
    acc_max: z.number().positive().optional(),
    /** How near the target the joint must come to rest. The device gives the default. */
    tolerance: z.number().positive().optional(),
  })
  .refine((limits) => limits.pos_min < limits.pos_max, {
    path: ["pos_max"],
    message: "must be above pos_min",
  });
export type JointLimits = z.infer<typeof JointLimits>;

const Names = z.array(Identifier).max(256);

/** A region that all moving geometry, and any grasped object, must keep out of or keep inside. */
export const Zone = z
  .strictObject({
    keep: z.enum(["out", "in"]),
    box: z
      .strictObject({ min: Vector, max: Vector })
      .refine(
        ({ min, max }) => min.every((low, axis) => low < (max[axis] as number)),
        "must have min below max on each axis",
      )
      .optional(),
    sphere: z.strictObject({ center: Vector, radius: z.number().positive() }).optional(),
    /** The zone is the side that the normal points to. */
    plane: z
      .strictObject({
        point: Vector,
        normal: Vector.refine((normal) => normal.some((part) => Math.abs(part) > 1e-9), "must not be zero"),
      })
      .optional(),
    exempt: Names.optional(),
  })
  .refine(
    ({ box, sphere, plane }) => [box, sphere, plane].filter(Boolean).length === 1,
    "must have one of box, sphere and plane",
  );
export type Zone = z.infer<typeof Zone>;

const MAX_ZONES = 64;
const Zones = z
  .record(Identifier, Zone)
  .refine((zones) => Object.keys(zones).length <= MAX_ZONES, `must name at most ${MAX_ZONES} zones`);
const Clearance = z.strictObject({ min: z.number().positive().max(10), exempt: Names.optional() });
const Contacts = z.strictObject({
  allowed: z.array(z.tuple([Identifier, Identifier])).max(1024),
  force_max: z.number().positive(),
});

/** Offsets are in um, and times are simulated. */
export const ToolLimits = z
  .strictObject({
    offset_min: z.number(),
    offset_max: z.number(),
    step_max: z.number().positive(),
    min_gap_s: z.number().nonnegative(),
    /** The most that changes in either direction may add up to in any `change_period_s`. */
    change_max: z.number().positive().optional(),
    change_period_s: z.number().positive().optional(),
  })
  .refine((limits) => limits.offset_min < limits.offset_max, {
    path: ["offset_max"],
    message: "must be above offset_min",
  })
  .refine((limits) => (limits.change_max === undefined) === (limits.change_period_s === undefined), {
    path: ["change_max"],
    message: "and `change_period_s` must be given together",
  });
export type ToolLimits = z.infer<typeof ToolLimits>;

const Rate = z.strictObject({ max_commands_per_s: z.number().positive() });
const Episode = z.strictObject({ max_sim_time_s: z.number().positive(), max_steps: z.int().positive() });

export const Envelope = z
  .strictObject({
    envelope_version: z.literal(0),
    on_violation: z.literal("reject").default("reject"),
    observe_only: z.boolean().optional(),
    allowed_commands: z.array(z.enum(COMMANDS)).default([]),
    targets: z.record(Identifier, z.union([JointLimits, ToolLimits])).default({}),
    rate: Rate.optional(),
    episode: Episode.optional(),
    workspace: z.strictObject({ x: Interval, y: Interval, z: Interval }).optional(),
    tool_speed_max: z.number().positive().optional(),
    /** How near its target the tool must come to rest, in metres. */
    tool_tolerance: z.number().positive().optional(),
    /** How near a requested orientation the tool must come to rest, in radians. */
    tool_orientation_tolerance: z.number().positive().optional(),
    /** The speed of a loose object that is not held, in m/s. */
    object_speed_max: z.number().positive().optional(),
    zones: Zones.optional(),
    clearance: Clearance.optional(),
    /** Without it, the machine may touch nothing. */
    contacts: Contacts.optional(),
  })
  .superRefine((envelope, context) => {
    const presence = {
      allowed_commands: envelope.allowed_commands.length > 0,
      targets: Object.keys(envelope.targets).length > 0,
    };
    const addIssue = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });

    if (envelope.observe_only) {
      for (const [key, present] of Object.entries(presence)) {
        if (present) addIssue(key, "must be empty when observe_only is true");
      }
      return;
    }
    for (const [key, present] of Object.entries({ ...presence, rate: envelope.rate, episode: envelope.episode })) {
      if (!present) addIssue(key, "is required and cannot be empty, unless observe_only is true");
    }
  });
export type Envelope = z.infer<typeof Envelope>;

export const OBSERVE_ONLY: Envelope = {
  envelope_version: 0,
  on_violation: "reject",
  observe_only: true,
  allowed_commands: [],
  targets: {},
};
