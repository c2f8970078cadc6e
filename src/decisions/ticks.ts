import { getLastEpisodeStep } from "../envelope/episode.js";
import type { SourceState } from "../projections/source-state.js";
import type { AdvanceRequest, AdvanceResult } from "../protocol/ticks.js";
import { formatExcerpt } from "../protocol/validation.js";
import type { ReportDecision } from "./decision.js";
import { validateReadings, validateSnapshot } from "./report-validation.js";

/** Whether the source accepts advance requests. After a fault it does not, until the stop is cleared. */
export function isRunnable(state: SourceState): boolean {
  const { machine, stops } = state.data;
  return (
    machine?.description.free_running === true &&
    state.name !== "offline" &&
    !stops.some(({ code }) => code === "fault")
  );
}

/** A stop pauses a source's clock, unless the source is `observe_only`. */
export function isClockRunning(state: SourceState): boolean {
  return isRunnable(state) && (!state.stop || state.setup.envelope.observe_only === true);
}

/** Limits `requestedStep` to the range from the current step to the episode's last step. */
export function getReachableStep(state: SourceState, requestedStep: number): number {
  const { envelope } = state.setup;
  const { description, snapshot } = state.machine;
  if (!isClockRunning(state)) return snapshot.step;

  const lastStep = envelope.episode ? getLastEpisodeStep(envelope, description.step_s) : Number.MAX_SAFE_INTEGER;
  return Math.max(snapshot.step, Math.min(requestedStep, lastStep));
}

/** Validates an advance's result against its request. */
export function decideTicks(
  state: SourceState,
  { snapshot: start, until_step, change_tools }: AdvanceRequest,
  { snapshot, samples }: Exclude<AdvanceResult, { fault: string }>,
): ReportDecision {
  const { description } = state.machine;

  const validationError =
    validateSnapshot(description, snapshot) ??
    samples.map(({ readings }) => validateReadings(description, readings)).find(Boolean);
  if (validationError) return { validationError };

  const steps = [start.step, ...samples.map(({ step }) => step), snapshot.step];
  const isOrdered =
    until_step === start.step
      ? snapshot.step === start.step
      : steps.every((step, index) => index === 0 || step > (steps[index - 1] as number));
  if (!isOrdered || snapshot.step > until_step) {
    return {
      validationError: `the tick steps are ${formatExcerpt(steps.slice(1))}; expected to increase from ${start.step} to at most ${until_step}`,
    };
  }

  const changedTool = description.tools?.find((tool, index) => {
    const [before, after] = [start, snapshot].map(({ readings }) => readings.offsets?.[index]);
    return before !== after && before !== null && after !== null && !change_tools.includes(tool);
  });
  if (changedTool) return { validationError: `the offset of ${changedTool} changed with no proposal` };

  return { events: [{ type: "ticked", snapshot, changed_tools: change_tools.length > 0 ? change_tools : undefined }] };
}
