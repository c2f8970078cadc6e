import { toCanonicalJson } from "../events/digest.js";
import type { Plan } from "../events/motion.js";
import { applyRecordedRules, downcastPlan, type Format1Plan, upcastPlan } from "../events/upcast.js";
import type { SavedProposals } from "./proposal-index.js";
import type { SourceData } from "./source-data.js";

/**
 * Identifies a checkpoint's exact bytes. Increment it for any change to what the fold stores, even a message.
 * Layout 1 differs from layout 2 only in having the plans of event format 1.
 */
export const CHECKPOINT_LAYOUT = 2;

export interface Checkpoint {
  data: SourceData;
  lifecycle?: string;
  proposals: SavedProposals;
}

/** Reads any layout up to `CHECKPOINT_LAYOUT`. */
export function decodeCheckpoint(text: string): Checkpoint {
  const checkpoint = mapPlans(JSON.parse(text), (plan: Plan | Format1Plan) =>
    "kind" in plan ? plan : upcastPlan(plan),
  );
  const { run, rules_version } = checkpoint.data;
  if (run) run.plan = applyRecordedRules(run.plan, rules_version);
  return checkpoint;
}

/**
 * Yields the canonical JSON in parts, one for each live proposal, since requesters choose their sizes. Layout 1 is still
 * encoded, to recompute the hashes in released logs and noted heads.
 */
export function* encodeCheckpoint(checkpoint: Checkpoint, layout: number): Generator<string, void> {
  const { proposals, ...rest } = layout === 1 ? mapPlans(checkpoint, downcastPlan) : checkpoint;
  // `proposals` and `live` are the last keys in canonical order.
  const suffix = "]}}";
  yield toCanonicalJson({ ...rest, proposals: { ...proposals, live: [] } }).slice(0, -suffix.length);
  for (const [index, proposal] of proposals.live.entries()) yield (index > 0 ? "," : "") + toCanonicalJson(proposal);
  yield suffix;
}

function mapPlans<Converted>({ data, lifecycle, proposals }: Checkpoint, convert: (plan: Plan) => Converted) {
  const run = data.run && { ...data.run, plan: convert(data.run.plan) };
  const live = proposals.live.map(({ filed, fate }) => ({ filed: { ...filed, plan: convert(filed.plan) }, fate }));
  return { data: { ...data, run }, lifecycle, proposals: { ...proposals, live } };
}
