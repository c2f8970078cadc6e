import { expect, test } from "vitest";
import type { Description } from "../../../src/events/description.js";
import { runToCompletion } from "../../../src/planning/work.js";
import type { AdvanceRequest } from "../../../src/protocol/ticks.js";
import { countSampleValues } from "../../../src/protocol/ticks.js";
import { takeSnapshot } from "../../../src/runner/snapshots.js";
import { runTicks } from "../../../src/runner/ticks.js";
import { createLathe } from "../../support/lathe.js";

/** The lathe's state at step 10, with both offsets at 2, and a simulator that has since moved on. */
function createAtStepTen(overrides: Partial<Description> = {}) {
  const { device, description } = createLathe(overrides);
  const simulator = device.createSimulator();
  for (let step = 0; step < 10; step++) simulator.step();
  for (const tool of [0, 1]) simulator.tools?.setOffset(tool, 2);
  const snapshot = takeSnapshot(simulator, 10);
  simulator.step();

  const startTicks = (advance: Partial<AdvanceRequest>, hasTime?: () => boolean) =>
    runTicks(
      simulator,
      description,
      { snapshot, change_tools: [], until_step: 17, sampled: true, ...advance },
      hasTime,
    );
  const runAdvance = (...args: Parameters<typeof startTicks>) => {
    const advanced = runToCompletion(startTicks(...args));
    if ("fault" in advanced) throw new Error(advanced.fault);
    return { ...advanced, steps: advanced.samples.map(({ step }) => step) };
  };
  return { simulator, description, snapshot, startTicks, runAdvance };
}

test("ticks run from the recorded state to the requested step, with the readings of each on the way", () => {
  const { snapshot, samples } = createAtStepTen().runAdvance({ until_step: 16 });

  expect(snapshot).toMatchObject({ step: 16, readings: { sensors: [16] } });
  expect(samples).toMatchObject([12, 14].map((step) => ({ step, readings: { sensors: [step] } })));
});

test("no samples are taken unless they are asked for, nor of a live feed", () => {
  expect(createAtStepTen().runAdvance({ sampled: false }).steps).toEqual([]);
  expect(createAtStepTen({ feed: "live" }).runAdvance({}).steps).toEqual([]);
  expect(createAtStepTen({ feed: "recording" }).runAdvance({}).steps).toEqual([12, 14, 16]);
});

test("only the latest samples are kept, as many as make 20,000 numbers", () => {
  const { simulator, snapshot, runAdvance } = createAtStepTen();
  const sensors = new Array(4991).fill(0);
  simulator.sensors = () => sensors;
  const large = { ...snapshot, readings: { ...snapshot.readings, sensors } };

  expect(runAdvance({ snapshot: large, until_step: 23 }).steps).toEqual([16, 18, 20, 22]);
});

test("when time runs out, the advance ends with the tick that it is in", () => {
  let callCount = 0;
  const { snapshot, steps } = createAtStepTen().runAdvance({ until_step: 99 }, () => ++callCount < 3);

  expect([snapshot.step, steps]).toEqual([16, [12, 14]]);
});

test("the generator yields after each tick, and every 25 steps of a long one", () => {
  expect([...createAtStepTen().startTicks({ until_step: 17 })]).toHaveLength(3);
  expect([...createAtStepTen({ step_s: 0.001 }).startTicks({ until_step: 110 })]).toHaveLength(4);
});

test("the named tools are changed with no step", () => {
  const { snapshot } = createAtStepTen().runAdvance({ change_tools: ["cutter"], until_step: 10 });

  expect(snapshot).toMatchObject({ step: 10, readings: { offsets: [2, 0], sensors: [10] } });
});

test("a simulator fault is reported", () => {
  const { simulator, startTicks } = createAtStepTen();
  simulator.warning = () => "simulation diverged";

  expect(runToCompletion(startTicks({}))).toEqual({ fault: "the simulator failed: simulation diverged" });
});

test("a sample's size counts the objects of its scene", () => {
  const object = { position: [0, 0, 0], orientation: [1, 0, 0, 0] };
  const buildSample = (count: number) => ({
    readings: { pos: [0], scene: { objects: Array(count).fill(object), held: null } },
  });

  expect(countSampleValues(buildSample(64)) - countSampleValues(buildSample(0))).toBeGreaterThanOrEqual(64 * 7);
});
