import { z } from "zod";
import { Description } from "../events/description.js";
import { Pose } from "../events/scene.js";
import { Count, Identifier, Unit } from "../events/values.js";

export const Observation = z.strictObject({
  schema: z.literal("ragleap.physical.observation/0"),
  observation_id: z.string(),
  org_id: Identifier,
  /** False when `origin` is unverified: a live feed may come from a real robot. */
  simulated: z.boolean(),
  origin: z.literal("unverified").optional(),
  source_id: Identifier,
  source: Description.pick({
    adapter: true,
    adapter_version: true,
    engine_version: true,
    model_id: true,
    model_sha256: true,
  }),
  sim_time_s: z.number(),
  step: Count,
  seed: Count,
  /** From a free-running source: the age of its newest reading, or null if it has none. */
  age_s: z.number().nullable().optional(),
  entities: z.array(
    z.strictObject({
      id: Identifier,
      /** "joint" or "tool_offset". */
      kind: Identifier,
      joint_type: z.enum(["hinge", "slide"]).optional(),
      /** null is unknown. */
      pos: z.number().nullable(),
      vel: z.number().nullable(),
      pos_unit: Unit,
      vel_unit: Unit,
      force: z.number().nullable(),
      force_unit: Unit,
      /** On a gripper, whose `pos` is its opening. */
      gripper: z.literal(true).optional(),
      /** From a feed: the age of this joint's last reading, or null if it has none. */
      age_s: z.number().nullable().optional(),
    }),
  ),
  sensors: z.array(z.strictObject({ id: Identifier, kind: Identifier, value: z.number(), unit: Unit })),
  /** For a machine with a tool: its pose, from the measured joint positions. */
  tool: z.strictObject({ id: Identifier, ...Pose.shape }).optional(),
  /** For a simulator with geometry: its loose objects, and the one that is grasped. */
  objects: z.array(z.strictObject({ id: Identifier, ...Pose.shape })).optional(),
  held: Identifier.nullable().optional(),
  truncated: z.boolean(),
  dropped: Count,
  trust: z.literal("untrusted"),
});
export type Observation = z.infer<typeof Observation>;

/** Statistics over the observations buffered for the latest `window_s` of simulated time. */
export const WindowStatistics = z.strictObject({
  window_s: z.number(),
  /** The span that was buffered, which may be shorter. */
  from_sim_time_s: z.number(),
  to_sim_time_s: z.number(),
  readings: z.array(
    z.strictObject({
      id: z.string(),
      quantity: z.enum(["pos", "vel", "force", "value"]),
      unit: Unit,
      /** The count of known values. At 0 the statistics are null; the trend needs 2. */
      samples: Count,
      min: z.number().nullable(),
      max: z.number().nullable(),
      mean: z.number().nullable(),
      /** The least-squares slope, in units per simulated second. */
      trend_per_s: z.number().nullable(),
      /** Since the latest known buffered value, even if it is older than the window. */
      age_s: z.number().nullable(),
    }),
  ),
});
export type WindowStatistics = z.infer<typeof WindowStatistics>;
