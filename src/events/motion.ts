import { z } from "zod";
import { Readings, Snapshot } from "./description.js";
import { Refusal, RefusalCode } from "./refusal.js";
import { Quaternion } from "./scene.js";
import { ActorId, Count, Identifier, SafeText, Sha256, Vector } from "./values.js";

const positionGoal = { position: Vector, tolerance: z.number() };
const ObjectGoal = z.strictObject({ id: Identifier, ...positionGoal });

/** What must be true when a segment comes to rest. */
export const Goal = z.strictObject({
  /** Every joint that this segment or an earlier one has moved. */
  joints: z.array(z.strictObject({ joint: Count, value: z.number(), tolerance: z.number() })),
  tool: z.strictObject(positionGoal).optional(),
  /** The tool's orientation, if the request gave one. `tolerance` is in rad. */
  orientation: z.strictObject({ quaternion: Quaternion, tolerance: z.number() }).optional(),
  object: ObjectGoal.optional(),
  /** The whole request's expected object, when its last step has one of its own. */
  final_object: ObjectGoal.optional(),
  /** True when the segment opens the gripper, and so may release an object. */
  releases: z.boolean(),
});
export type Goal = z.infer<typeof Goal>;

/** A minimum-jerk reference along evenly spaced waypoints, each with a setpoint for every joint. */
export const Segment = z.strictObject({
  steps: z.int().positive(),
  path: z.array(z.array(z.number())).min(2),
  goal: Goal,
});
export type Segment = z.infer<typeof Segment>;

const planKeys = {
  start_step: Count,
  /** The reading that the expected outcome tests: at `step`, or at rest if that is earlier. */
  watch: z.strictObject({ step: Count, joint: Count, quantity: z.enum(["pos", "vel"]) }),
};

/** Each segment begins when the previous one has come to rest at its goal. */
const MotionPlan = z.strictObject({
  kind: z.literal("motion"),
  ...planKeys,
  segments: z.array(Segment).min(1),
  /** A limit that is violated at the start may stay violated, but by no more. */
  recovery: z.literal(true).optional(),
  /** Set by `applyRecordedRules`, and never in an event. */
  rules_version: z.literal(1).optional(),
});
export type MotionPlan = z.infer<typeof MotionPlan>;

/** Takes no steps. `tool` and `watch.joint` are indices in `description.tools`; `value` is in um. */
const OffsetPlan = z.strictObject({
  kind: z.literal("offsets"),
  ...planKeys,
  offsets: z.array(z.strictObject({ tool: Count, value: z.number() })),
});
export type OffsetPlan = z.infer<typeof OffsetPlan>;
export type Offsets = OffsetPlan["offsets"];

export const Plan = z.discriminatedUnion("kind", [MotionPlan, OffsetPlan]);
export type Plan = z.infer<typeof Plan>;

export const Load = z.union([
  z.strictObject({ link: Identifier, force: Vector }),
  z.strictObject({ joint: Identifier, torque: z.number() }),
]);
export type Load = z.infer<typeof Load>;

/** A load that acts on the real machine and never on its twin. */
export const Disturbance = z.strictObject({
  /** The `seq` of the event that recorded it. */
  id: Count,
  load: Load,
  delay_steps: Count,
  /** null lasts until the episode is reset. */
  duration_steps: Count.nullable(),
  /** The first step on which it acts; null until a motion schedules it. */
  from_step: Count.nullable(),
});
export type Disturbance = z.infer<typeof Disturbance>;

export const StopCode = z.enum([
  ...RefusalCode.options,
  "fault",
  "unrecorded",
  "stalled",
  "interrupted",
  "shutdown",
  "restored",
]);

export const Stop = z.strictObject({
  stop_id: Identifier,
  by: z.union([ActorId, z.enum(["monitor", "runner", "bridge"])]),
  code: StopCode,
  message: SafeText,
  violation: Refusal.optional(),
  /** The other limits that the step of `violation` violated. */
  other_violations: z.array(Refusal).optional(),
});
export type Stop = z.infer<typeof Stop>;

/** The lowest and the highest value for each limit bound in turn. */
export const Extremes = z.array(z.number());

export const Slice = z.strictObject({ step: Count, state_hash: Sha256, readings: Readings, extremes: Extremes });
export type Slice = z.infer<typeof Slice>;

/** How a motion ended, beyond what its last readings show. */
export const MotionResult = z.strictObject({
  /** False when the machine was not at rest within `SETTLE_S`. */
  settled: z.boolean(),
  /** When it has not settled: the joints and bodies that are still moving. */
  moving: z.array(Identifier).optional(),
  watched: z.number().nullable(),
  /** The segment that it ended in, if not the first, and the body that was grasped when that began. */
  segment: Count.optional(),
  carried: Count.optional(),
  /** The limit that a recovery still violates. */
  outside: Refusal.optional(),
});
export type MotionResult = z.infer<typeof MotionResult>;

export const Rest = z.strictObject({
  snapshot: Snapshot,
  ...MotionResult.shape,
  /** Set when the simulator failed during a hold, which then ended at the last valid slice. */
  fault: SafeText.optional(),
});
export type Rest = z.infer<typeof Rest>;
