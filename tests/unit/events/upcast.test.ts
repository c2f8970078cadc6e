import { expect, test } from "vitest";
import { Plan } from "../../../src/events/motion.js";
import { downcastPlan, type Format1Plan, upcastEvent, upcastPlan } from "../../../src/events/upcast.js";

const SEGMENT = { steps: 1, path: [[0], [1]], goal: { joints: [], releases: false } };
const COMMON = { start_step: 3, watch: { step: 9, joint: 0, quantity: "pos" } } as const;
const MOTION: Format1Plan = { ...COMMON, segments: [SEGMENT], recovery: true };
const OFFSETS: Format1Plan = { ...COMMON, segments: [], offsets: [{ tool: 0, value: 2 }] };

test.each([
  ["motion", MOTION],
  ["offsets", OFFSETS],
])("a format 1 plan upcasts to a valid %s plan, and downcasts to the original", (kind, plan) => {
  const upcast = Plan.parse(upcastPlan(plan));

  expect(upcast.kind).toBe(kind);
  expect(downcastPlan(upcast)).toStrictEqual(plan);
});

test.each([
  ["both segments and offsets", { ...OFFSETS, segments: [SEGMENT] }],
  ["neither", { ...COMMON, segments: [] }],
  ["no segments key", { ...COMMON, offsets: [] }],
  ["an unknown key", { ...OFFSETS, extra: 1 }],
])("a format 1 plan with %s is still invalid after upcasting", (_, plan) => {
  expect(Plan.safeParse(upcastPlan(plan as Format1Plan)).success).toBe(false);
});

test("upcastEvent changes only the plan of a format 1 event, and does not mutate its input", () => {
  const stored = Object.freeze({ v: 1, type: "proposed", plan: Object.freeze(OFFSETS) });

  expect(upcastEvent(stored)).toEqual({ ...stored, plan: upcastPlan(OFFSETS) });
  for (const json of [null, 7, { v: 1, type: "verified" }, { ...stored, v: 2 }]) expect(upcastEvent(json)).toBe(json);
});
