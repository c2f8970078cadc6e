import { describe, expect, it } from "vitest";
import { createDevice, openMujoco } from "../../../../adapters/mujoco/device.js";
import { compileModel } from "../../../../adapters/mujoco/engine.js";
import { buildModelIndex } from "../../../../adapters/mujoco/model-index.js";
import { packTestModel, writeFiles } from "../../../support/models.js";

/** Boxes that fall 1 mm onto a floor. */
function packBoxes(count: number, size = "") {
  const boxes = Array.from(
    { length: count },
    (_, index) => `<body pos="${index % 32} ${index >> 5} .101"><freejoint/><geom type="box" size=".1 .1 .1"/></body>`,
  );
  const mjcf = `<mujoco>${size}<worldbody><geom type="plane" size="1 1 1"/>${boxes.join("")}</worldbody></mujoco>`;
  return packTestModel(writeFiles({ "m.xml": mjcf })).model;
}

function runSteps(simulator, count = 20) {
  for (let step = 0; step < count; step++) simulator.step();
  return simulator.save();
}

describe("MuJoCo's arena", () => {
  it.each(['memory="1G"', 'memory="4G"', 'memory="1K"', 'njmax="8000" nconmax="4000"', 'njmax="2" nconmax="1"'])(
    "gives the same state with <size %s>",
    async (size) => {
      const [expected, actual] = await Promise.all([
        openMujoco(packBoxes(4)),
        openMujoco(packBoxes(4, `<size ${size}/>`)),
      ]);
      const state = runSteps(expected.createSimulator());
      for (let index = 0; index < 4; index++) expect(runSteps(actual.createSimulator())).toEqual(state);
    },
  );

  it("holds 1,000 free bodies for a machine and its twin", async () => {
    const { mujoco, model } = await compileModel(packBoxes(1000));
    for (const data of [new mujoco.MjData(model), new mujoco.MjData(model)]) {
      for (let step = 0; step < 10; step++) mujoco.mj_step(model, data);
      expect([data.ncon, data.nefc]).toEqual([4000, 16_000]);
    }
  });

  it.each([40, 60, 100, 150, 200, 250, 300])("is a fault at the step that overflows %i kB", async (kilobytes) => {
    const compiled = await compileModel(packBoxes(60));
    compiled.model.narena = 1024 * kilobytes;
    expect(() => runSteps(createDevice(compiled, buildModelIndex(compiled, {})).createSimulator())).toThrow(
      /do not fit MuJoCo's arena.*<size memory="128M"\/>/,
    );
  });
});
