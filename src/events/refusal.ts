import { z } from "zod";
import { CommandArguments } from "./commands.js";
import { MOTION_LIMIT_CODES, type MotionLimitCode } from "./envelope.js";
import { Count } from "./values.js";

/** Every code that a refusal can carry, with the HTTP status that `/v1` gives it. */
export const REFUSAL_STATUS = {
  bad_arguments: 400,
  invalid_value: 400,
  unauthorized: 401,
  forbidden: 403,
  host: 403,
  origin: 403,
  capability: 403,
  not_found: 404,
  cancelled: 408,
  approval: 409,
  self_approval: 409,
  digest_mismatch: 409,
  idempotency_conflict: 409,
  stop_mismatch: 409,
  busy: 409,
  inside_envelope: 409,
  declined: 409,
  expired: 409,
  stale: 409,
  revoked: 409,
  too_large: 413,
  content_type: 415,
  pending_limit: 422,
  command_not_allowed: 422,
  target_not_allowed: 422,
  target_kind: 422,
  unit: 422,
  state_unknown: 422,
  step: 422,
  min_gap: 422,
  drift: 422,
  ...(Object.fromEntries(MOTION_LIMIT_CODES.map((code) => [code, 422])) as Record<MotionLimitCode, 422>),
  unreachable: 422,
  dropped: 422,
  episode: 422,
  max_steps: 422,
  work_budget: 422,
  rate: 422,
  outcome_entity: 422,
  outcome_time: 422,
  outcome_miss: 422,
  no_rest: 422,
  prediction_invalid: 422,
  disturbance_limit: 422,
  stopped: 423,
  overloaded: 429,
  internal: 500,
  offline: 503,
  log_unavailable: 503,
  timeout: 504,
} as const;

export type RefusalCode = keyof typeof REFUSAL_STATUS;
export const RefusalCode = z.enum(Object.keys(REFUSAL_STATUS) as [RefusalCode, ...RefusalCode[]]);

export const Refusal = z.strictObject({
  code: RefusalCode,
  message: z.string(),
  /** The joint, point or field at fault. */
  part: z.string().optional(),
  /** The link or grasped object that violates a geometric limit, and the other body. */
  bodies: z.array(z.string()).optional(),
  /** Which of a proposal's `steps`, counting from 1. */
  in_step: Count.optional(),
  limit: z.number().optional(),
  value: z.number().optional(),
  unit: z.string().optional(),
  /** When a motion first violated the limit: the step, the simulated time, and the time into the move. */
  step: Count.optional(),
  sim_time_s: z.number().optional(),
  after_s: z.number().optional(),
  /** How far past the limit a dry run went at its worst. */
  excess: z.number().optional(),
  /** The furthest move in the same direction that passed a dry run. It has not been proposed. */
  suggestion: CommandArguments.optional(),
  /** On the answer to a reused idempotency key, with the source's present state. Never stored. */
  repeated: z.literal(true).optional(),
  source_state: z.string().optional(),
});
export type Refusal = z.infer<typeof Refusal>;

/** What every request resolves to. Refusals are values; only a broken invariant throws. */
export type Answer<Data> = { ok: true; data: Data } | Refused;
export type Refused = { ok: false; error: Refusal };

export function succeed<Data>(data: Data): { ok: true; data: Data } {
  return { ok: true, data };
}

export function refuse(code: RefusalCode, message: string, detail?: Partial<Refusal>): Refused {
  return { ok: false, error: { code, message, ...detail } };
}
