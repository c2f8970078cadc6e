import { z } from "zod";
import { Description, Snapshot } from "../events/description.js";
import { Disturbance, Plan, Stop } from "../events/motion.js";
import { createSchemaLookup } from "../events/schema-lookup.js";
import { Count, Identifier, Sha256 } from "../events/values.js";
import { Prediction, Progress } from "./motion-reports.js";
import { PlanRequest, PlanResult } from "./planning.js";
import { AdvanceRequest, AdvanceResult } from "./ticks.js";

/** Messages between bridge and runner are plain JSON. Any of them may be lost, delayed or duplicated. */
export const PROTOCOL_VERSION = 2;

const v = z.literal(PROTOCOL_VERSION);
/** Identifies one runner instance, so that its replacement ignores messages addressed to it. */
const runner = Identifier;

function defineOwnerMessage<const Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.strictObject({ v, type: z.literal(type), epoch: Count, runner, ...shape });
}

/** An order's id is the `seq` of the durable event that authorizes it. */
const order_id = Count;
const envelope_json = z.string();
const motion = { order_id, plan: Plan, envelope_json, disturbances: z.array(Disturbance) };

export const Order = z.discriminatedUnion("type", [
  defineOwnerMessage("restore", { order_id, snapshot: Snapshot }),
  defineOwnerMessage("move", {
    ...motion,
    start_hash: Sha256,
    /** The runner's latest stop when the move was decided. A later stop voids the order. */
    stop_id: Identifier.nullable(),
    /** Simulated seconds per second; null is unpaced. */
    pace: z.number().positive().nullable(),
  }),
  defineOwnerMessage("disturb", { order_id, disturbance: Disturbance }),
  /** Re-execute an interrupted motion to its last recorded slice, then hold. */
  defineOwnerMessage("recover", {
    ...motion,
    snapshot: Snapshot,
    hold_step: Count.nullable(),
    step: Count,
    /** null when the last slice was recorded on another engine version. */
    state_hash: Sha256.nullable(),
    stop: Stop,
  }),
]);
export type Order = z.infer<typeof Order>;
export type OrderByType<Type extends Order["type"]> = Extract<Order, { type: Type }>;

/** While a job is `urgent`, the runner suspends those that are not. */
const job = { id: Count, urgent: z.boolean().optional() };

/** A job has no effect on the real machine, so it may be cancelled or run again. */
export const Job = z.discriminatedUnion("type", [
  defineOwnerMessage("plan", { ...job, ...PlanRequest.shape, envelope_json }),
  defineOwnerMessage("dry_run", { ...job, snapshot: Snapshot, plan: Plan, envelope_json }),
  /** Like a dry run, it uses the twin. The real machine is restored to the result once that is recorded. */
  defineOwnerMessage("advance", { ...job, ...AdvanceRequest.shape }),
]);
export type Job = z.infer<typeof Job>;

export const ToRunner = z.discriminatedUnion("type", [
  ...Order.options,
  ...Job.options,
  z.strictObject({ v, type: z.literal("hello"), epoch: Count }),
  defineOwnerMessage("cancel", { id: Count }),
  defineOwnerMessage("recorded", {
    /** The log's head. */
    seq: Count,
    /** `count` progress items of this order are durable. */
    order_id,
    count: Count,
    stop_ids: z.array(Identifier),
    /** Requests a report of everything not yet recorded. */
    poll: z.boolean(),
  }),
  /** Needs no epoch: a stop is obeyed from any node. */
  z.strictObject({ v, type: z.literal("stop"), stop: Stop }),
]);
export type ToRunner = z.infer<typeof ToRunner>;
export const getToRunnerSchema = createSchemaLookup(ToRunner);

export const Handshake = z.strictObject({
  description: Description,
  home: Snapshot,
  /** The real machine's step; null when this runner has never been given a state. */
  step: Count.nullable(),
});
export type Handshake = z.infer<typeof Handshake>;

export const Report = z.strictObject({
  v,
  type: z.literal("report"),
  runner,
  epoch: Count,
  /** Increases with each report, so that a delayed one is detected. */
  serial: Count,
  /** The last order accepted. */
  order_id,
  stop_id: Identifier.nullable(),
  unrecorded_stops: z.array(Stop),
  /** The stop that this report acknowledges: the machine is holding or at rest. */
  held: Identifier.optional(),
  hello: Handshake.optional(),
  /** The jobs that have not ended, if any. */
  job_ids: z.array(Count).optional(),
  plan: z.strictObject({ id: Count, planned: PlanResult }).optional(),
  dry_run: z.strictObject({ id: Count, prediction: Prediction }).optional(),
  advance: z.strictObject({ id: Count, advanced: AdvanceResult }).optional(),
  progress: z.strictObject({ order_id, from: Count, items: z.array(Progress) }).optional(),
});
export type Report = z.infer<typeof Report>;

export const FromRunner = z.discriminatedUnion("type", [
  Report,
  z.strictObject({
    v,
    type: z.literal("rejected"),
    runner,
    /** The epoch of the message that is rejected. */
    epoch: Count,
    cause: z.enum(["epoch", "state"]),
    /** The highest `seq` that the runner has been told is durable. */
    seq: Count,
  }),
]);
export type FromRunner = z.infer<typeof FromRunner>;
export const getFromRunnerSchema = createSchemaLookup(FromRunner);
