import { expect, test } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import {
  copyFiniteValues,
  describeDevice,
  describeFault,
  restoreSnapshot,
  SimulatorFaultError,
  takeReadings,
  takeSnapshot,
} from "../../../src/runner/snapshots.js";
import { openBuiltinModel } from "../../support/bridge-harness.js";
import { createGantry, PART_POSITION } from "../../support/gantry.js";

async function createMovingSimulator() {
  const { device } = await openBuiltinModel("arm2");
  const simulator = device.createSimulator();
  simulator.setpoints.set([0.5, -0.25]);
  for (let step = 0; step < 10; step++) simulator.step();
  return { device, simulator };
}

test("a device's description gains its model's id and hash", async () => {
  const { device, hashed } = await openBuiltinModel();

  expect(describeDevice(device, hashed)).toMatchObject({ model_id: "joint1", model_sha256: hashed.sha256 });
});

test("a device that is not simulated is rejected, with every validation issue", async () => {
  const { device, hashed } = await openBuiltinModel();
  const real = { ...device, description: { ...device.description, simulated: false, step_s: 61 } };

  expect(() => describeDevice(real as never, hashed)).toThrow(
    "the adapter's description is invalid: `simulated` must be true, not false; `step_s` must be at most 60",
  );
});

test("a snapshot holds the state's bytes with their hash, and restores another simulator to the bit", async () => {
  const { device, simulator } = await createMovingSimulator();
  const snapshot = takeSnapshot(simulator, 10);
  expect(snapshot).toMatchObject({ step: 10, hash: sha256(simulator.save()), setpoints: [0.5, -0.25] });
  expect(snapshot.readings.pos).toEqual([...simulator.readings.pos]);

  const other = device.createSimulator();
  restoreSnapshot(other, snapshot);
  expect(takeSnapshot(other, 10)).toEqual(snapshot);
});

test.each([Number.NaN, Number.POSITIVE_INFINITY, undefined])("%s is rejected as a reading", (value) => {
  expect(() => copyFiniteValues([1, value as number])).toThrow(
    new SimulatorFaultError(`a reading is ${value}; expected a finite number`),
  );
});

test.each(["pos", "vel", "points"] as const)("a state with NaN in %s is invalid", async (reading) => {
  const { simulator } = await createMovingSimulator();
  simulator.readings[reading][1] = Number.NaN;

  expect(() => takeReadings(simulator)).toThrow(SimulatorFaultError);
});

test("a state with an engine warning is invalid", async () => {
  const { simulator } = await createMovingSimulator();
  simulator.warning = () => "simulation diverged";

  expect(() => takeReadings(simulator)).toThrow(new SimulatorFaultError("simulation diverged"));
});

test("a sensor or a force that reads no number is unknown, never 0", async () => {
  const { simulator } = await createMovingSimulator();
  simulator.sensors = () => [1.5, Number.NaN];
  simulator.readings.force.set([Number.NaN, 2]);

  expect(takeReadings(simulator)).toMatchObject({ sensors: [1.5, null], force: [null, 2] });
});

test("a feed may not know where a joint is, and says how old each reading is", async () => {
  const { simulator } = await createMovingSimulator();
  simulator.readings.pos.set([1, Number.NaN]);
  Object.assign(simulator, { ages: Float64Array.of(0.5, Number.POSITIVE_INFINITY) });

  expect(takeReadings(simulator)).toMatchObject({ pos: [1, null], ages: [0.5, null] });
});

test("a scene's readings give each object's pose, and the grasped body", () => {
  const simulator = createGantry().device.createSimulator();
  const readScene = (graspedBody: number) =>
    takeReadings(Object.assign(simulator, { scene: Object.assign(simulator.scene, { graspedBody }) })).scene;

  expect(readScene(-1)).toEqual({ objects: [{ position: PART_POSITION, orientation: [1, 0, 0, 0] }], held: null });
  expect(readScene(0)?.held).toBe(0);
});

test("only its own pose decides whether an object's pose is valid", () => {
  const simulator = createGantry().device.createSimulator();
  const poses = Float64Array.of(...(simulator.scene?.poses ?? []), Number.NaN);
  Object.assign(simulator, { scene: { ...simulator.scene, poses, updatePoses() {} } });
  expect(takeReadings(simulator).scene?.objects).toHaveLength(1);

  poses[poses.length - 2] = Number.NaN;
  expect(() => takeReadings(simulator)).toThrow(SimulatorFaultError);
});

test("whatever a simulator throws becomes one line of text", () => {
  expect([new Error("out of\nmemory"), 17].map(describeFault)).toEqual([
    "the simulator failed: out of memory",
    "the simulator failed: 17",
  ]);
});
