import { expect, test } from "vitest";
import {
  checkCommandAllowed,
  checkTarget,
  getTargetRange,
  getTargetTolerance,
  refuseTarget,
} from "../../../src/envelope/targets.js";
import type { Joint } from "../../../src/events/description.js";
import { OBSERVE_ONLY } from "../../../src/events/envelope.js";
import { buildEnvelope, expectRefusal } from "../../support/bridge-harness.js";
import { createGantry, SLIDE_LIMITS } from "../../support/gantry.js";
import { TOOL_LIMITS } from "../../support/lathe.js";

const Y_LIMITS = { ...SLIDE_LIMITS, pos_min: -0.5, tolerance: 0.003 };

function createFixture() {
  const { description } = createGantry();
  const envelope = buildEnvelope(description, {
    allowed_commands: ["set_position_target", "set_gripper"],
    targets: { x: SLIDE_LIMITS, y: Y_LIMITS, cutter: TOOL_LIMITS, ghost: SLIDE_LIMITS },
  });
  const check = (target: string, value: number, unit = "m") =>
    checkTarget(envelope, description, { target, value, unit });
  return { description, envelope, check };
}

test("a command must be listed", () => {
  const { envelope } = createFixture();

  expect(checkCommandAllowed(envelope, "set_gripper")).toBeUndefined();
  expect(checkCommandAllowed(envelope, "fly")?.error).toEqual({
    code: "command_not_allowed",
    message: "The command fly is not allowed here. Allowed commands: set_position_target, set_gripper.",
    part: "fly",
  });
  expect(checkCommandAllowed(OBSERVE_ONLY, "set_gripper")?.error.message).toMatch(/Allowed commands: none\.$/);
});

test.each([-0.5, 1])("a target at the bound %d is allowed as it is", (value) => {
  expect(createFixture().check("y", value)).toEqual({
    ok: true,
    data: { target: { target: "y", value, unit: "m" }, jointIndex: 1, limits: Y_LIMITS },
  });
});

test.each([
  [-0.5000001, -0.5],
  [1.0000001, 1],
  [Number.NaN, 1],
])("a target of %d is refused, never clamped to %d", (value, limit) => {
  expect(expectRefusal(createFixture().check("y", value))).toEqual({
    code: "range",
    message: `${value} m is outside the range of y, which is -0.5 to 1 m. Choose a value inside it.`,
    part: "y",
    value,
    unit: "m",
    limit,
  });
});

test("a wrong unit is refused before the range, which is given in the right unit", () => {
  expect(expectRefusal(createFixture().check("y", 45, "mm"))).toEqual({
    code: "unit",
    message: 'y takes m, not "mm", and nothing is converted. Its range is -0.5 to 1 m.',
    part: "y",
    value: 45,
    unit: "m",
  });
});

test.each(["z", "elbow", "constructor"])("%s, which the envelope does not list, is no target", (part) => {
  expect(expectRefusal(createFixture().check(part, 0))).toEqual({
    code: "target_not_allowed",
    message: `${part} is not a target here. Targets: x, y, cutter, ghost.`,
    part,
  });
});

test("a listed target that the model lacks is refused", () => {
  expect(createFixture().check("ghost", 0).ok).toBe(false);
});

test("a target of the other kind is told which command it takes", () => {
  const { envelope, check } = createFixture();

  expect([expectRefusal(check("cutter", 0)), refuseTarget(envelope, "x").error]).toEqual([
    { code: "target_kind", message: "cutter is a tool, and takes set_tool_offset.", part: "cutter" },
    { code: "target_kind", message: "x is a joint, and takes set_position_target.", part: "x" },
  ]);
});

test("a joint may be sent only where both the envelope and its servo allow", () => {
  const ranges = [null, [-2, 2], [-0.999, 0.998]].map((range) => getTargetRange(SLIDE_LIMITS, { range } as Joint));

  expect(ranges).toEqual([
    [-1, 1],
    [-1, 1],
    [-0.999, 0.998],
  ]);
});

test("the tolerance is the envelope's, or else the device's, or a fifth of that for a finger's opening", () => {
  const { description, envelope } = createFixture();
  const hinged = { ...description, joints: description.joints.map((joint): Joint => ({ ...joint, kind: "hinge" })) };

  expect(["y", "x", "grip", "ghost"].map((id) => getTargetTolerance(envelope, description, id))).toEqual([
    0.003, 0.01, 0.002, 0.01,
  ]);
  expect(getTargetTolerance(envelope, hinged, "grip")).toBe(0.01);
});
