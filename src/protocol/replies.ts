import { z } from "zod";
import { Envelope } from "../events/envelope.js";
import { Disturbance, Stop } from "../events/motion.js";
import { Preview, Proposal } from "../events/proposal.js";
import { Refusal } from "../events/refusal.js";
import { CAPABILITIES } from "../events/setup.js";
import { ActorId, Count, Identifier, Identity, ProposalId, Sha256 } from "../events/values.js";
import { Observation, WindowStatistics } from "./observation.js";

export const ProposalState = z.enum([
  "proposed",
  "approved",
  "dryRunChecked",
  "applying",
  "verified",
  "failed",
  "stopped",
  "refused",
  "recommended",
]);
export type ProposalState = z.infer<typeof ProposalState>;

export const SourceStateName = z.enum(["offline", "idle", "moving", "stopped"]);
export type SourceStateName = z.infer<typeof SourceStateName>;

/** Every limit that the machine violated while it was being held, at its worst value. */
const HoldViolations = z.array(Refusal).optional();

const ProposalSummary = z.strictObject({ proposal_id: ProposalId, state: ProposalState, code: z.string().nullable() });

export const ProposalStatus = ProposalSummary.extend({
  message: z.string().nullable(),
  approvals: z.array(z.strictObject({ by: ActorId, at: z.number() })),
  /** Who declined it, and their note. */
  declined_by: ActorId.optional(),
  note: z.string().optional(),
  violation: Refusal.optional(),
  other_violations: Stop.shape.other_violations,
  hold_violations: HoldViolations,
  /** The observation of where its motion ended. */
  observation_id: z.string().optional(),
});
export type ProposalStatus = z.infer<typeof ProposalStatus>;

export const ProposalView = z.strictObject({
  ...Proposal.shape,
  ...ProposalStatus.shape,
  digest: Sha256,
  envelope_digest: Sha256,
  preview: Preview,
  approvals_needed: Count,
  unattended: z.boolean(),
  /** The last observation that the requester was served. Only where one proposal is asked for. */
  seen: z.strictObject({ served_at: z.number(), observation: Observation }).nullable().optional(),
});
export type ProposalView = z.infer<typeof ProposalView>;

export const LatchedStop = Stop.extend({ at: z.number(), hold_violations: HoldViolations });
export type LatchedStop = z.infer<typeof LatchedStop>;

export const SourceStatus = z.strictObject({
  id: Identifier,
  adapter: Identifier,
  model_id: Identifier.nullable(),
  origin: Observation.shape.origin,
  capability: z.enum(CAPABILITIES),
  approvals_needed: Count,
  unattended: z.boolean(),
  state: SourceStateName,
  stopped: z.boolean(),
  /** The stop that a clear must name, then the latched stops, oldest first. */
  stop_id: Identifier.nullable(),
  stops: z.array(LatchedStop),
  /** True when the machine is known to be at rest. */
  at_rest: z.boolean(),
  moving: ProposalId.nullable(),
  pending: Count,
  disturbances: z.array(Disturbance),
  revision: Count,
  seq: Count,
  /** Why the source cannot serve, when it cannot. */
  trouble: z.string().nullable(),
});
export type SourceStatus = z.infer<typeof SourceStatus>;

export const StopReceipt = z.strictObject({
  source: Identifier,
  stop_id: Identifier,
  held: z.boolean(),
  recorded: z.boolean(),
});
export type StopReceipt = z.infer<typeof StopReceipt>;

const ProposeReply = z.strictObject({
  /** null, as is the digest, when only a preview was asked for. */
  proposal: Proposal.nullable(),
  digest: Sha256.nullable(),
  status: z.enum(["validated", "previewed"]),
  preview: Preview,
  unattended: z.boolean(),
  /** On the answer to a reused idempotency key, with the proposal's present `state` and `code`. */
  repeated: z.literal(true).optional(),
  ...ProposalSummary.omit({ proposal_id: true }).partial().shape,
  next: z.string(),
});

/** The data of each granted request. */
export const REPLIES = {
  sources: z.strictObject({
    org_id: Identifier,
    /** False if any source's `origin` is unverified. */
    simulated: z.boolean(),
    max_capability: z.enum(CAPABILITIES),
    sources: z.array(
      SourceStatus.pick({
        id: true,
        adapter: true,
        model_id: true,
        origin: true,
        capability: true,
        state: true,
        unattended: true,
      }),
    ),
  }),
  status: z.strictObject({
    org_id: Identifier,
    you: Identity,
    sources: z.array(SourceStatus),
    /** Sources that have left the cell with an uncleared stop. Absent if there are none. */
    removed_sources: z.array(SourceStatus).optional(),
  }),
  envelope: Envelope,
  observe: Observation.extend({
    state: SourceStateName,
    stopped: z.boolean(),
    hold_violations: HoldViolations,
    unattended: z.boolean(),
    proposals: z.array(ProposalSummary),
    proposal: ProposalStatus.optional(),
    window: WindowStatistics.optional(),
  }),
  propose: ProposeReply,
  recover: ProposeReply,
  pending: z.strictObject({ pending: z.array(ProposalView) }),
  show: ProposalView,
  approve: ProposalSummary.extend({
    approved: z.literal(true),
    approver: ActorId,
    digest: Sha256,
    approvals_missing: Count,
  }),
  decline: ProposalSummary.extend({ declined: z.literal(true) }),
  apply: ProposalStatus.extend({
    outcome_ok: z.boolean(),
    proposal_digest: Sha256,
    envelope_digest: Sha256,
  }),
  stop: z.strictObject({
    stopped: z.literal(true),
    /** `held` and `recorded` are true when they are true of every source. */
    held: z.boolean(),
    recorded: z.boolean(),
    /** Present when one source was stopped. */
    stop_id: Identifier.optional(),
    stops: z.array(StopReceipt),
  }),
  clear: z.strictObject({ stopped: z.literal(false) }),
  reset: z.strictObject({ reset: z.literal(true), source: Identifier }),
  change_tool: z.strictObject({ changed: z.literal(true), source: Identifier, tool: Identifier }),
  disturb: z.strictObject({ disturbed: z.literal(true), source: Identifier, disturbance: Disturbance }),
};

export type ReplyKind = keyof typeof REPLIES;
export type Reply<Kind extends ReplyKind> = z.infer<(typeof REPLIES)[Kind]>;
