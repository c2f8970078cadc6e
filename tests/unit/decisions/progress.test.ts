import { describe, expect, test } from "vitest";
import { decideProgress } from "../../../src/decisions/progress.js";
import { sha256 } from "../../../src/events/digest.js";
import type { Progress } from "../../../src/protocol/motion-reports.js";
import { takeSnapshot } from "../../../src/runner/snapshots.js";
import { TrajectoryRecorder } from "../../../src/runner/trajectory-recorder.js";
import { ANA, BridgeHarness } from "../../support/bridge-harness.js";
import { buildGantryOptions, buildSlideArgs, PART_POSITION } from "../../support/gantry.js";
import { buildLatheOptions, buildOffsetArgs } from "../../support/lathe.js";
import { captureMoveOrder, createStop } from "../../support/orders.js";

type ItemByKind<Kind> = Extract<Progress, { kind: Kind }>;
const STOP = createStop("s1");
const ID = "prop_00010001";

/** A move of the gantry that has been ordered, with the progress items that a correct runner reports. */
async function recordMove(...options: Parameters<typeof buildGantryOptions>) {
  const { harness, simulator, move } = await captureMoveOrder(buildSlideArgs("x", 0.1), buildGantryOptions(...options));
  const motion = new TrajectoryRecorder(simulator, move);
  motion.advance(999);

  const slices = motion.items.slice(0, -1) as ItemByKind<"slice">[];
  const decideItems = (...items: Progress[]) => decideProgress(harness.state, items);
  const summarizeDecision = (...items: Progress[]) => {
    const decision = decideItems(...items);
    return "validationError" in decision ? decision.validationError : decision.events.map(({ type }) => type).join(" ");
  };
  const buildRestingSlices = (from: number, to: number) =>
    Array.from({ length: (to - from) / 10 }, (_, index) => ({ ...slices[4], step: from + 10 * (index + 1) }));
  return {
    harness,
    slices,
    rest: motion.items.at(-1) as ItemByKind<"rest">,
    decideItems,
    summarizeDecision,
    buildRestingSlices,
  };
}

const buildHold = (step: number, stop = STOP): Progress => ({ kind: "hold", step, stop });

describe("a slice", () => {
  test("is recorded with its values rounded, and an unknown one kept unknown", async () => {
    const { harness, slices, decideItems } = await recordMove();
    const [{ readings, extremes, state_hash }] = slices;
    harness.state.machine.description.sensors = ["a", "b"].map((id) => ({ id, kind: "gauge", unit: "1" }));
    const objects = [{ position: [0.2000001, 0.1, 0.3], orientation: [1, 0, 0, 0] }];
    const noisy = { ...readings, sensors: [null, 0.1234567], scene: { objects, held: 2 } } as typeof readings;

    expect(decideItems({ ...slices[0], readings: noisy })).toMatchObject({
      events: [
        {
          type: "slice_applied",
          proposal_id: ID,
          step: 10,
          state_hash,
          extremes: extremes.map((value) => Number(value.toFixed(6)) + 0),
          readings: {
            pos: [0.020988, 0, 0, 0.08],
            points: [0.020988, 0, 0, 0.020988, 0, 0],
            sensors: [null, 0.123457],
            scene: { objects: [{ position: PART_POSITION }], held: 2 },
          },
        },
      ],
    });
  });

  test("must follow the last by at least one step and at most a slice's", async () => {
    const { slices, summarizeDecision } = await recordMove();
    const [first, second] = slices;

    expect(summarizeDecision(first, { ...second, step: 11 })).toBe("slice_applied slice_applied");
    expect(summarizeDecision(first, first)).toBe("slice.step is 10; expected 11 to 20");
    expect(summarizeDecision(first, { ...second, step: 21 })).toBe("slice.step is 21; expected 11 to 20");
  });

  test("may lie no more than 5 s beyond the reference, or beyond the start of a hold", async () => {
    const { buildRestingSlices, summarizeDecision } = await recordMove();
    const buildSliceAt = (step: number) => ({ ...buildRestingSlices(0, 10)[0], step });
    const formatError = (horizon: number) => `slice.step is ${horizon + 1}; expected at most the horizon, ${horizon}`;

    expect(summarizeDecision(...buildRestingSlices(0, 530))).toMatch(/slice_applied$/);
    expect(summarizeDecision(...buildRestingSlices(0, 530), buildSliceAt(531))).toBe(formatError(530));
    expect(summarizeDecision(...buildRestingSlices(0, 10), buildHold(10), ...buildRestingSlices(10, 510))).toMatch(
      /slice_applied$/,
    );
    expect(
      summarizeDecision(...buildRestingSlices(0, 10), buildHold(10), ...buildRestingSlices(10, 510), buildSliceAt(511)),
    ).toBe(formatError(510));
  });

  test("must agree with its own extremes", async () => {
    const { slices, summarizeDecision } = await recordMove();

    expect(summarizeDecision({ ...slices[0], readings: slices[1].readings })).toMatch(
      /^the range reading of x is [\d.]+; expected within its extremes, /,
    );
  });

  test("may exceed a limit only if a hold follows at once, or has begun", async () => {
    const { slices, summarizeDecision } = await recordMove();
    const [first, second] = slices.map((slice) => ({ ...slice, extremes: slice.extremes.with(1, 1.001) }));
    const missingHoldError = "a slice exceeds a limit, and no hold follows";

    expect([summarizeDecision(first), summarizeDecision(first, slices[1], buildHold(20))]).toEqual([
      missingHoldError,
      missingHoldError,
    ]);
    expect(summarizeDecision(first, buildHold(10), second)).toBe("slice_applied stop_latched hold_began slice_applied");
  });

  test("may not pass the episode's end without a hold either", async () => {
    const { harness, slices, summarizeDecision } = await recordMove();
    harness.state.setup.envelope.episode = { max_sim_time_s: 9, max_steps: 19 };

    expect(summarizeDecision(slices[0], slices[1])).toBe("a slice exceeds a limit, and no hold follows");
  });
});

describe("a hold", () => {
  test("begins once, at the last slice, and ends the proposal with its stop", async () => {
    const { slices, rest, decideItems, summarizeDecision } = await recordMove();
    const stop = { ...STOP, code: "vel", violation: { code: "vel", message: "too fast" } } as typeof STOP;

    expect([summarizeDecision(slices[0], buildHold(9)), summarizeDecision(buildHold(0), buildHold(0))]).toEqual([
      "hold.step is 9; expected 10",
      "a second hold follows the hold at step 0",
    ]);
    expect(decideItems(...slices, buildHold(50, stop), rest)).toMatchObject({
      events: {
        5: { type: "stop_latched", ...stop },
        6: { type: "hold_began", proposal_id: ID, step: 50, stop_id: "s1", code: "vel" },
        8: { type: "stopped", proposal_id: ID, code: "vel", message: STOP.message, violation: stop.violation },
      },
    });
  });

  test("latches its stop unless that stop is already latched", async () => {
    const { harness, summarizeDecision } = await recordMove();
    harness.state.data.recorded_stop_ids = ["cleared"];
    expect(summarizeDecision(buildHold(0, createStop("cleared")))).toBe("stop_latched hold_began");

    harness.transport.drop("stop");
    void harness.bridge.stop(STOP);
    await harness.advanceClock();
    expect([summarizeDecision(buildHold(0)), summarizeDecision(buildHold(0, createStop("s2")))]).toEqual([
      "hold_began",
      "stop_latched hold_began",
    ]);
  });

  test("that is recorded already ends the proposal with its own stop, or else with the latest", async () => {
    const { harness, slices, rest, decideItems } = await recordMove();
    harness.transport.drop("stop");
    for (const id of ["s1", "s2", "s3"]) void harness.bridge.stop({ ...createStop(id), message: id });
    await harness.advanceClock();
    const decideWithHold = (stop_id: string) => {
      harness.state.activeMotion.hold = { step: 0, stop_id };
      return decideItems(...slices, rest);
    };

    expect(decideWithHold("s2")).toMatchObject({ events: { 6: { type: "stopped", message: "s2" } } });
    expect(decideWithHold("forgotten")).toMatchObject({ events: { 6: { type: "stopped", message: "s3" } } });
  });
});

describe("an ending", () => {
  test("is verified when the machine has arrived, and failed when it has not", async () => {
    const { slices, rest, decideItems } = await recordMove();
    const { kind: _, ...ending } = rest;
    const message = "The move ran, but the machine does not come to rest within 5 s of the end of its reference.";

    expect(decideItems(...slices, rest)).toMatchObject({
      events: { 5: { type: "came_to_rest", proposal_id: ID, ...ending }, 6: { type: "verified", proposal_id: ID } },
    });
    expect(decideItems(...slices, { ...rest, settled: false })).toMatchObject({
      events: { 6: { type: "failed", proposal_id: ID, refusal: { code: "no_rest", message } } },
    });
  });

  test("must be the last slice, with its bytes, and nothing may follow it", async () => {
    const { slices, rest, summarizeDecision } = await recordMove();
    const summarizeRest = (changes: object) =>
      summarizeDecision(...slices, { ...rest, snapshot: { ...rest.snapshot, ...changes } });

    expect(summarizeRest({ step: 49 })).toBe("rest.snapshot.step is 49; expected 50");
    expect(summarizeRest({ hash: slices[0].state_hash })).toBe(
      `rest.snapshot.hash is ${slices[0].state_hash}; expected ${rest.snapshot.hash}`,
    );
    expect(summarizeRest({ bytes: "AAAA" })).toBe(
      `snapshot.hash is ${rest.snapshot.hash}; expected ${sha256(new Uint8Array(3))}`,
    );
    expect(summarizeRest({ setpoints: [] })).toBe("snapshot.setpoints.length is 0; expected 4");
    expect(summarizeRest({ readings: { ...rest.snapshot.readings, pos: [] } })).toBe(
      "readings.pos.length is 0; expected 4",
    );
    expect(summarizeDecision(...slices, rest, rest)).toBe("an item of kind rest follows the motion's end");
  });

  test("may come before the reference's end only after a hold", async () => {
    const { buildRestingSlices, rest, summarizeDecision } = await recordMove();
    const early = { ...rest, snapshot: { ...rest.snapshot, step: 20 } };

    expect(summarizeDecision(...buildRestingSlices(0, 20), early)).toBe(
      "the motion ends at step 20; expected at least 30",
    );
    expect(summarizeDecision(buildHold(0), ...buildRestingSlices(0, 20), early)).toMatch(/came_to_rest stopped$/);
  });
});

test("a motion that is abandoned latches a fault if no stop is latched, and cannot follow other progress", async () => {
  const { harness, slices, decideItems, summarizeDecision } = await recordMove();
  const abandoned: Progress = { kind: "abandoned", message: "Why." };
  const { snapshot } = harness.state.machine;

  expect(decideItems(abandoned)).toEqual({
    events: [
      { type: "stop_latched", stop_id: "stop_order_6", by: "runner", code: "fault", message: "Why." },
      { type: "came_to_rest", proposal_id: ID, snapshot, settled: false, watched: null, abandoned: "Why." },
      { type: "stopped", proposal_id: ID, code: "fault", message: "Why." },
    ],
  });
  expect(summarizeDecision(slices[0], abandoned)).toBe("an abandoned item follows other progress in the same report");

  await harness.callGate("stop", ANA);
  expect(summarizeDecision(abandoned)).toBe("came_to_rest stopped");
});

test("a disturbance begins only if it was ordered, once, and after its delay", async () => {
  const { harness, slices, decideItems, summarizeDecision } = await recordMove();
  harness.transport.drop("disturb");
  for (const after_s of [0, 0.05]) await harness.callGate("disturb", ANA, { payload_kg: 1, after_s });
  const buildDisturbanceItem = (id: number, from_step: number): Progress => ({ kind: "disturbance", id, from_step });

  expect(decideItems(slices[0], buildDisturbanceItem(8, 15))).toMatchObject({
    events: { 1: { type: "disturbance_began", proposal_id: ID, id: 8, from_step: 15 } },
  });
  expect([
    summarizeDecision(buildDisturbanceItem(9, 0)),
    summarizeDecision(buildDisturbanceItem(8, 0)),
    summarizeDecision(buildDisturbanceItem(7, 0), buildDisturbanceItem(7, 0)),
  ]).toEqual([
    "disturbance 9 is not pending",
    "disturbance.from_step is 0; expected 5",
    "disturbance 7 is not pending",
  ]);

  harness.state.data.disturbances[0].from_step = 0;
  expect(summarizeDecision(buildDisturbanceItem(7, 0))).toBe("disturbance 7 is not pending");
});

test("the slices of a recovery are checked against bounds that include its start", async () => {
  const harness = await BridgeHarness.start(buildGantryOptions());
  await harness.runMove(buildSlideArgs("y", 0.5));
  await harness.close();
  await harness.restart(buildGantryOptions({ workspace: { x: [-1, 1], y: [-1, 0.3], z: [-1, 1] } }));
  const proposalRef = await harness.propose({ command: "recover" }, { ...ANA, id: "person:ben" });
  await harness.approve(proposalRef);

  expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ code: "verified" });
});

test("offsets may change the state with no step, but not after a hold", async () => {
  const { harness, simulator, snapshot } = await captureMoveOrder(buildOffsetArgs(3), buildLatheOptions());
  simulator.tools.setOffset(1, 3);
  const rest: Progress = { kind: "rest", snapshot: takeSnapshot(simulator, snapshot.step), settled: true, watched: 3 };

  expect(decideProgress(harness.state, [rest])).toMatchObject({ events: [{}, { type: "verified" }] });
  expect(decideProgress(harness.state, [buildHold(0), rest])).toEqual({
    validationError: `rest.snapshot.hash is ${rest.snapshot.hash}; expected ${snapshot.hash}`,
  });
});

test("the rest of a motion that was interrupted does not end its proposal a second time", async () => {
  const harness = await BridgeHarness.start({ ...buildGantryOptions(), pace: 1 });
  await harness.startMove(buildSlideArgs("x", 0.5));
  await harness.advanceClock(250);
  harness.crash();
  await harness.restart();

  expect(harness.getEventTypes().slice(-3)).toEqual(["runner_attached", "hold_began", "came_to_rest"]);
  expect(harness.getEvents("stopped")).toHaveLength(1);
});
