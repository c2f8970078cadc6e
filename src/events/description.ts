import { z } from "zod";
import { SceneDescription, SceneReadings, Tool } from "./scene.js";
import { Count, Identifier, SafeText, Sha256, Unit } from "./values.js";

export const MAX_ENTITIES = 256;
export const MAX_SENSORS = 256;
const MAX_STATE_BASE64 = 600_000;

export const Joint = z.strictObject({
  id: Identifier,
  kind: z.enum(["hinge", "slide"]),
  /** A position `servo` or a `gripper`, whose position is its opening, can be a target. `other` is any other actuator; `none` is passive. */
  drive: z.enum(["servo", "gripper", "other", "none"]),
  /** The positions that the joint and its servo allow; null when unlimited. */
  range: z.tuple([z.number(), z.number()]).nullable(),
  /** The most that its servo can exert; null when unlimited. */
  force_limit: z.number().nullable(),
});
export type Joint = z.infer<typeof Joint>;

/** A device's static properties. The order of each list is the order of its readings. */
export const Description = z.strictObject({
  simulated: z.literal(true, "must be true: Holdpoint drives simulations only"),
  adapter: Identifier,
  adapter_version: SafeText,
  engine_version: SafeText,
  /** Earlier engine versions whose saved states this engine restores. */
  compatible_engine_versions: z.array(SafeText).max(16).optional(),
  /** The same for earlier adapter versions, provided that the descriptions give the state one layout. */
  compatible_adapter_versions: z.array(SafeText).max(16).optional(),
  model_id: Identifier,
  model_sha256: Sha256,
  seed: Count,
  step_s: z.number().min(1e-6).max(60),
  /** How near a target this machine comes to rest, unless the envelope says otherwise. */
  tolerance: z.number().positive(),
  joints: z.array(Joint).max(MAX_ENTITIES),
  /** Tracked points, which the workspace binds. */
  points: z.array(Identifier).max(64),
  sensors: z.array(z.strictObject({ id: Identifier, kind: Identifier, unit: Unit })).max(MAX_SENSORS),
  /** The links that a disturbance can act on, with the one that carries the tool first. */
  links: z.array(Identifier).max(MAX_ENTITIES),
  /** Present when the simulator has geometry and contacts. */
  scene: SceneDescription.optional(),
  /** Present when the machine accepts a pose. */
  tool: Tool.optional(),
  /** Items left out for an invalid or repeated name, and whether any were left out for their number. */
  dropped: Count,
  truncated: z.boolean(),

  /** Time passes between proposals, in logged ticks. Such a device takes tool offsets, and no moves. */
  free_running: z.literal(true).optional(),
  /** Readings are external. A live feed's cannot be reproduced, so a replay takes them from the log. */
  feed: z.enum(["recording", "live"]).optional(),
  /** Tools with an offset that can be set. */
  tools: z.array(Identifier).max(64).optional(),
  /** What the engine cannot measure. A force then reads as NaN, and a machine with unknown contacts may not move. */
  unmeasured: z.array(z.enum(["force", "contact"])).optional(),
});
export type Description = z.infer<typeof Description>;

const Numbers = z.array(z.number());
/** null is unknown. */
const NullableNumbers = z.array(z.number().nullable());

export const Readings = z.strictObject({
  pos: NullableNumbers,
  vel: NullableNumbers,
  force: NullableNumbers,
  /** x, y and z of each tracked point in turn. */
  points: Numbers,
  sensors: NullableNumbers,
  scene: SceneReadings.optional(),
  /** Each tool's offset, in um. */
  offsets: NullableNumbers.optional(),
  /** From a feed: the age of each joint's last reading, in seconds. */
  ages: NullableNumbers.optional(),
});
export type Readings = z.infer<typeof Readings>;

/** A simulator's whole state at one step. */
export const Snapshot = z.strictObject({
  step: Count,
  hash: Sha256,
  /** Base64 of what the simulator saved; `hash` is of those bytes. */
  bytes: z.string().max(MAX_STATE_BASE64),
  setpoints: Numbers,
  readings: Readings,
});
export type Snapshot = z.infer<typeof Snapshot>;
