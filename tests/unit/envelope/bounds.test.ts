import { expect, test } from "vitest";
import {
  buildLimitBounds,
  buildViolation,
  checkReadings,
  type LimitBound,
  readBoundValue,
  widenBoundsForRecovery,
} from "../../../src/envelope/bounds.js";
import { isWithin } from "../../../src/envelope/interval.js";
import { areExtremesWithinBounds, computeMargins, getExtremes } from "../../../src/envelope/margins.js";
import type { Description } from "../../../src/events/description.js";
import { OBSERVE_ONLY } from "../../../src/events/envelope.js";
import { buildEnvelope, type HarnessOptions } from "../../support/bridge-harness.js";
import { createGantry, SLIDE_LIMITS } from "../../support/gantry.js";

const UNBOUNDED = Number.POSITIVE_INFINITY;
const BALL = { keep: "out", sphere: { center: [0, 0, 0], radius: 1 } } as const;
const EVERY_LIMIT = {
  targets: { y: { ...SLIDE_LIMITS, pos_min: -0.5, acc_max: 7 } },
  workspace: { x: [-1, 2], y: [-3, 4], z: [-5, 6] },
  tool_speed_max: 0.25,
  zones: { post: BALL, door: BALL },
  clearance: { min: 0.02 },
  contacts: { allowed: [], force_max: 30 },
} as HarnessOptions["envelope"];

function buildBounds(keys: HarnessOptions["envelope"], more: Partial<Description> = {}) {
  const { description } = createGantry(more);
  return buildLimitBounds(buildEnvelope(description, keys), description);
}

function findBound(code: LimitBound["code"]) {
  return buildBounds(EVERY_LIMIT).find((bound) => bound.code === code) as LimitBound;
}

const buildReadings = (more: object = {}) => {
  return { pos: [9, 0], vel: [9, 0], force: [9, 0], points: [0, 0, 0, 0, 0, 0], sensors: [], ...more };
};

test("every limit of an envelope becomes a bound, in a fixed order", () => {
  const rows = buildBounds(EVERY_LIMIT).map((bound) => {
    const { code, part, quantity, unit, reading, index, lo, hi } = bound;
    return [code, part, quantity, unit, reading, index, lo, hi];
  });

  expect(rows).toEqual([
    ["range", "y", "position", "m", "pos", 1, -0.5, 1],
    ["vel", "y", "speed", "m/s", "vel", 1, -2, 2],
    ["force", "y", "force", "N", "force", 1, -50, 50],
    ["workspace", "carriage_x", "position", "m", "points", 0, -1, 2],
    ["workspace", "carriage_y", "position", "m", "points", 1, -3, 4],
    ["workspace", "carriage_z", "position", "m", "points", 2, -5, 6],
    ["workspace", "tool_x", "position", "m", "points", 3, -1, 2],
    ["workspace", "tool_y", "position", "m", "points", 4, -3, 4],
    ["workspace", "tool_z", "position", "m", "points", 5, -5, 6],
    ["acc", "y", "acceleration", "m/s^2", undefined, 1, -7, 7],
    ["tool_speed", "carriage", "speed", "m/s", undefined, 0, -UNBOUNDED, 0.25],
    ["tool_speed", "tool", "speed", "m/s", undefined, 1, -UNBOUNDED, 0.25],
    ["zone", "door", "distance", "m", undefined, 0, 0, UNBOUNDED],
    ["zone", "post", "distance", "m", undefined, 1, 0, UNBOUNDED],
    ["clearance", "clearance", "distance", "m", undefined, 0, 0.02, UNBOUNDED],
    ["contact", "contacts", "force", "N", undefined, 0, -UNBOUNDED, 0],
    ["contact_force", "contacts", "force", "N", undefined, 0, -UNBOUNDED, 30],
  ]);
});

test("contacts are denied by default wherever there is geometry and the machine can be moved", () => {
  const listCodes = (more: Partial<Description>) =>
    buildBounds({ targets: { y: SLIDE_LIMITS } }, more).map(({ code }) => code);

  expect(listCodes({})).toEqual(["range", "vel", "force", "contact"]);
  expect(listCodes({ scene: undefined })).toEqual(["range", "vel", "force"]);
  expect(buildLimitBounds(OBSERVE_ONLY, createGantry().description)).toEqual([]);
});

test.each([
  [["force"], 100, false],
  [["force"], 99.9, true],
  [[], 100, true],
  [undefined, 100, true],
] as const)(
  "with %j unmeasured and a servo capped at 100, force_max %d is watched: %s",
  (unmeasured, force_max, isMonitored) => {
    const bounds = buildBounds({ targets: { y: { ...SLIDE_LIMITS, force_max } } }, { unmeasured } as never);

    expect(bounds.some(({ code }) => code === "force")).toBe(isMonitored);
  },
);

test("bounds are inclusive, and whatever is not a number is outside them", () => {
  const values = [-1, 1, -1.001, 1.001, Number.NaN, null, undefined];

  expect(values.map((value) => isWithin(value, -1, 1))).toEqual([true, true, false, false, false, false, false]);
});

test("readings give the first bound that they break, with the bound that they pass", () => {
  const bounds = buildBounds(EVERY_LIMIT);

  expect(checkReadings(bounds, buildReadings())).toBeUndefined();
  expect(checkReadings(bounds, buildReadings({ vel: [0, -2.00000049], force: [0, 51] }))).toEqual({
    code: "vel",
    message: "the speed of y is -2 m/s, outside its limits, -2 to 2 m/s",
    part: "y",
    unit: "m/s",
    value: -2.00000049,
    limit: -2,
  });
  expect(checkReadings(bounds, buildReadings({ points: [0, 0, 0, 0, 4.5, 0] }))).toMatchObject({
    message: "the position of tool_y is 4.5 m, outside the workspace, -3 to 4 m",
    limit: 4,
  });
});

test("a reading that is missing or unknown breaks its gauge", () => {
  const bounds = buildBounds(EVERY_LIMIT);

  expect(checkReadings(bounds, buildReadings({ points: [] }))).toMatchObject({ part: "carriage_x", value: Number.NaN });
  expect(checkReadings(bounds, buildReadings({ force: [0, null] }))).toMatchObject({
    code: "force",
    value: Number.NaN,
  });
  expect(readBoundValue(findBound("zone"), buildReadings())).toBeNaN();
});

test.each([
  ["zone", -0.03, 0, "hand is 0.03 m on the wrong side of the edge of the zone door"],
  ["zone", Number.NaN, 0, "hand is NaN m on the wrong side of the edge of the zone door"],
  ["clearance", 0.01, 0.02, "hand is 0.01 m from wall, nearer than the clearance of 0.02 m"],
  ["contact", 4, 0, "hand touches wall, and that pair is not allowed to touch"],
  ["contact_force", 31, 30, "hand presses on wall with 31 N, above the limit of 30 N"],
  ["tool_speed", 0.3, 0.25, "the speed of carriage is 0.3 m/s, above the limit of 0.25 m/s"],
  ["acc", 8, 7, "the acceleration of y is 8 m/s^2, outside its limits, -7 to 7 m/s^2"],
] as const)("a violation of %s at %d has a message", (code, value, limit, message) => {
  const bodies = ["hand", "wall"];

  expect(buildViolation(findBound(code), value, bodies)).toMatchObject({ code, value, limit, message, bodies });
});

test("a recovery widens only the bounds that its start is outside of, and only a little further than that", () => {
  const bounds = buildBounds(EVERY_LIMIT);
  const start = buildReadings({ pos: [0, -0.75], vel: [0, 2], force: [0, -50], points: [2.5, 0, 0, 0, 0, 0] });
  const widened = [...bounds];
  widened[0] = { ...(bounds[0] as LimitBound), lo: -0.75075 };
  widened[3] = { ...(bounds[3] as LimitBound), hi: 2.5015 };

  expect(widenBoundsForRecovery(bounds, { kind: "motion", recovery: true }, start)).toEqual(widened);
  expect(widenBoundsForRecovery(bounds, { kind: "motion" }, start)).toEqual(bounds);
});

test("extremes stay inside only if both ends of every bound do", () => {
  const bounds = [findBound("range"), findBound("vel")];
  const inside = [-0.5, 1, -2, 2];
  expect(areExtremesWithinBounds(bounds, inside)).toBe(true);

  for (const index of inside.keys()) {
    expect(areExtremesWithinBounds(bounds, inside.with(index, (inside[index] as number) * 1.01))).toBe(false);
  }
  expect(areExtremesWithinBounds(bounds, inside.slice(0, 3))).toBe(false);
  expect(getExtremes(inside, 2)).toEqual([Number.NaN, Number.NaN]);
});

test("a margin is the distance to the nearer bound, negative beyond it, with the bodies that gave it", () => {
  const computeMargin = (code: LimitBound["code"], extremes: number[], bodies?: string[]) =>
    computeMargins([findBound(code)], extremes, bodies && [bodies])[0];

  expect(computeMargin("range", [-0.4000001, 0.5], [])).toStrictEqual({
    code: "range",
    part: "y",
    unit: "m",
    limit: -0.5,
    worst: -0.4,
    margin: 0.1,
  });
  expect(computeMargin("range", [0.5, 1.25])).toMatchObject({ limit: 1, worst: 1.25, margin: -0.25 });
  expect(computeMargin("range", [0.3, 0.4])).toMatchObject({ limit: 1, margin: 0.6 });
  expect(computeMargin("vel", [0, 0])).toMatchObject({ limit: 2, margin: 2 });
  expect(computeMargin("zone", [0.3, 100], ["hand"])).toMatchObject({ limit: 0, margin: 0.3, bodies: ["hand"] });
  expect(computeMargin("contact", [0, 4])).toMatchObject({ limit: 0, worst: 4, margin: -4 });
  expect(computeMargin("contact", [0, 0])).toBeUndefined();
});

test("margins are ranked by their fraction of each bound's span, which for a distance is a metre", () => {
  const codes = ["force", "range", "zone", "contact_force", "vel"] as const;
  // Fractions of 0.2, 0.3, 0.25, 0.15 and 0.1.
  const extremes = [0, 30, 0.4, 0.55, 0.25, 1, 0, 21, -1.6, 0];

  expect(computeMargins(codes.map(findBound), extremes).map(({ code }) => code)).toEqual([
    "vel",
    "contact_force",
    "force",
    "zone",
    "range",
  ]);
});
