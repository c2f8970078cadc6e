import type { ExpectedOutcome } from "../events/proposal.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import type { OutcomeArguments } from "../events/requests.js";
import { roundToMillionth, type Unit } from "../events/values.js";
import { simTimeToStep } from "../planning/timing.js";
import type { SourceState } from "../projections/source-state.js";

/** Checks the unit and deadline of a requester's outcome. `subject` names its quantity in a refusal. */
export function resolveOutcome(
  state: SourceState,
  args: OutcomeArguments,
  unit: Unit,
  subject: string,
): Answer<ExpectedOutcome> {
  const { entity, quantity, lo, hi, by_sim_time_s } = args;
  if (args.unit !== unit) {
    return refuse("unit", `${subject} is measured in ${unit}, not "${args.unit}".`, { part: entity, unit });
  }
  return checkDeadline(state, by_sim_time_s) ?? succeed({ entity, quantity, within: [lo, hi], unit, by_sim_time_s });
}

/** Requires the simulated time `value` to be after the current step and inside the episode. */
export function checkDeadline(state: SourceState, value: number): Refused | undefined {
  const { description, snapshot } = state.machine;

  if (simTimeToStep(value, description.step_s) <= snapshot.step) {
    const now = roundToMillionth(snapshot.step * description.step_s);
    const message = `by_sim_time_s is absolute, and ${value} s is not a step after the present ${now} s.`;
    return refuse("outcome_time", message, { limit: now, value, unit: "s" });
  }

  const limit = state.setup.envelope.episode?.max_sim_time_s ?? 0;
  if (value <= limit) return undefined;
  const message = `by_sim_time_s is ${value} s, but the episode ends at ${limit} s. Give an earlier time.`;
  return refuse("episode", message, { limit, value, unit: "s" });
}
