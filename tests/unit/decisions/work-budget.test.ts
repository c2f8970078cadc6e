import { expect, test } from "vitest";
import { planMotion } from "../../../src/decisions/steps.js";
import { MAX_PLAN_BYTES } from "../../../src/decisions/work-budget.js";
import { runToCompletion } from "../../../src/planning/work.js";
import { parseArguments } from "../../../src/protocol/validation.js";
import { replayLog } from "../../../src/replay/replay.js";
import { AGENT, BridgeHarness, expectOk, expectRefusal } from "../../support/bridge-harness.js";
import {
  buildGantryOptions,
  buildGripArgs,
  buildPoseArgs,
  buildSlideArgs,
  createGantry,
  SLIDE_LIMITS,
} from "../../support/gantry.js";

const TARGETS = buildGantryOptions().envelope.targets;
const BOX = { workspace: { x: [-1, 1], y: [-1, 0.3], z: [-1, 1] } };

test.each([
  [2, 3, true],
  [0.6, 2, true],
  [0.4, 0, false],
])("at vel_max %d, a slow refused move has %d trials in its 600 s, and replays", async (vel_max, count, isFound) => {
  const targets = { ...TARGETS, y: { ...SLIDE_LIMITS, vel_max } };
  const options = buildGantryOptions({ ...BOX, targets });
  const harness = await BridgeHarness.start(options);
  const refusal = expectRefusal(await harness.callGate("propose", AGENT, buildSlideArgs("y", 0.9, { speed: 0.01 })));

  const durationsS = harness.transport.getSent("dry_run").map(({ plan }) => plan.segments[0].steps / 100);
  expect(durationsS).toHaveLength(1 + count);
  expect(durationsS.reduce((sum, seconds) => sum + seconds)).toBeLessThanOrEqual(600);
  expect([refusal.code, refusal.suggestion !== undefined]).toEqual(["workspace", isFound]);

  const { outcome } = await replayLog(harness.log, { open: async () => createGantry() });
  expect(outcome).toBe("match");
});

test("planning is refused exactly when it needs more iterations than are left", async () => {
  const { state } = await BridgeHarness.start(buildGantryOptions());
  const args = expectOk(parseArguments("propose", buildPoseArgs([0, 0.9, 0], { path: "line" })));
  const { answer, iterations } = runToCompletion(planMotion(state, args));

  expect(iterations).toBeGreaterThan(60);
  expect(runToCompletion(planMotion(state, args, iterations)).answer).toEqual(answer);
  expect(expectRefusal(runToCompletion(planMotion(state, args, iterations - 1)).answer).code).toBe("work_budget");
});

test("a plan that is too large to record is refused at the step that passes the limit", async () => {
  const limits = { ...SLIDE_LIMITS, pos_min: -2, pos_max: 2 };
  const harness = await BridgeHarness.start(
    buildGantryOptions({ targets: { ...TARGETS, x: limits, y: limits, z: limits } }),
  );
  const buildLine = (sign: number) => buildPoseArgs([1.9 * sign, 1.8 * sign, 1.7 * sign], { path: "line" });
  const steps = Array.from({ length: 31 }, (_, index) => buildLine(index % 2 ? -1 : 1));

  const refusal = expectRefusal(
    await harness.callGate("propose", AGENT, { steps: [buildGripArgs(0.1 / 3), ...steps] }),
  );
  expect(refusal).toMatchObject({ code: "too_large", limit: MAX_PLAN_BYTES, in_step: expect.any(Number) });
  expect(refusal.value).toBeLessThan(1.05 * MAX_PLAN_BYTES);
});
