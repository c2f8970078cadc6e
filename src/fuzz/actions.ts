import * as fc from "fast-check";
import { CHANNEL_FAULTS, LOG_FAULTS, REPORT_FAULTS, RUNNER_FAULTS, SIMULATOR_FAULTS } from "./faults.js";
import { STYLES } from "./moves.js";
import { MOVE_DEFECTS, MOVE_OPTIONS } from "./proposals.js";

export type Generated<Source> = Source extends fc.Arbitrary<infer Value> ? Value : never;

const withWeight = <Value>(weight: number, arbitrary: fc.Arbitrary<Value>) => ({ weight, arbitrary });
/** Mostly 0, which selects the most ordinary choice. */
const pickIndex = (max: number, odds = 2) => fc.oneof(withWeight(odds, fc.constant(0)), fc.nat(max));
const index = fc.nat(63);
const rare = fc.constantFrom(false, false, false, false, true);
/** On both sides of the 250 ms, 1 s and 2 s timeouts. */
const duration = fc.constantFrom(1, 20, 60, 240, 300, 700, 1100, 2600);

export const MODEL_CHOICE_COUNT = 8;

export const setupChoice = fc.record({
  model: pickIndex(MODEL_CHOICE_COUNT - 1),
  envelope: pickIndex(63, 1),
  policy: pickIndex(6, 1),
});

const aim = fc.record({ style: fc.constantFrom(...STYLES), target: index, place: fc.nat(1000) });

/** Upper bounds on the time and the steps before the next action. */
const pause = fc.oneof(
  withWeight(9, fc.constant({ ms: 0, steps: 1000 })),
  withWeight(7, fc.record({ ms: fc.constant(0), steps: fc.nat(7) })),
  withWeight(3, fc.record({ ms: fc.nat(120), steps: fc.constant(1000) })),
  fc.record({ ms: duration, steps: fc.constant(1000) }),
);

/** The state to reach before the action. Random timing rarely hits short-lived states. */
const cue = fc.constantFrom(null, null, "waiting", "approving", "moving", "moving");

function defineAction<const Kind extends string, Fields>(
  weight: number,
  kind: Kind,
  fields: { [Key in keyof Fields]: fc.Arbitrary<Fields[Key]> },
) {
  const shape = { kind: fc.constant(kind), site: fc.nat(1), pause, ...fields };
  type Common = { kind: Kind; site: number; pause: { ms: number; steps: number } };
  return withWeight(weight, fc.record(shape) as fc.Arbitrary<Common & Fields>);
}

/** `door` is the process index: 1 selects an older process, if any. */
const caller = { who: pickIndex(63), door: pickIndex(1) };
const which = pickIndex(5);
const digit = fc.nat(9);
const clockShift = fc.constantFrom(3000, -3000, 6000, -6000, 299_000, 301_000, -600_000);
const waitingCue = fc.constantFrom(null, "waiting");
const faultPlan = { cue, skip: pickIndex(6, 1), times: fc.constantFrom(1, 1, 1, 2, 5), ms: duration };

const requests = fc.oneof(
  // An operator's next action, so that a run progresses despite faults.
  defineAction(32, "proceed", { who: index, aim }),
  defineAction(9, "propose", { ...caller, who: index, aim, twist: fc.constantFrom(...MOVE_OPTIONS) }),
  defineAction(6, "misbehave", { ...caller, aim, flaw: fc.constantFrom(...MOVE_DEFECTS), variety: index }),
  defineAction(2, "retry", { ...caller, which, altered: rare }),
  defineAction(7, "approve", { ...caller, cue: waitingCue, which, digest: pickIndex(2, 3), own: rare }),
  defineAction(2, "decline", { ...caller, which, text: pickIndex(15) }),
  defineAction(4, "stop", { ...caller, cue, all: rare, text: pickIndex(15) }),
  defineAction(4, "clear", { ...caller, which: pickIndex(3) }),
  defineAction(2, "reset", caller),
  defineAction(1, "recover", { ...caller, aim, chosen: rare }),
  defineAction(1, "change_tool", caller),
  defineAction(3, "disturb", { ...caller, cue, load: index, strength: digit, after: pickIndex(20), lasts: digit }),
  defineAction(6, "look", { ...caller, who: index, at: index, which: pickIndex(20) }),
);

const faults = fc.oneof(
  defineAction(8, "log", { fault: fc.constantFrom(...LOG_FAULTS), ...faultPlan }),
  defineAction(12, "wire", { fault: fc.constantFrom(...CHANNEL_FAULTS), ...faultPlan, toRunner: fc.boolean() }),
  defineAction(4, "simulator", { fault: fc.constantFrom(...SIMULATOR_FAULTS), skip: fc.nat(200), twin: rare }),
  defineAction(3, "runner", { cue, fault: fc.constantFrom(...RUNNER_FAULTS), ms: duration }),
  defineAction(4, "lie", { fault: fc.constantFrom(...REPORT_FAULTS), skip: pickIndex(6) }),
  defineAction(4, "crash", { cue, effects: fc.nat(8) }),
  defineAction(4, "restart", { cue, terms: setupChoice, changed: fc.boolean() }),
  defineAction(2, "rival", { cue, terms: setupChoice, changed: fc.boolean() }),
  defineAction(3, "jump", { cue: waitingCue, ms: clockShift }),
);

const flood = defineAction(1, "flood", { ...caller, aim, valid: rare });

/** Low, medium and high fault rates. */
export const ACTION_MIXES = [10, 80, 250].map((rate) =>
  fc.oneof(withWeight(1000, requests), withWeight(rate, faults), flood),
);

export type Action = Generated<(typeof ACTION_MIXES)[number]>;
export type ActionByKind<Kind extends Action["kind"]> = Extract<Action, { kind: Kind }>;
export type SetupChoice = Generated<typeof setupChoice>;
