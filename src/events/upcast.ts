import type { MotionPlan, OffsetPlan, Plan } from "./motion.js";

/** A plan in event format 1: it has no `kind`, and an offset plan has empty `segments`. */
export type Format1Plan = Omit<MotionPlan, "kind"> & Partial<Pick<OffsetPlan, "offsets">>;

/** Converts a stored event's JSON to the current schema, keeping `v`. Pure; the caller validates the result. */
export function upcastEvent(json: unknown): unknown {
  const event = json as { v?: unknown; plan?: Format1Plan } | null | undefined;
  return event?.v === 1 && event.plan ? { ...event, plan: upcastPlan(event.plan) } : json;
}

export function upcastPlan(plan: Format1Plan): Plan {
  const { segments, offsets, ...rest } = plan;
  return offsets && segments?.length === 0 ? { kind: "offsets", ...rest, offsets } : { kind: "motion", ...plan };
}

/** The inverse of `upcastPlan`. Proposal digests and layout 1 checkpoints hash this form. */
export function downcastPlan({
  kind: _,
  rules_version: __,
  ...plan
}: Plan & { rules_version?: 1 | undefined }): Format1Plan {
  return { segments: [], ...plan };
}

/**
 * Marks a plan that ran under rules 1, so that executing it again gives the same steps: only driven joints must come to
 * rest, and a violation starts no hold, since the log has every hold that there was.
 */
export function applyRecordedRules<Executed extends Plan>(plan: Executed, rulesVersion: number): Executed {
  return plan.kind === "motion" && rulesVersion <= 1 ? { ...plan, rules_version: 1 } : plan;
}
