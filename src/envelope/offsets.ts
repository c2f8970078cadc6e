import type { TargetArguments } from "../events/commands.js";
import type { Description, Readings } from "../events/description.js";
import type { Envelope, ToolLimits } from "../events/envelope.js";
import type { Offsets } from "../events/motion.js";
import type { Margin } from "../events/proposal.js";
import { type Answer, type Refusal, type RefusalCode, refuse, succeed } from "../events/refusal.js";
import { getToolLimits } from "../events/target-limits.js";
import { roundToMillionth } from "../events/values.js";
import { secondsToSteps } from "../planning/timing.js";
import { isWithin } from "./interval.js";
import { checkTargetValue, refuseTarget } from "./targets.js";

const MAX_STORED_CHANGES = 256;

/** An applied offset change. `size` is its absolute value in um. */
export interface OffsetChange {
  target: string;
  step: number;
  size: number;
}

/** The state that the limits on an offset depend on. */
export interface OffsetContext {
  envelope: Envelope;
  description: Description;
  step: number;
  readings: Readings;
  /** Oldest first. */
  changes: readonly OffsetChange[];
}

export function getOffset({ tools = [] }: Description, readings: Readings, target: string): number | null {
  return readings.offsets?.[tools.indexOf(target)] ?? null;
}

/** Checks one new offset against every limit on it, and returns its margins. */
export function checkOffset(context: OffsetContext, requested: TargetArguments): Answer<Margin[]> {
  const { target: part, value } = requested;
  const limits = getToolLimits(context.envelope, part);
  if (!limits) return refuseTarget(context.envelope, part);

  const { offset_min, offset_max, step_max, change_max, change_period_s = 0 } = limits;
  const valueRefusal = checkTargetValue(requested, "um", offset_min, offset_max);
  if (valueRefusal) return valueRefusal;

  const from = getOffset(context.description, context.readings, part);
  if (from === null) {
    return refuse("state_unknown", `The present offset of ${part} is unknown, so no step can be checked.`, { part });
  }

  // Rounded, so that 3.3 to 8.3 is a step of exactly 5.
  const size = roundToMillionth(Math.abs(value - from));
  if (size > step_max) {
    const allowed = `${roundToMillionth(Math.max(offset_min, from - step_max))} to ${roundToMillionth(Math.min(offset_max, from + step_max))}`;
    const message = `From ${from} to ${value} um is a step of ${size} um, and ${part} allows ${step_max}. Choose from ${allowed}.`;
    return refuse("step", message, { part, value: size, limit: step_max, unit: "um" });
  }

  const toolChanges = context.changes.filter(({ target }) => target === part);
  const gapRefusal = checkMinGap(context, limits, toolChanges.at(-1));
  if (gapRefusal) return { ok: false, error: gapRefusal };

  const recentChanges = toolChanges.filter(
    ({ step }) => context.step - step < secondsToSteps(change_period_s, context.description.step_s),
  );
  const total = roundToMillionth(recentChanges.reduce((sum, each) => sum + each.size, size));
  if (change_max !== undefined && total > change_max) {
    const message = `Changes to ${part} would add up to ${total} um within ${change_period_s} s, and ${change_max} is allowed. Wait, or make a smaller change.`;
    return refuse("drift", message, { part, value: total, limit: change_max, unit: "um" });
  }

  const buildMargin = (code: RefusalCode, limit: number, worst: number): Margin => {
    return { code, part, unit: "um", limit, worst, margin: roundToMillionth(Math.abs(limit - worst)) };
  };
  return succeed([
    buildMargin("range", value - offset_min < offset_max - value ? offset_min : offset_max, value),
    buildMargin("step", step_max, size),
    ...(change_max === undefined ? [] : [buildMargin("drift", change_max, total)]),
  ]);
}

function checkMinGap(
  { step, description }: OffsetContext,
  { min_gap_s }: ToolLimits,
  last?: OffsetChange,
): Refusal | undefined {
  if (!last || step - last.step >= secondsToSteps(min_gap_s, description.step_s)) return undefined;

  const value = roundToMillionth((step - last.step) * description.step_s);
  const message = `${last.target} was last set ${value} s ago, and needs ${min_gap_s} s between changes. Wait ${roundToMillionth(min_gap_s - value)} s of simulated time.`;
  return { code: "min_gap", message, part: last.target, value, limit: min_gap_s, unit: "s" };
}

/** Appends `change`, and drops the same tool's changes that are older than `change_period_s`. */
export function appendOffsetChange(
  { envelope, description, changes }: OffsetContext,
  change: OffsetChange,
): OffsetChange[] {
  const periodSteps = secondsToSteps(getToolLimits(envelope, change.target)?.change_period_s ?? 0, description.step_s);
  const otherChanges = changes.filter(({ target }) => target !== change.target);
  const toolChanges = changes.filter(
    ({ target, step }) => target === change.target && change.step - step < periodSteps,
  );

  // At the bound, the oldest change is merged into the next one, which can only make the drift limit stricter.
  if (toolChanges.length >= MAX_STORED_CHANGES) {
    const [oldest, next] = toolChanges as [OffsetChange, OffsetChange];
    toolChanges.splice(0, 2, { ...next, size: oldest.size + next.size });
  }
  return [...otherChanges, ...toolChanges, change];
}

/** Returns the first of `offsets` that does not read back within the tolerance, as a refusal. */
export function checkOffsetReadback(
  { tools = [], tolerance }: Description,
  offsets: Offsets,
  readings: Readings,
): Refusal | undefined {
  for (const { tool, value: requested } of offsets) {
    const [part, value] = [tools[tool], readings.offsets?.[tool] ?? null];
    if (value === null) return { code: "state_unknown", message: `the offset of ${part} cannot be read back`, part };
    if (isWithin(value, requested - tolerance, requested + tolerance)) continue;

    const message = `the offset of ${part} reads back as ${value} um, not ${requested}`;
    return { code: "outcome_miss", message, part, value, unit: "um", limit: tolerance };
  }
  return undefined;
}
