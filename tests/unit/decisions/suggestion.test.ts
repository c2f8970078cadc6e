import { expect, test } from "vitest";
import { AGENT, ANA, BridgeHarness, expectRefusal } from "../../support/bridge-harness.js";
import { buildGantryOptions, buildPoseArgs, buildSlideArgs } from "../../support/gantry.js";

const BOX = { workspace: { x: [-1, 1], y: [-1, 0.3], z: [-1, 1] } };
const buildTarget = (target: string, value: number) => ({ target, value, unit: "m" });

/** The refusal of a command on the gantry at y = -0.1, and the end of each shorter move that was tried. */
async function proposeAndExpectRefusal(input: object, keys: object = BOX, prepare = (_: BridgeHarness) => {}) {
  const harness = await BridgeHarness.start(buildGantryOptions(keys));
  await harness.runMove(buildSlideArgs("y", -0.1));
  prepare(harness);

  const refusal = expectRefusal(await harness.callGate("propose", AGENT, input));
  const trialEnds = harness.transport.getSent("dry_run").map(({ plan }) => plan.segments.at(-1)?.path.at(-1)?.[1]);
  const [recorded] = harness.getEvents("request_refused");
  expect(recorded).toMatchObject({ plan: { start_step: 50 }, margins: expect.any(Array) });
  expect(recorded.refusal).toEqual(refusal);
  return { harness, refusal, trialEnds: trialEnds.slice(2) };
}

/** Sets the twin's `kind` reading of z to `value` while the setpoint of y exceeds `thresholdY`. */
function createReadingFault(kind: "pos" | "vel" | "force", value: number, thresholdY: number) {
  return ({ twin }: BridgeHarness) => {
    const step = twin.step.bind(twin);
    twin.step = () =>
      step() ?? void twin.readings[kind].fill((twin.setpoints[1] as number) > thresholdY ? value : 0, 2, 3);
  };
}

const createForceFault = (y: number) => createReadingFault("force", 99, y);

test("a move that goes too far is answered with the furthest that was found to pass, which does", async () => {
  const { harness, refusal, trialEnds } = await proposeAndExpectRefusal(buildSlideArgs("y", 0.9, { speed: 0.5 }));
  const value = 0.295;

  expect(refusal.suggestion).toEqual(buildSlideArgs("y", value, { speed: 0.5 }));
  expect(trialEnds).toEqual([0.277, 0.289, value]);
  expect(refusal.message).toMatch(
    new RegExp(
      `Nothing moved. The furthest found to pass in that direction is y to ${value}: propose .suggestion. if that serves.$`,
    ),
  );
  expect(await harness.runMove(refusal.suggestion as object)).toMatchObject({ code: "verified" });
});

test("a suggestion for several joints shortens them all alike", async () => {
  const { refusal } = await proposeAndExpectRefusal({ targets: [buildTarget("z", 0.5), buildTarget("y", 0.9)] });
  const [z, y] = refusal.suggestion.targets.map(({ value }) => value);

  expect(refusal.suggestion).toEqual({
    command: "set_position_target",
    targets: [buildTarget("z", z), buildTarget("y", y)],
  });
  expect(z).toBeCloseTo((y + 0.1) / 2, 3);
  expect(refusal.message).toContain(`direction is z to ${z}, y to ${y}:`);
});

test.each([{}, { path: "line", orientation: [1, 0, 0, 0] }])(
  "a suggestion for a pose is a pose, with %j",
  async (overrides) => {
    for (const input of [
      buildPoseArgs([0.5, 0.9, 0], overrides),
      { steps: [buildPoseArgs([0.5, 0.9, 0], overrides)] },
    ]) {
      const { refusal } = await proposeAndExpectRefusal(input);
      const position = refusal.suggestion?.position as number[];

      expect(refusal.suggestion).toEqual(buildPoseArgs([expect.closeTo(0.2, 2), expect.closeTo(0.3, 2), 0], overrides));
      expect(refusal.message).toContain(`direction is position (${position.join(", ")}):`);
    }
  },
);

test.each([
  ["force", {}, createForceFault(0.3)],
  ["range", {}, createReadingFault("pos", 2, 0.3)],
  ["zone", { zones: { door: { keep: "out", plane: { point: [0, 0.3, 0], normal: [0, 1, 0] } } } }, undefined],
])("a move that breaks a limit of %s gets a suggestion", async (code, keys, prepare) => {
  const { refusal } = await proposeAndExpectRefusal(buildSlideArgs("y", 0.9), keys, prepare);

  expect(refusal).toMatchObject({ code, suggestion: { target: "y" } });
});

test.each([
  ["clearance", { clearance: { min: 0.01, exempt: ["part"] } }],
  ["contact", {}],
  ["contact_force", { contacts: { allowed: [["hand", "wall"]], force_max: 5 } }],
])("a move into the wall that breaks a limit of %s gets a suggestion", async (code, keys) => {
  expect((await proposeAndExpectRefusal(buildSlideArgs("x", 0.9), keys)).refusal).toMatchObject({
    code,
    suggestion: { target: "x" },
  });
});

test("the search steps back further with each failure, and ends after six trials", async () => {
  const { refusal, trialEnds } = await proposeAndExpectRefusal(buildSlideArgs("y", 0.9), {}, (harness) => {
    const restore = harness.twin.restore.bind(harness.twin);
    let runs = 0;
    harness.twin.restore = (bytes) => restore(bytes) ?? void (runs++ === 1 && createForceFault(-0.1)(harness));
    createForceFault(0.8)(harness);
  });

  const fractions = trialEnds.map((y) => (y as number) + 0.1);
  const ratios = fractions.slice(1).map((fraction, index) => fraction / (fractions[index] as number));
  expect(ratios).toEqual([0.79, 0.64, 0.49, 0.34, 0.3].map((ratio) => expect.closeTo(ratio, 2)));
  expect(refusal).not.toHaveProperty("suggestion");
});

test.each([
  ["a sequence", { steps: [buildSlideArgs("y", 0.9), buildSlideArgs("y", 0)] }, BOX, undefined],
  ["a limit that a shorter move would break too", buildSlideArgs("y", 0.9), {}, createReadingFault("vel", 9, 0.3)],
  ["a limit that is broken from the first steps", buildSlideArgs("y", 0.9), {}, createForceFault(-0.1)],
])("nothing shorter is tried for %s", async (_, input, keys, prepare) => {
  const { refusal, trialEnds } = await proposeAndExpectRefusal(input, keys, prepare);

  expect([trialEnds, refusal.suggestion]).toEqual([[], undefined]);
});

test("nothing shorter is tried for a recovery", async () => {
  const harness = await BridgeHarness.start(buildGantryOptions());
  await harness.runMove(buildSlideArgs("y", 0.5));
  await harness.close();
  await harness.restart(buildGantryOptions(BOX as never));

  expect(expectRefusal(await harness.callGate("recover", ANA, { targets: [buildTarget("x", 0.9)] })).code).toBe(
    "contact",
  );
  expect(harness.transport.getSent("dry_run")).toHaveLength(1);
});

test("a trial that cannot be trusted ends the search, and is the refusal", async () => {
  const harness = await BridgeHarness.start(buildGantryOptions(BOX as never));
  harness.twin.warning = () => (harness.transport.getSent("dry_run").length > 1 ? "it is unstable" : undefined);

  expect(expectRefusal(await harness.callGate("propose", AGENT, buildSlideArgs("y", 0.9))).code).toBe(
    "prediction_invalid",
  );
  expect(harness.getEvents("request_refused")).toMatchObject([{ plan: harness.transport.getSent("dry_run")[0].plan }]);
});
