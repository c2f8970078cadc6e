import { expect, test } from "vitest";
import { InputSequence, serializeSimulator } from "../../../src/conformance/input-sequence.js";
import { createGantry } from "../../support/gantry.js";
import { createLathe } from "../../support/lathe.js";

function createInputs({ description, device } = createGantry()) {
  const simulator = device.createSimulator();
  return { simulator, inputs: new InputSequence(description, simulator) };
}

test.each([
  [[-2, 2], 0.1],
  [[-2, 1], -0.1],
  [[-1, 2], 0.1],
  [[-0.15, 0.05], -0.05],
  [null, 0.1],
])("a servo at 0 with the range %j oscillates to %d, and no other joint moves", (range, to) => {
  const [x, ...others] = createGantry().description.joints;
  const joints = [{ ...x, range }, ...others.map((joint) => ({ ...joint, drive: "gripper" }))];

  expect(createInputs(createGantry({ joints } as never)).inputs.servos).toEqual([{ joint: 0, from: 0, to }]);
});

test("an oscillation goes out in 2 s and back in 2 s, from wherever the servo starts", () => {
  const { description, device } = createGantry();
  const simulator = device.createSimulator();
  simulator.setpoints[0] = 0.5;
  const inputs = new InputSequence(description, simulator);

  const positions = [100, 200, 300, 400, 600].map((step) => {
    inputs.applySteps(simulator, step - 1, step);
    return simulator.readings.pos[0];
  });
  expect(positions).toEqual([0.45, 0.4, 0.45, 0.5, 0.4].map((position) => expect.closeTo(position, 9)));
});

test("every offset changes at every seventh step, and a stroke is long enough for that", () => {
  const { inputs, simulator } = createInputs(createLathe({ step_s: 1 }));

  inputs.applySteps(simulator, 0, inputs.strokeSteps - 1);
  expect([...simulator.tools.offsets, ...simulator.sensors()]).toEqual([0, 0, 6]);
  inputs.applySteps(simulator, 6, 13);
  expect([...simulator.tools.offsets, ...simulator.sensors()]).toEqual([2, 2, 13]);
});

test("the hash detects a difference at any slice's end and at the last step, and of none between", () => {
  const hashWithOutlierAt = (outlierStep: number) => {
    const { inputs, simulator } = createInputs();
    const step = simulator.step.bind(simulator);
    let steps = 0;
    simulator.step = () => {
      step();
      if (++steps === outlierStep) simulator.readings.force[0] = 1;
    };
    return inputs.applySteps(simulator, 0, 25);
  };

  expect(hashWithOutlierAt(0)).toMatch(/^[0-9a-f]{64}$/);
  expect([10, 15, 20, 25].map((outlierStep) => hashWithOutlierAt(outlierStep) !== hashWithOutlierAt(0))).toEqual([
    true,
    false,
    true,
    true,
  ]);
});

test("the serialization covers the saved state, the setpoints and the readings, each by itself", () => {
  const changes = [{}, { save: () => Uint8Array.of(1) }, { setpoints: Float64Array.of(1) }, { sensors: () => [1] }];
  const serializations = changes.map((change) =>
    serializeSimulator({ ...createLathe().device.createSimulator(), ...change }),
  );

  expect(new Set(serializations).size).toBe(4);
});
