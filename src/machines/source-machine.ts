import { setup } from "xstate";
import type { EventType } from "../events/events.js";

/** Accepts an event in the current state. `can()` ignores a transition that has neither a target nor an action. */
const REMAIN = { actions: () => {} };
const AT_REST = { episode_reset: REMAIN, tool_changed: REMAIN, ticked: REMAIN };
const IN_MOTION = { slice_applied: REMAIN, disturbance_began: REMAIN };
const detachTo = (child: string) => ({
  source_started: `#source.offline.${child}`,
  source_interrupted: `#source.offline.${child}`,
});

/** The only definition of a source's legal transitions. A stop stays latched when the runner detaches. */
export const sourceMachine = setup({ types: { events: {} as { type: EventType } } }).createMachine({
  id: "source",
  initial: "offline",
  states: {
    offline: {
      initial: "clear",
      on: { source_started: REMAIN, source_interrupted: REMAIN, stop_latched: REMAIN },
      states: {
        clear: { on: { runner_attached: "#source.idle", stop_latched: "stopped" } },
        stopped: { on: { runner_attached: "#source.stopped.held" } },
        /** Stopped, with a motion that has yet to be brought to rest. */
        interrupted: { on: { runner_attached: "#source.stopped.holding" } },
      },
    },
    idle: { on: { ...detachTo("clear"), ...AT_REST, move_started: "moving", stop_latched: "stopped.held" } },
    moving: { on: { ...detachTo("interrupted"), ...IN_MOTION, came_to_rest: "idle", stop_latched: "stopped.holding" } },
    stopped: {
      initial: "held",
      on: { stop_latched: REMAIN },
      states: {
        holding: { on: { ...detachTo("interrupted"), ...IN_MOTION, hold_began: REMAIN, came_to_rest: "held" } },
        held: { on: { ...detachTo("stopped"), ...AT_REST, stop_cleared: "#source.idle" } },
      },
    },
  },
});
