import { describe, expect, test } from "vitest";
import { draftProposal } from "../../../src/decisions/draft.js";
import { evaluatePrediction } from "../../../src/decisions/prediction.js";
import type { CompletedPrediction } from "../../../src/protocol/motion-reports.js";
import { parseArguments } from "../../../src/protocol/validation.js";
import { predictMotion } from "../../../src/runner/dry-run.js";
import { AGENT, ANA, BridgeHarness, expectOk, expectRefusal } from "../../support/bridge-harness.js";
import {
  buildGantryOptions,
  buildGripArgs,
  buildPoseArgs,
  buildSlideArgs,
  PART_POSITION,
} from "../../support/gantry.js";

const BOX = { workspace: { x: [-1, 1], y: [-1, 0.3], z: [-1, 1] } } as Parameters<typeof buildGantryOptions>[0];

/** Dry-runs `input` on the gantry at x = 0.1. `evaluateWith` evaluates the prediction with changed fields. */
async function runDryRun(input: object, ...options: Parameters<typeof buildGantryOptions>) {
  const harness = await BridgeHarness.start(buildGantryOptions(...options));
  await harness.runMove(buildSlideArgs("x", 0.1));
  const { state } = harness;
  const { description, snapshot } = state.machine;

  const draft = expectOk(draftProposal(state, expectOk(parseArguments("propose", input))));
  const prediction = predictMotion(harness.twin, snapshot, {
    description,
    envelope: state.setup.envelope,
    plan: draft.plan,
  });
  const evaluateWith = (changes: Partial<CompletedPrediction> = {}, plan = draft.plan) =>
    evaluatePrediction(state, draft, plan, { ...prediction, ...changes });
  return { harness, plan: draft.plan, prediction: prediction as CompletedPrediction, evaluateWith };
}

const buildInvalidRefusal = (cause: string) => ({
  code: "prediction_invalid",
  message: `The dry run cannot be trusted: ${cause}. Nothing moved.`,
});

test("a preview shows where every joint, point and object goes, and each arrival", async () => {
  const { harness, prediction, evaluateWith } = await runDryRun({
    steps: [buildPoseArgs(PART_POSITION), buildGripArgs(0), buildSlideArgs("y", 0.2)],
  });
  const matchPosition = (position: number[]) => position.map((value) => expect.closeTo(value, 4));
  const buildJointPreview = (id: string, from: number, to: number) => ({
    id,
    unit: "m",
    from,
    to: expect.closeTo(to, 4),
  });
  const { margins, ...preview } = expectOk(evaluateWith());

  expect(preview).toEqual({
    start_hash: harness.state.machine.snapshot.hash,
    end_hash: prediction.end_hash,
    steps: 156,
    duration_s: 1.56,
    joints: [
      buildJointPreview("x", 0.1, 0.2),
      buildJointPreview("y", 0, 0.2),
      buildJointPreview("z", 0, 0.3),
      buildJointPreview("grip", 0.08, 0.04),
    ],
    points: [
      { id: "carriage", from: [0.1, 0, 0], to: matchPosition([0.2, 0, 0]) },
      { id: "tool", from: [0.1, 0, 0], to: matchPosition([0.2, 0.2, 0.3]) },
    ],
    objects: [{ id: "part", from: PART_POSITION, to: matchPosition([0.2, 0.2, 0.3]) }],
    arrivals: [
      { after_s: 0.56, held: null },
      { after_s: 1.06, held: "part" },
      { after_s: 1.56, held: "part" },
    ],
  });
  expect(margins[0]).toMatchObject({ code: "range", part: "grip", margin: 0 });
});

describe("a dry run that violates a limit is refused with when, which part and how far", () => {
  const FLOOR = { zones: { floor: { keep: "out", plane: { point: [0, 0, -0.25], normal: [0, 0, -1] } } } };

  test.each([
    [
      BOX,
      buildSlideArgs("y", 0.5),
      "0.33 s into the move (simulated time 0.83 s), the position of tool_y is 0.305095 m, outside the workspace, " +
        "-1 to 0.3 m. At worst it would go 0.2 m past the limit, to 0.5",
      0.2,
    ],
    [
      FLOOR,
      { steps: [buildSlideArgs("y", 0), buildSlideArgs("z", -0.25)] },
      "0.71 s into the move (simulated time 1.21 s, in step 2), hand is 0.00924 m on the wrong side of the edge of " +
        "the zone floor. At worst it would go 0.05001 m past the limit",
      0.05001,
    ],
    [
      {},
      buildSlideArgs("x", 0.76),
      "0.69 s into the move (simulated time 1.19 s), hand touches wall, and that pair is not allowed to touch. " +
        "At worst it would press with 10 N",
      10,
    ],
  ])("under %j", async (keys, input, text, excess) => {
    const verdict = (await runDryRun(input, keys as never)).evaluateWith();

    expect(verdict).toMatchObject({
      error: { message: `In the dry run, ${text}. Nothing moved.`, excess },
      margins: { 0: { margin: -excess } },
    });
  });

  test("with no distance for a limit that has no bound", async () => {
    const { evaluateWith } = await runDryRun(buildSlideArgs("y", 0.1), {
      episode: { max_sim_time_s: 9, max_steps: 90 },
    });

    expect(expectRefusal(evaluateWith()).message).toBe(
      "In the dry run, 0.41 s into the move (simulated time 0.91 s), the step count reaches 91, past the episode's 90 " +
        "(a person can reset the episode). Nothing moved.",
    );
  });

  test("with the distance of the limit that it violated first", async () => {
    const { prediction, evaluateWith } = await runDryRun(buildSlideArgs("y", 0.5), BOX);
    const getExcess = (code: string, part: string) =>
      expectRefusal(evaluateWith({ violation: { ...prediction.violation, code, part } as never })).excess;

    expect([getExcess("range", "y"), getExcess("force", "y"), getExcess("range", "z")]).toEqual([-0.5, -50, -1]);
  });
});

test("a dry run that misses the requester's window is refused, with its margins", async () => {
  const expected_outcome = { entity: "y", quantity: "pos", lo: 0.2, hi: 0.3, unit: "m", by_sim_time_s: 9 };
  const { evaluateWith } = await runDryRun(buildSlideArgs("y", 0.1, { expected_outcome }));

  expect(evaluateWith()).toMatchObject({
    error: {
      code: "outcome_miss",
      message:
        "In the dry run the pos of y is 0.1 m at 9 s (or at rest, if earlier), outside the expected 0.2 to 0.3. Nothing moved.",
    },
    margins: expect.any(Array),
  });
});

describe("a dry run is rejected as invalid", () => {
  test("when the simulator failed", async () => {
    const { evaluateWith } = await runDryRun(buildSlideArgs("y", 0.1));

    expect(expectRefusal(evaluateWith({ fault: "it broke" } as never))).toEqual(buildInvalidRefusal("it broke"));
  });

  test("when it exceeds a limit, or ends outside one, and reports no violation", async () => {
    const { harness, plan, evaluateWith } = await runDryRun(buildSlideArgs("y", 0.5), BOX);
    expect(expectRefusal(evaluateWith({ violation: undefined }))).toEqual(
      buildInvalidRefusal("it exceeds a limit and reports no violation"),
    );

    harness.state.machine.snapshot.readings.points[4] = 0.6;
    expect(expectRefusal(evaluateWith({ violation: undefined }, { ...plan, recovery: true }))).toEqual(
      buildInvalidRefusal("it ends outside a limit and reports no violation"),
    );
  });

  test("when its readings are not those of the device", async () => {
    const { prediction, evaluateWith } = await runDryRun(buildSlideArgs("y", 0.1));
    const { readings } = prediction;
    const longer = (["pos", "vel", "force", "points", "sensors"] as const).map((key) => ({
      [key]: [...readings[key], 0],
    }));
    const others = [{ scene: undefined }, { scene: { objects: [], held: null } }, { offsets: [] }, { ages: [0] }];

    for (const change of [...longer, ...others]) {
      expect(expectRefusal(evaluateWith({ readings: { ...readings, ...change } }))).toEqual({
        code: "prediction_invalid",
        message: expect.stringMatching(`readings.${Object.keys(change)}.*length is \\w+; expected`),
      });
    }
    expect(evaluateWith({ readings: { ...readings, ages: [0, 0, 0, 0] } }).ok).toBe(true);
  });

  test("when its last readings lie outside its extremes", async () => {
    const { prediction, evaluateWith } = await runDryRun(buildSlideArgs("y", 0.1));
    // The pair at 6 and 7 is the position of y.
    const { length } = prediction.extremes;
    const outside = "the range reading of y is 0.1; expected within its extremes,";
    const cases = [
      [prediction.extremes.with(7, 0.09), `${outside} ${prediction.extremes[6]} to 0.09`],
      [prediction.extremes.with(6, 0.11), `${outside} 0.11 to 0.1`],
      [[...prediction.extremes, 0, 0], `extremes.length is ${length + 2}; expected ${length}`],
    ] as [number[], string][];

    for (const [extremes, cause] of cases) {
      expect(expectRefusal(evaluateWith({ extremes }))).toEqual(buildInvalidRefusal(cause));
    }
  });

  test("when it ends before its plan does, unless a segment missed its goal", async () => {
    const { evaluateWith } = await runDryRun({ steps: [buildSlideArgs("y", 0.1), buildSlideArgs("z", 0.1)] });

    expect(evaluateWith({ end_step: 110 }).ok).toBe(true);
    for (const [corruption, cause] of [
      [{ end_step: 109 }, "the motion ends at step 109; expected at least 110"],
      [{ segment: 2 }, "the motion ends in segment 2; expected 1"],
      [{ segment: undefined }, "the motion ends in segment 0; expected 1"],
    ] as const) {
      expect(expectRefusal(evaluateWith(corruption))).toEqual(buildInvalidRefusal(cause));
    }
    expect(expectRefusal(evaluateWith({ segment: undefined, settled: false, end_step: 80 }))).toMatchObject({
      code: "no_rest",
      in_step: 1,
    });
  });
});

describe("a recovery", () => {
  test("is a person's to ask for, and only from outside the envelope", async () => {
    const harness = await BridgeHarness.start(buildGantryOptions());

    expect(expectRefusal(await harness.callGate("recover", AGENT)).code).toBe("forbidden");
    expect(expectRefusal(await harness.callGate("recover", ANA))).toEqual({
      code: "inside_envelope",
      message: "The machine is inside its envelope, so it needs no recovery. Propose a move.",
    });
  });

  test("with arguments that cannot be read is recorded as such", async () => {
    const harness = await BridgeHarness.start(buildGantryOptions());

    expect(expectRefusal(await harness.callGate("recover", ANA, { speed: 1 })).code).toBe("bad_arguments");
    expect(harness.getEvents("request_refused")).toMatchObject([
      { request: { kind: "malformed", intended: "recover" } },
    ]);
  });

  test("is the only move that a machine too near a wall may make", async () => {
    const harness = await BridgeHarness.start(buildGantryOptions());
    await harness.runMove(buildSlideArgs("x", 0.7));
    await harness.close();
    await harness.restart(buildGantryOptions({ clearance: { min: 0.1 } }));

    expect(expectRefusal(await harness.callGate("propose", AGENT, buildSlideArgs("x", 0)))).toMatchObject({
      code: "clearance",
      message: expect.stringMatching(/^The machine is outside its envelope already: hand is 0.05 m from wall/),
    });
    expect(expectOk(await harness.callGate("recover", ANA, { position: [0, 0, 0] })).proposal?.command).toBe("recover");
  });
});
