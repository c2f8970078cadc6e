import { expect, test } from "vitest";
import { openSourceInThread } from "../../../../src/app/source-models.js";
import { DEMO_CELL, readCell } from "../../../../src/cell/cell.js";

const { device } = await openSourceInThread(readCell(DEMO_CELL).sources[0]);

test.each([1e7, 1e15])("a load of %d N throws before it can corrupt the engine's memory", (newtons) => {
  const simulator = device.createSimulator();
  const home = simulator.save();
  const stepWithLoads = (loads) => {
    simulator.restore(home);
    simulator.load(loads);
    for (let step = 0; step < 50; step++) simulator.step();
    return simulator.save();
  };

  const before = stepWithLoads([]);
  expect(() => stepWithLoads([{ link: "hand", force: [0, 0, -newtons] }])).toThrow(/unstable|MuJoCo warns/);
  expect(stepWithLoads([])).toEqual(before);
});
