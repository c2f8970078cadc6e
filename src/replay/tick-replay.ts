import { decideTicks, getReachableStep } from "../decisions/ticks.js";
import type { Simulator } from "../device/device.js";
import type { EventByType, UncommittedEvent } from "../events/events.js";
import { runToCompletion } from "../planning/work.js";
import type { SourceState } from "../projections/source-state.js";
import { runTicks } from "../runner/ticks.js";
import type { StepHook } from "./motion-replay.js";

/** Runs a free-running source to the step of `event`, which is the event's only input. */
export function replayTicks(
  state: SourceState,
  simulator: Simulator,
  event: EventByType<"ticked">,
  onStep: StepHook | undefined,
): { events: UncommittedEvent[] } | { validationError: string } {
  const { description, snapshot } = state.machine;
  const until_step = getReachableStep(state, event.snapshot.step);
  const request = { snapshot, change_tools: state.data.tools_due, until_step, sampled: false };

  const stepped = onStep ? interceptSteps(simulator, state, onStep) : simulator;
  const result = runToCompletion(runTicks(stepped, description, request));
  return "fault" in result ? { validationError: result.fault } : decideTicks(state, request, result);
}

/** `runTicks` has no hook, so `onStep` is called from a proxy. */
function interceptSteps(simulator: Simulator, state: SourceState, onStep: StepHook): Simulator {
  const startStep = state.machine.snapshot.step;
  let stepCount = 0;

  const step = () => {
    if (stepCount === 0) onStep(simulator, startStep, state);
    simulator.step();
    onStep(simulator, startStep + ++stepCount, state);
  };

  return new Proxy(simulator, {
    get(target, key) {
      const member = Reflect.get(target, key);
      if (key === "step") return step;
      return typeof member === "function" ? member.bind(target) : member;
    },
  });
}
