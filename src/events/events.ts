import { z } from "zod";
import { Description, Snapshot } from "./description.js";
import { Disturbance, Plan, Rest, Slice, Stop, StopCode } from "./motion.js";
import { Margin, Preview, Proposal } from "./proposal.js";
import { Refusal } from "./refusal.js";
import { Request, STORED_ARGUMENTS } from "./requests.js";
import { createSchemaLookup } from "./schema-lookup.js";
import { Setup } from "./setup.js";
import { ActorId, Count, Identifier, Identity, ProposalId, SafeText, Sha256 } from "./values.js";

/** The shape of stored events. A reader refuses a later one. */
export const FORMAT_VERSION = 2;
/** The behaviour of src/decisions. Under later rules a replay may decide otherwise, and says so. */
export const RULES_VERSION = 2;

const EventHeader = z.strictObject({
  /** The format in which the event is stored. `upcastEvent` leaves it unchanged. */
  v: z.int().min(1).max(FORMAT_VERSION),
  source: Identifier,
  seq: z.int().positive(),
  /** The owner's wall clock, in epoch milliseconds: the `now` of the decision. */
  at: z.number(),
  /** On every event of a source that lets scripts act. */
  unattended: z.literal(true).optional(),
});
export type EventHeader = z.infer<typeof EventHeader>;

function defineEvent<const Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.strictObject({ ...EventHeader.shape, type: z.literal(type), ...shape });
}

/** The last observation that a requester was served: when, and the events with its readings and their names. */
export const SeenObservation = z.strictObject({ at: z.number(), seq: Count, description_seq: Count });
export type SeenObservation = z.infer<typeof SeenObservation>;

export const InterruptionCode = z.enum(["runner_silent", "runner_replaced", "bad_report", "log_fault"]);
export type InterruptionCode = z.infer<typeof InterruptionCode>;

const proposal_id = ProposalId;
const approval = { proposal_id, by: Identity, digest: Sha256 };

export const Event = z.discriminatedUnion("type", [
  // Ownership. The `seq` of either of the first two is an epoch.
  defineEvent("source_started", { setup: Setup, rules_version: Count, holdpoint_version: SafeText }),
  defineEvent("source_interrupted", { code: InterruptionCode, message: SafeText }),
  defineEvent("runner_attached", {
    description: Description,
    home: Snapshot,
    /** True when no recorded state fits this model and engine, so that the machine starts from `home`. */
    new_episode: z.boolean(),
    /** Steps that the runner took beyond the log; null when they were lost with the runner. */
    discarded_steps: Count.nullable(),
  }),
  defineEvent("source_shut_down", {}),
  defineEvent("checkpointed", { layout: Count, state_sha256: Sha256 }),

  // Proposal lifecycle.
  defineEvent("proposed", {
    proposal_id,
    by: Identity,
    arguments: STORED_ARGUMENTS.propose,
    seen: SeenObservation.nullable(),
    proposal: Proposal,
    plan: Plan,
    preview: Preview,
    revision: Count,
    envelope_digest: Sha256,
    approvals_needed: Count,
    digest: Sha256,
  }),
  /** An approval that leaves the proposal waiting for a second one. */
  defineEvent("endorsed", approval),
  defineEvent("approved", approval),
  defineEvent("dry_run_checked", { proposal_id, start_hash: Sha256, end_hash: Sha256, reused: z.boolean() }),
  defineEvent("move_started", { proposal_id }),
  defineEvent("recommended", { proposal_id }),
  defineEvent("refused", { proposal_id, refusal: Refusal, by: Identity.optional(), note: SafeText.optional() }),
  defineEvent("verified", { proposal_id }),
  defineEvent("failed", { proposal_id, refusal: Refusal }),
  defineEvent("stopped", { proposal_id, ...Stop.omit({ stop_id: true, by: true }).shape }),

  // Motion. After an interruption it outlasts its proposal, until the machine is held.
  defineEvent("slice_applied", {
    proposal_id,
    ...Slice.shape,
    /** In a hold: the limits that this slice violated first, or by more than every earlier one. */
    hold_violations: z.array(Refusal).optional(),
  }),
  defineEvent("disturbance_began", { proposal_id, id: Count, from_step: Count }),
  defineEvent("hold_began", { proposal_id, step: Count, stop_id: Identifier, code: StopCode }),
  defineEvent("came_to_rest", {
    proposal_id,
    ...Rest.shape,
    abandoned: SafeText.optional(),
    /** Every limit that the hold violated, at its worst value. */
    hold_violations: z.array(Refusal).optional(),
  }),

  /** A free-running source has changed any tools that were due, and then run to the snapshot's step. */
  defineEvent("ticked", { snapshot: Snapshot, changed_tools: z.array(Identifier).optional() }),

  // Operator actions, and stops from any cause.
  defineEvent("stop_latched", Stop.shape),
  defineEvent("stop_cleared", { by: Identity, stop_id: Identifier }),
  defineEvent("episode_reset", { by: Identity }),
  /** The next `ticked` applies it. */
  defineEvent("tool_changed", { by: Identity, tool: Identifier }),
  defineEvent("disturbed", { by: Identity, arguments: STORED_ARGUMENTS.disturb, disturbance: Disturbance }),

  // Requests that changed nothing.
  defineEvent("request_refused", {
    by: Identity,
    request: Request,
    refusal: Refusal,
    seen: SeenObservation.optional(),
    /** Present when a dry run gave the refusal. */
    plan: Plan.optional(),
    margins: z.array(Margin).optional(),
  }),
  defineEvent("refusals_counted", { by: ActorId, counts: z.record(z.string(), Count) }),
]);

export type Event = z.infer<typeof Event>;
export const getEventSchema = createSchemaLookup(Event);

export type EventType = Event["type"];
export type EventByType<Type extends EventType> = Extract<Event, { type: Type }>;

/** An event as a decision returns it, before the journal adds its header. */
export type UncommittedEvent = { [Type in EventType]: Omit<EventByType<Type>, keyof EventHeader> }[EventType];
