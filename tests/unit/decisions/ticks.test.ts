import { describe, expect, test } from "vitest";
import { decideTicks, getReachableStep, isClockRunning, isRunnable } from "../../../src/decisions/ticks.js";
import { OBSERVE_ONLY } from "../../../src/events/envelope.js";
import { ANA, BridgeHarness } from "../../support/bridge-harness.js";
import { buildLatheOptions, createLathe } from "../../support/lathe.js";
import { createStop } from "../../support/orders.js";

const startObserveOnly = () =>
  BridgeHarness.start({ opened: createLathe(), envelope: { ...OBSERVE_ONLY, episode: undefined } });
const getClockStatus = ({ state }: BridgeHarness) => [
  isRunnable(state),
  isClockRunning(state),
  getReachableStep(state, 10),
];

describe("a source's clock", () => {
  test("is paused for an arm, and while there is no runner", async () => {
    const [unattached, abandoned] = [
      await BridgeHarness.create(buildLatheOptions()),
      await BridgeHarness.start(buildLatheOptions()),
    ];
    await unattached.startBridge();
    abandoned.killRunner();
    await abandoned.advanceClock();

    expect(getClockStatus(await BridgeHarness.start())).toEqual([false, false, 0]);
    expect(getClockStatus(abandoned)).toEqual([false, false, 0]);
    expect(isRunnable(unattached.state)).toBe(false);
  });

  test("is paused by a stop unless the source is observe_only, and by a fault in any case", async () => {
    const harnesses = [await BridgeHarness.start(buildLatheOptions()), await startObserveOnly()];
    for (const harness of harnesses) await harness.callGate("stop", ANA);
    expect(harnesses.map(getClockStatus)).toEqual([
      [true, false, 0],
      [true, true, 10],
    ]);

    for (const harness of harnesses)
      await harness.runUntilSettled(harness.bridge.stop({ ...createStop("s"), code: "fault" }));
    expect(harnesses.map(getClockStatus)).toEqual(harnesses.map(() => [false, false, 0]));
  });

  test("never goes back, nor past the episode's end", async () => {
    const harness = await BridgeHarness.start(buildLatheOptions({}, { episode: { max_sim_time_s: 9, max_steps: 7 } }));
    await harness.observe();

    expect([0, 5, 100].map((requestedStep) => getReachableStep(harness.state, requestedStep))).toEqual([2, 5, 7]);
  });
});

describe("an advance result", () => {
  /** `decideAdvance` decides an advance from step 2. Its `steps` are those of the samples, then of the snapshot. */
  async function setUpAdvance() {
    const harness = await BridgeHarness.start(buildLatheOptions());
    await harness.observe();
    const start = harness.state.machine.snapshot;

    const decideAdvance = (steps: number[], requestOverrides = {}, readings = {}, sampled = {}) => {
      const snapshot = { ...start, step: steps.at(-1) as number, readings: { ...start.readings, ...readings } };
      const samples = steps.slice(0, -1).map((step) => ({ step, readings: { ...start.readings, ...sampled } }));
      const advance = { snapshot: start, change_tools: [], until_step: 8, sampled: true, ...requestOverrides };
      return decideTicks(harness.state, advance, { snapshot, samples });
    };
    return { start, decideAdvance };
  }

  test("is recorded as the state where it ends, which may be before until_step", async () => {
    const { start, decideAdvance } = await setUpAdvance();

    expect(decideAdvance([4, 6, 8])).toEqual({ events: [{ type: "ticked", snapshot: { ...start, step: 8 } }] });
    expect(decideAdvance([4])).toMatchObject({ events: [{ snapshot: { step: 4 } }] });
  });

  test("must increase at every sample, and not exceed until_step", async () => {
    const { decideAdvance } = await setUpAdvance();

    for (const steps of [[2], [9], [2, 8], [6, 4, 8], [4, 8, 8]]) {
      expect(decideAdvance(steps)).toEqual({
        validationError: `the tick steps are [${steps}]; expected to increase from 2 to at most 8`,
      });
    }
    expect(decideAdvance([1], { until_step: 2 })).toEqual({
      validationError: "the tick steps are [1]; expected to increase from 2 to at most 2",
    });
  });

  test("must have the device's readings, at its end and in every sample", async () => {
    const { decideAdvance } = await setUpAdvance();
    const validationError = "readings.sensors.length is 0; expected 1";

    expect([decideAdvance([8], {}, { sensors: [] }), decideAdvance([4, 8], {}, {}, { sensors: [] })]).toEqual([
      { validationError },
      { validationError },
    ]);
  });

  test("may show a new offset only for a tool that was changed", async () => {
    const { decideAdvance } = await setUpAdvance();
    const decideToolChange = (tool: string) =>
      decideAdvance([2], { until_step: 2, change_tools: [tool] }, { offsets: [0, 1] });

    expect(decideToolChange("drill")).toEqual({ validationError: "the offset of cutter changed with no proposal" });
    expect(decideToolChange("cutter")).toMatchObject({ events: [{ changed_tools: ["cutter"] }] });
  });

  test("may show an offset becoming unknown, and known again", async () => {
    const { start, decideAdvance } = await setUpAdvance();
    const unknownOffsetSnapshot = { ...start, readings: { ...start.readings, offsets: [0, null] } };

    expect(decideAdvance([8], {}, unknownOffsetSnapshot.readings)).toHaveProperty("events");
    expect(decideAdvance([8], { snapshot: unknownOffsetSnapshot })).toHaveProperty("events");
  });

  test("needs no offsets from a device with no tools", async () => {
    const opened = createLathe({ tools: undefined });
    const { createSimulator } = opened.device;
    opened.device.createSimulator = () => ({ ...createSimulator(), tools: undefined });

    expect(
      (await (await BridgeHarness.start({ opened, envelope: { ...OBSERVE_ONLY, episode: undefined } })).observe()).step,
    ).toBe(2);
  });
});
