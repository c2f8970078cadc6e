import { expect, test } from "vitest";
import {
  appendOffsetChange,
  checkOffset,
  checkOffsetReadback,
  getOffset,
  type OffsetChange,
} from "../../../src/envelope/offsets.js";
import type { Readings } from "../../../src/events/description.js";
import { buildEnvelope, expectOk, expectRefusal } from "../../support/bridge-harness.js";
import { buildLatheOptions, createLathe } from "../../support/lathe.js";

const DRIFT = { min_gap_s: 0, change_max: 8, change_period_s: 10 };
const buildReadings = (offsets?: (number | null)[]) => ({ offsets }) as Readings;
const buildChange = (step: number, size: number, target = "cutter"): OffsetChange => ({ target, step, size });

/** The lathe at step 1000, with its cutter at `from`. A second is 20 steps. */
function buildContext(from: number | null, changes: OffsetChange[] = [], limits = {}) {
  const { opened, envelope } = buildLatheOptions(limits);
  const { description } = opened;
  return {
    envelope: buildEnvelope(description, envelope),
    description,
    step: 1000,
    readings: buildReadings([9, from]),
    changes,
  };
}

function checkCutterOffset(value: number, ...state: Parameters<typeof buildContext>) {
  return checkOffset(buildContext(...state), { target: "cutter", value, unit: "um" });
}

test("an offset that passes gives its margins, to the nearer end of its range", () => {
  const common = { part: "cutter", unit: "um" };

  expect(expectOk(checkCutterOffset(4, 1))).toEqual([
    { code: "range", ...common, limit: -20, worst: 4, margin: 24 },
    { code: "step", ...common, limit: 5, worst: 3, margin: 2 },
  ]);
  expect(expectOk(checkCutterOffset(5, 6, [buildChange(900, 2)], DRIFT))).toMatchObject([
    { code: "range", limit: 30, margin: 25 },
    { code: "step" },
    { code: "drift", ...common, limit: 8, worst: 3, margin: 5 },
  ]);
});

test("an offset must be for a listed tool, in um and inside its range", () => {
  const getRefusal = (target: string, value: number, unit: string) =>
    expectRefusal(checkOffset(buildContext(29), { target, value, unit }));

  expect(getRefusal("saw", 29, "um").code).toBe("target_not_allowed");
  expect(getRefusal("cutter", 29, "mm")).toMatchObject({ code: "unit", unit: "um" });
  expect(getRefusal("cutter", 30.1, "um")).toMatchObject({ code: "range", limit: 30 });
});

test("no step can be checked from an offset that is unknown", () => {
  expect(expectRefusal(checkCutterOffset(1, null))).toEqual({
    code: "state_unknown",
    message: "The present offset of cutter is unknown, so no step can be checked.",
    part: "cutter",
  });
  expect(getOffset(createLathe().description, buildReadings(), "cutter")).toBeNull();
  expect(getOffset(createLathe({ tools: undefined }).description, buildReadings([1]), "cutter")).toBeNull();
});

test("a step of exactly the limit passes in either direction, whatever binary arithmetic makes of it", () => {
  expect([checkCutterOffset(8.3, 3.3).ok, checkCutterOffset(3.3, 8.3).ok]).toEqual([true, true]);
});

test.each([
  [1, -4.5, "-4 to 6"],
  [27, 21.5, "22 to 30"],
  [-18, -12.5, "-20 to -13"],
])("a step from %d to %d is too large, and the refusal offers %s", (from, value, allowed) => {
  expect(expectRefusal(checkCutterOffset(value, from))).toEqual({
    code: "step",
    message: `From ${from} to ${value} um is a step of 5.5 um, and cutter allows 5. Choose from ${allowed}.`,
    part: "cutter",
    value: 5.5,
    limit: 5,
    unit: "um",
  });
});

test("a tool must rest between its own changes", () => {
  expect(checkCutterOffset(1, 0, [buildChange(800, 1), buildChange(999, 1, "drill")]).ok).toBe(true);
  expect(
    expectRefusal(checkCutterOffset(1, 0, [buildChange(100, 1), buildChange(200, 1), buildChange(801, 1)])),
  ).toEqual({
    code: "min_gap",
    message: "cutter was last set 9.95 s ago, and needs 10 s between changes. Wait 0.05 s of simulated time.",
    part: "cutter",
    value: 9.95,
    limit: 10,
    unit: "s",
  });
});

test("small changes in either direction may not add up past the limit within its period", () => {
  const changes = [buildChange(800, 5), buildChange(801, 3), buildChange(990, 2), buildChange(995, 5, "drill")];

  expect(checkCutterOffset(-3, 0, changes, DRIFT).ok).toBe(true);
  expect(expectRefusal(checkCutterOffset(-3.5, 0, changes, DRIFT))).toEqual({
    code: "drift",
    message: "Changes to cutter would add up to 8.5 um within 10 s, and 8 is allowed. Wait, or make a smaller change.",
    part: "cutter",
    value: 8.5,
    limit: 8,
    unit: "um",
  });
});

test("a tool's changes are remembered only as long as a limit looks back to them", () => {
  const changes = [buildChange(1, 1, "drill"), buildChange(800, 5), buildChange(801, 3), buildChange(900, 1, "drill")];
  const [oldDrill, , recent, newDrill] = changes;
  const next = buildChange(1000, 2);

  expect(appendOffsetChange(buildContext(0, changes, DRIFT), next)).toEqual([oldDrill, newDrill, recent, next]);
  expect(appendOffsetChange(buildContext(0, changes), next)).toEqual([oldDrill, newDrill, next]);
  expect(appendOffsetChange(buildContext(0), buildChange(1, 1, "saw"))).toEqual([buildChange(1, 1, "saw")]);
});

test("past 256 changes the oldest is merged into the next, so that nothing is forgiven", () => {
  const changes = Array.from({ length: 256 }, (_, index) => buildChange(500 + index, 1 + index));
  const appendAfter = (count: number) =>
    appendOffsetChange(
      buildContext(0, changes.slice(0, count), { ...DRIFT, change_period_s: 100 }),
      buildChange(1000, 1),
    );

  expect(appendAfter(255).slice(0, -1)).toEqual(changes.slice(0, 255));
  expect(appendAfter(256).slice(0, -1)).toEqual([buildChange(501, 3), ...changes.slice(2)]);
});

test("offsets must read back within the device's tolerance", () => {
  const expected = [0, 1].map((tool) => ({ tool, value: 2 }));
  const checkReadback = (offsets?: (number | null)[]) =>
    checkOffsetReadback(createLathe().description, expected, buildReadings(offsets));

  expect(checkReadback([1.875, 2.125])).toBeUndefined();
  expect(checkReadback([2, 1.8])).toEqual({
    code: "outcome_miss",
    message: "the offset of cutter reads back as 1.8 um, not 2",
    part: "cutter",
    value: 1.8,
    unit: "um",
    limit: 0.125,
  });
  expect(checkReadback([2.2, 2])?.part).toBe("drill");
  expect(checkReadback()).toEqual({
    code: "state_unknown",
    message: "the offset of drill cannot be read back",
    part: "drill",
  });
});
