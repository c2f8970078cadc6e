/** Read-side queries and their results, all read or regenerated from the log. */
import { z } from "zod";
import { Envelope } from "../events/envelope.js";
import { Margin } from "../events/proposal.js";
import { Refusal, RefusalCode } from "../events/refusal.js";
import { ActorId, Count, Identifier, ProposalId, Sha256 } from "../events/values.js";
import { Geometry, Poses } from "./visual-geometry.js";

const defineIntegerParameter = (max: number) =>
  z
    .string()
    .regex(/^\d{1,16}$/, "must be a whole number")
    .transform(Number)
    .pipe(z.int().min(1).max(max));

/** A position in each source's log: `NUMBER.SEQ` for each, joined by `_`. */
export const Cursor = z
  .string()
  .regex(/^\d{1,4}\.\d{1,15}(_\d{1,4}\.\d{1,15})*$/, "must be a cursor that Holdpoint gave");

const HISTORY_KINDS = ["proposal", "refusal", "stop", "action", "system"] as const;
export type HistoryKind = (typeof HISTORY_KINDS)[number];

export const QUERIES = {
  history: z.strictObject({
    source: Identifier.optional(),
    kind: z.enum(HISTORY_KINDS).optional(),
    q: z.string().max(200).optional().describe("Words that an entry must all contain, in any case."),
    before: defineIntegerParameter(8.64e15)
      .optional()
      .describe("Only entries from before this time, in epoch milliseconds."),
    cursor: Cursor.optional().describe("The `next` of the page before."),
    limit: defineIntegerParameter(200).optional().describe("50 by default."),
  }),
  live: z.strictObject({ source: Identifier }),
  trend: z.strictObject({ source: Identifier }),
  geometry: z.strictObject({ model_sha256: Sha256 }),
  trace: z.strictObject({ proposal_id: ProposalId }),
  refusal: z.strictObject({ source: Identifier, seq: defineIntegerParameter(Number.MAX_SAFE_INTEGER) }),
  bundle: z.strictObject({ proposal_id: ProposalId }),
};
export type QueryKind = keyof typeof QUERIES;
export type Query<Kind extends QueryKind> = z.infer<(typeof QUERIES)[Kind]>;

export const HistoryEntry = z.strictObject({
  source: Identifier,
  seq: Count,
  at: z.number(),
  type: z.string(),
  kind: z.enum(HISTORY_KINDS),
  text: z.string(),
  proposal_id: ProposalId.nullable(),
  /** True for a request that its dry run refused, which has a trace of its own. */
  dry_run: z.boolean(),
  unattended: z.boolean(),
});
export type HistoryEntry = z.infer<typeof HistoryEntry>;

/** One limit. A bound is null where there is none. */
export const Limit = z.strictObject({
  code: RefusalCode,
  part: z.string(),
  quantity: z.string(),
  unit: z.string(),
  lo: z.number().nullable(),
  hi: z.number().nullable(),
});
export type Limit = z.infer<typeof Limit>;

const Samples = z.array(z.number().nullable());

/** One motion, executed again and sampled. */
export const Track = z.strictObject({
  /** Seconds into the move, for each frame. */
  times: z.array(z.number()),
  /** For each limit and frame, the reading that came nearest to a bound since the frame before. */
  values: z.array(Samples),
  /** For each frame, x, y and z of each tracked point. */
  points: z.array(z.array(z.number())),
  /** For each frame. Empty when the model has no geometry. */
  poses: z.array(Poses),
});
export type Track = z.infer<typeof Track>;

export const Trace = z.strictObject({
  requested_by: ActorId,
  /** The request's arguments as JSON, unverified. */
  sent: z.string(),
  model_sha256: Sha256,
  /** As it was when the move was proposed. */
  envelope: Envelope,
  limits: z.array(Limit),
  /** Of the real motion if there was one, and otherwise of the preview. The tightest first. */
  margins: z.array(Margin),
  point_ids: z.array(Identifier),
  preview: Track,
  /** null until the machine has moved and come to rest. */
  real: Track.nullable(),
  /** Seconds into the move at which the machine began to hold, and the limit that it had violated, if any. */
  held_after_s: z.number().nullable(),
  violation: Refusal.nullable(),
  /** The loads that acted on the real motion, but not on its preview. */
  disturbances: z.array(z.strictObject({ text: z.string(), after_s: z.number() })),
  /** Where executing it again first differed from the log; null when it matched, bit for bit. */
  divergence: z.string().nullable(),
});
export type Trace = z.infer<typeof Trace>;

export const QUERY_RESULTS = {
  history: z.strictObject({
    /** The newest first. A page of a long search may be short, or empty, and still have a `next`. */
    entries: z.array(HistoryEntry),
    next: Cursor.nullable(),
    /** The time back to which the log has been searched; null at its start. */
    searched_to: z.number().nullable(),
  }),
  live: z.strictObject({
    seq: Count,
    model_sha256: Sha256,
    /** null when the model has no geometry. */
    poses: Poses.nullable(),
    /** Seconds into the move that is under way, if one is. */
    after_s: z.number().nullable(),
    limits: z.array(Limit.extend({ value: z.number().nullable() })),
  }),
  trend: z.strictObject({
    /** Simulated seconds, over the latest part of the present episode. */
    times: z.array(z.number()),
    /** The frames before which the source ran unobserved, so that the log has no readings for that interval. */
    gaps: z.array(Count),
    series: z.array(z.strictObject({ id: z.string(), unit: z.string(), values: Samples })),
  }),
  geometry: Geometry,
  trace: Trace,
  refusal: Trace,
};
export type QueryResult<Kind extends keyof typeof QUERY_RESULTS> = z.infer<(typeof QUERY_RESULTS)[Kind]>;
