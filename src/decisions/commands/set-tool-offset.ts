import { checkOutcomeWindow } from "../../envelope/arrival.js";
import { checkEpisodeLimit, getLastEpisodeStep } from "../../envelope/episode.js";
import { checkOffset, checkOffsetReadback, getOffset } from "../../envelope/offsets.js";
import { checkCommandAllowed } from "../../envelope/targets.js";
import type { TargetArguments } from "../../events/commands.js";
import type { OffsetPlan } from "../../events/motion.js";
import type { ExpectedOutcome, Margin, Preview, Target } from "../../events/proposal.js";
import { type Answer, type Refused, refuse, succeed } from "../../events/refusal.js";
import type { OutcomeArguments } from "../../events/requests.js";
import { roundToMillionth } from "../../events/values.js";
import { simTimeToStep } from "../../planning/timing.js";
import type { SourceState } from "../../projections/source-state.js";
import type { CompletedPrediction } from "../../protocol/motion-reports.js";
import { type Draft, refuseViolation } from "../decision.js";
import { resolveOutcome } from "../expected-outcome.js";

export function draftOffsets(
  state: SourceState,
  requested: TargetArguments[],
  expected?: OutcomeArguments,
): Answer<Draft> {
  const { description, snapshot } = state.machine;
  const checked = checkCommandAllowed(state.setup.envelope, "set_tool_offset") ?? checkOffsets(state, requested);
  if (!checked.ok) return checked;

  const targets = requested as Draft["targets"];
  const outcome = expected ? checkToolOutcome(state, expected) : succeed(buildReadbackOutcome(state, targets[0]));
  if (!outcome.ok) return outcome;

  const getToolIndex = (id: string) => description.tools?.indexOf(id) as number;
  const plan: OffsetPlan = {
    kind: "offsets",
    start_step: snapshot.step,
    watch: { step: snapshot.step, joint: getToolIndex(outcome.data.entity), quantity: "pos" },
    offsets: targets.map(({ target, value }) => ({ tool: getToolIndex(target), value })),
  };
  return succeed({ command: "set_tool_offset", targets, expected_outcome: outcome.data, plan });
}

/** Ticks pass while a proposal is pending, so this checks every limit again on the current state. */
export function evaluateOffsetPrediction(
  state: SourceState,
  { offsets }: OffsetPlan,
  outcome: ExpectedOutcome,
  end: CompletedPrediction,
): Answer<Preview> {
  const { description, snapshot } = state.machine;
  const targets = offsets.map(
    ({ tool, value }): Target => ({ target: description.tools?.[tool] as string, value, unit: "um" }),
  );

  const margins = checkOffsets(state, targets);
  if (!margins.ok) return margins;

  const overdue = checkOverdue(state, outcome);
  if (overdue) return overdue;

  const miss =
    checkOffsetReadback(description, offsets, end.readings) ?? checkOutcomeWindow(outcome, end.watched ?? Number.NaN);
  if (miss) return refuseViolation(miss, "In the dry run", "Nothing was changed.");

  const joints = targets.map(({ target: id, unit }) => {
    const [from, to] = [snapshot, end].map(({ readings }) => getOffset(description, readings, id)) as [number, number];
    return { id, unit, from, to };
  });
  const hashes = { start_hash: snapshot.hash, end_hash: end.end_hash };
  return succeed({ ...hashes, steps: 0, duration_s: 0, joints, points: [], margins: margins.data });
}

function checkOffsets({ offsetContext }: SourceState, targets: readonly TargetArguments[]): Answer<Margin[]> {
  const margins: Margin[] = [];
  for (const target of targets) {
    const checked = checkOffset(offsetContext, target);
    if (!checked.ok) return checked;
    margins.push(...checked.data);
  }

  const { envelope, description, step } = offsetContext;
  const violation = checkEpisodeLimit(envelope, description.step_s, step + 1);
  if (violation) return refuseViolation(violation, "At the next tick");
  return succeed(margins.sort((a, b) => a.margin - b.margin));
}

function checkToolOutcome(state: SourceState, expected: OutcomeArguments): Answer<ExpectedOutcome> {
  const { entity, quantity } = expected;
  const { tools = [] } = state.machine.description;

  if (!tools.includes(entity) || quantity !== "pos") {
    const message = `The outcome of an offset is the pos of a tool (${tools.join(", ")}), not the ${quantity} of ${entity}.`;
    return refuse("outcome_entity", message, { part: entity });
  }
  return resolveOutcome(state, expected, "um", `The offset of ${entity}`);
}

/** The default outcome: the offset reads back within tolerance, at any time in the episode. */
function buildReadbackOutcome(state: SourceState, { target, value, unit }: Target): ExpectedOutcome {
  const { step_s, tolerance } = state.machine.description;
  const by_sim_time_s = roundToMillionth(getLastEpisodeStep(state.setup.envelope, step_s) * step_s);
  return { entity: target, quantity: "pos", within: [value - tolerance, value + tolerance], unit, by_sim_time_s };
}

function checkOverdue(state: SourceState, { by_sim_time_s: limit }: ExpectedOutcome): Refused | undefined {
  const { description, snapshot } = state.machine;
  if (snapshot.step <= simTimeToStep(limit, description.step_s)) return undefined;

  const value = roundToMillionth(snapshot.step * description.step_s);
  const message = `The machine has run on to ${value} s, past the outcome's ${limit} s. Allow time for the approval.`;
  return refuse("outcome_time", message, { limit, value, unit: "s" });
}
