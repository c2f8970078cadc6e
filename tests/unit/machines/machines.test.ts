import { expect, test } from "vitest";
import { type AnyStateMachine, assign, createMachine } from "xstate";
import { Event } from "../../../src/events/events.js";
import { IllegalEventError, Lifecycle, listTransitions } from "../../../src/machines/lifecycle.js";
import { proposalMachine } from "../../../src/machines/proposal-machine.js";
import { sourceMachine } from "../../../src/machines/source-machine.js";

type Table = Record<string, Record<string, string>>;

const PROPOSAL: Table = {
  proposed: { endorsed: "proposed", approved: "approved", refused: "refused" },
  approved: { dry_run_checked: "dryRunChecked", recommended: "recommended", refused: "refused", stopped: "stopped" },
  dryRunChecked: { move_started: "applying", refused: "refused" },
  applying: { slice_applied: "applying", verified: "verified", failed: "failed", stopped: "stopped" },
  verified: {},
  failed: {},
  stopped: {},
  refused: {},
  recommended: {},
};

const detachTo = (to: string) => ({ source_started: to, source_interrupted: to });
const remainAtRest = (to: string) => ({ episode_reset: to, tool_changed: to, ticked: to });

const SOURCE: Table = {
  "offline.clear": { ...detachTo("offline.clear"), runner_attached: "idle", stop_latched: "offline.stopped" },
  "offline.stopped": {
    ...detachTo("offline.stopped"),
    runner_attached: "stopped.held",
    stop_latched: "offline.stopped",
  },
  "offline.interrupted": {
    ...detachTo("offline.interrupted"),
    runner_attached: "stopped.holding",
    stop_latched: "offline.interrupted",
  },
  idle: { ...detachTo("offline.clear"), move_started: "moving", stop_latched: "stopped.held", ...remainAtRest("idle") },
  moving: {
    ...detachTo("offline.interrupted"),
    slice_applied: "moving",
    disturbance_began: "moving",
    came_to_rest: "idle",
    stop_latched: "stopped.holding",
  },
  "stopped.holding": {
    ...detachTo("offline.interrupted"),
    slice_applied: "stopped.holding",
    disturbance_began: "stopped.holding",
    hold_began: "stopped.holding",
    stop_latched: "stopped.holding",
    came_to_rest: "stopped.held",
  },
  "stopped.held": {
    ...detachTo("offline.stopped"),
    stop_latched: "stopped.held",
    ...remainAtRest("stopped.held"),
    stop_cleared: "idle",
  },
};

/** The state that each legal event type leads to from `state`, with one or two approvals missing. */
function collectTargets(machine: AnyStateMachine, state: string) {
  const targets: Record<string, string> = {};

  for (const { shape } of Event.options) {
    for (const missingApprovalCount of [1, 2]) {
      const lifecycle = new Lifecycle(machine, state, { missingApprovalCount });
      try {
        lifecycle.send(shape.type.value);
        targets[shape.type.value] = lifecycle.state;
      } catch (error) {
        expect(error).toBeInstanceOf(IllegalEventError);
        expect(lifecycle.state).toBe(state);
      }
    }
  }
  return targets;
}

for (const [name, machine, table] of [
  ["proposal", proposalMachine, PROPOSAL],
  ["source", sourceMachine, SOURCE],
] as const) {
  test(`the ${name} machine lists exactly its legal transitions`, () => {
    const listed = listTransitions(machine).map(({ from, event, to }) => `${from} ${event} ${to}`);
    const legal = Object.entries(table).flatMap(([from, targets]) =>
      Object.entries(targets).map(([event, to]) => `${from} ${event} ${to}`),
    );
    expect(listed.sort()).toEqual(legal.sort());
  });

  test(`a ${name} takes its legal transitions from every state, and no other`, () => {
    for (const [state, targets] of Object.entries(table))
      expect(collectTargets(machine, state), state).toEqual(targets);
  });
}

test("a proposal begins as proposed, and a source as offline with no stop", () => {
  expect(new Lifecycle(proposalMachine).state).toBe("proposed");
  expect(new Lifecycle(sourceMachine).state).toBe("offline.clear");
});

test("a proposal has ended in exactly the states that have no outgoing transition", () => {
  const ended = Object.keys(PROPOSAL).filter((state) => new Lifecycle(proposalMachine, state).ended);
  expect(ended).toEqual(["verified", "failed", "stopped", "refused", "recommended"]);
});

test("resuming at a parent state enters its initial child", () => {
  expect(new Lifecycle(sourceMachine, "stopped").state).toBe("stopped.held");
});

test("an illegal event is an error that names the event, the machine, its state and the legal events", () => {
  expect(() => new Lifecycle(proposalMachine).send("move_started")).toThrow(
    "move_started is illegal in proposal state proposed; expected endorsed, refused",
  );
  expect(() => new Lifecycle(sourceMachine, "stopped.holding").send("stop_cleared")).toThrow(
    "stop_cleared is illegal in source state stopped.holding; expected source_started,",
  );
});

test("a transition on a parent state applies at any depth, unless a child overrides it", () => {
  const machine = createMachine({
    initial: "outer",
    states: {
      outer: {
        initial: "middle",
        on: { stopped: "done", refused: "done" },
        states: { middle: { initial: "inner", states: { inner: { on: { refused: "sibling" } }, sibling: {} } } },
      },
      done: { type: "final" },
    },
  });

  expect(collectTargets(machine, "outer.middle.inner")).toEqual({ stopped: "done", refused: "outer.middle.sibling" });
  expect(listTransitions(machine)).toContainEqual({ from: "outer.middle.sibling", event: "refused", to: "done" });
});

test("a guard is evaluated for each repeat of a self-transition that changes the context", () => {
  const increment = assign(({ context }) => ({ count: context.count + 1 }));
  const ticked = { guard: ({ context }) => context.count < 3, actions: increment, target: "idle" };
  const lifecycle = new Lifecycle(
    createMachine({ context: { count: 0 }, initial: "idle", states: { idle: { on: { ticked } } } }),
  );
  for (let count = 0; count < 3; count++) lifecycle.send("ticked");

  expect(() => lifecycle.send("ticked")).toThrow(IllegalEventError);
});

test("an event that changed nothing is checked again after a state change", () => {
  const lifecycle = new Lifecycle(sourceMachine, "moving");
  for (const type of ["slice_applied", "slice_applied", "came_to_rest"] as const) lifecycle.send(type);

  expect(() => lifecycle.send("slice_applied")).toThrow(IllegalEventError);
});

test("only the last missing approval approves a proposal, and each earlier one endorses it", () => {
  const lifecycle = new Lifecycle(proposalMachine, "proposed", { missingApprovalCount: 2 });
  expect(() => lifecycle.send("approved")).toThrow(IllegalEventError);

  lifecycle.send("endorsed");
  expect(() => lifecycle.send("endorsed")).toThrow(IllegalEventError);

  lifecycle.send("approved");
  expect(lifecycle.state).toBe("approved");
});
