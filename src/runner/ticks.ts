import type { Simulator } from "../device/device.js";
import type { Description } from "../events/description.js";
import { computeStepTiming } from "../planning/timing.js";
import { type AdvanceRequest, type AdvanceResult, countSampleValues, type Sample } from "../protocol/ticks.js";
import { BURST_STEPS } from "./motion-loop.js";
import { describeFault, requireTools, restoreSnapshot, takeReadings, takeSnapshot } from "./snapshots.js";

/** Keeps a report below the broker's message size. The oldest samples are dropped. */
const MAX_REPORT_VALUES = 20_000;

/** Steps a free-running simulator in slice-length ticks. Ends early after a tick if `hasTime` returns false. */
export function* runTicks(
  simulator: Simulator,
  description: Description,
  request: AdvanceRequest,
  hasTime = () => true,
): Generator<void, AdvanceResult> {
  const { snapshot, change_tools, until_step } = request;
  const { sliceSteps } = computeStepTiming(description.step_s);
  // A live feed has only current values, so intermediate ticks have no samples.
  const isSampled = request.sampled && description.feed !== "live";
  const maxSamples = Math.floor(MAX_REPORT_VALUES / countSampleValues(snapshot));
  const samples: Sample[] = [];
  let { step } = snapshot;

  try {
    restoreSnapshot(simulator, snapshot);
    for (const tool of change_tools) requireTools(simulator).change(description.tools?.indexOf(tool) as number);

    while (step < until_step) {
      simulator.step();
      const endsTick = ++step % sliceSteps === 0;
      if (step === until_step || (endsTick && !hasTime())) break;

      if (endsTick && isSampled && samples.push({ step, readings: takeReadings(simulator) }) > maxSamples)
        samples.shift();
      if (endsTick || step % BURST_STEPS === 0) yield;
    }
    return { snapshot: takeSnapshot(simulator, step), samples };
  } catch (error) {
    return { fault: describeFault(error) };
  }
}
