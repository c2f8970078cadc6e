import { z } from "zod";
import { RefusalCode } from "./refusal.js";
import { Pose } from "./scene.js";
import { ActorId, Count, Identifier, ProposalId, SafeText, Sha256, Unit, Vector } from "./values.js";

export const Target = z.strictObject({ target: Identifier, value: z.number(), unit: Unit });
export type Target = z.infer<typeof Target>;

export const ExpectedOutcome = z.strictObject({
  entity: Identifier,
  quantity: z.enum(["pos", "vel"]),
  within: z.tuple([z.number(), z.number()]),
  unit: Unit,
  by_sim_time_s: z.number(),
});
export type ExpectedOutcome = z.infer<typeof ExpectedOutcome>;

const ExpectedObject = z.strictObject({ object: Identifier, position: Vector, tolerance: z.number() });

/** One command, resolved to joint targets. */
export const ProposedStep = z.strictObject({
  command: Identifier,
  /** Where it takes each joint. For a pose, these are the bridge's solution. */
  targets: z.array(Target),
  pose: Pose.optional(),
  path: z.enum(["joint", "line"]).optional(),
  speed: z.number(),
  expected_object: ExpectedObject.optional(),
  /** On a last step that has its own `expected_object`: that of the whole request. */
  final_expected_object: ExpectedObject.optional(),
});
export type ProposedStep = z.infer<typeof ProposedStep>;

export const Proposal = z.strictObject({
  schema: z.literal("ragleap.physical.proposal/0"),
  proposal_id: ProposalId,
  org_id: Identifier,
  source: Identifier,
  requested_by: ActorId,
  capability: z.literal("control"),
  command: Identifier,
  /** `target` and `params` repeat the first of `targets`, for v0 readers. */
  target: Identifier,
  params: z.strictObject({ value: z.number(), unit: Unit }),
  /** Where each joint that it moves is to end. */
  targets: z.array(Target),
  /** A motion's commands in order, even when there is only one. */
  steps: z.array(ProposedStep).optional(),
  expected_outcome: ExpectedOutcome,
  state_ref: z.string(),
  reason: SafeText,
  trace_id: z.string().optional(),
  created_at: z.number(),
  expires_at: z.number(),
  dry_run: z.literal(true),
});
export type Proposal = z.infer<typeof Proposal>;

/** How near a motion came to one limit. A negative margin is a violation. */
export const Margin = z.strictObject({
  code: RefusalCode,
  part: z.string(),
  unit: z.string(),
  limit: z.number(),
  worst: z.number(),
  margin: z.number(),
  /** For a geometric limit: the nearest pair of bodies. */
  bodies: z.array(Identifier).optional(),
});
export type Margin = z.infer<typeof Margin>;

/** The first dry run, as the approver sees it. */
export const Preview = z.strictObject({
  start_hash: Sha256,
  end_hash: Sha256,
  steps: Count,
  duration_s: z.number(),
  joints: z.array(z.strictObject({ id: Identifier, unit: Unit, from: z.number(), to: z.number() })),
  points: z.array(z.strictObject({ id: Identifier, from: Vector, to: Vector })),
  objects: z.array(z.strictObject({ id: Identifier, from: Vector, to: Vector })).optional(),
  /** For each of the proposal's `steps`: the time into the move at which it has come to rest, and the object grasped then. */
  arrivals: z.array(z.strictObject({ after_s: z.number(), held: Identifier.nullable() })).optional(),
  /** The tightest first. */
  margins: z.array(Margin),
});
export type Preview = z.infer<typeof Preview>;
