import type { Event, EventByType } from "../../events/events.js";
import { getToolLimits } from "../../events/target-limits.js";
import { getLastStep } from "./bounds.js";
import type { Reporter } from "./promises.js";
import type { ReferenceModel } from "./reference-model.js";

const TOLERANCE = 1e-5;

/** Checks the ticks of a free-running source, and offset limits at the time of application. */
export function checkTools(state: ReferenceModel, event: Event, report: Reporter): void {
  if (event.type === "ticked") checkTicks(state, event, report);
  if (event.type !== "move_started") return;

  const proposal = state.proposals.get(event.proposal_id)?.proposed.proposal;
  for (const { target, value } of proposal?.command === "set_tool_offset" ? proposal.targets : []) {
    const violation = findOffsetViolation(state, target, value);
    if (violation) report(5, `${event.proposal_id} set ${target} to ${value} um, although ${violation}`);
  }
}

function checkTicks(state: ReferenceModel, { snapshot, changed_tools = [] }: EventByType<"ticked">, report: Reporter) {
  const { rest, description, setup } = state;
  const hasAdvanced = snapshot.step > rest.step && !setup.envelope.observe_only;

  if (!description.free_running || state.motion) report(2, "the machine advanced without an approval");
  if (snapshot.step < rest.step) report(13, `the ticks went back from step ${rest.step} to ${snapshot.step}`);
  if (hasAdvanced && state.isStopped) report(9, "the machine advanced during a stop");
  if (hasAdvanced && snapshot.step > getLastStep(setup.envelope, description))
    report(5, "the machine advanced past its episode");

  for (const [index, tool] of (description.tools ?? []).entries()) {
    const differs = snapshot.readings.offsets?.[index] !== rest.readings.offsets?.[index];
    const isChanged = changed_tools.includes(tool);
    if (isChanged ? !state.pendingToolChanges.has(tool) : differs)
      report(2, `${tool} changed without an operator action`);
  }
}

function findOffsetViolation({ setup, description, rest, offsets }: ReferenceModel, tool: string, value: number) {
  const limits = getToolLimits(setup.envelope, tool);
  const from = rest.readings.offsets?.[description.tools?.indexOf(tool) ?? -1];
  if (!limits || typeof from !== "number") return "its limits or current offset are unknown";

  const { step_max, min_gap_s, change_max = Infinity, change_period_s = 0 } = limits;
  const size = Math.abs(value - from);
  const getRecentChanges = (seconds: number) =>
    offsets.filter((each) => each.tool === tool && (rest.step - each.step) * description.step_s < seconds - TOLERANCE);

  if (size > step_max + TOLERANCE) return `the change is ${size} um`;
  if (getRecentChanges(min_gap_s).length > 0) return `it was set less than ${min_gap_s} s earlier`;

  const total = getRecentChanges(change_period_s).reduce((sum, each) => sum + each.size, size);
  return total > change_max + TOLERANCE ? `the total is ${total} um within ${change_period_s} s` : undefined;
}
