import { describe, expect, test } from "vitest";
import { checkConformance } from "../../../src/conformance/check-conformance.js";
import { createGantry } from "../../support/gantry.js";
import { createLathe } from "../../support/lathe.js";

const DESCRIBED = "its readings match its description";
const REPEATS = "the same inputs give the same state";
const APART = "the twin leaves the real state alone";
const RESTORES = "save and restore are exact";
const ARRIVES = "it goes where it is sent";
const HOLDS = "it holds when told";
const LOADS = "loads act, and a restore removes them";
const OFFSETS = "offsets read back and stay";

/** Long steps keep the input sequence short: a stroke is 8 of them. */
const createCoarseGantry = (overrides = {}) => createGantry({ step_s: 0.25, ...overrides });

/** The results for a device, where `patch` returns overrides for each simulator. */
function runChecks({ device, description }, patch = (_simulator, _methods) => ({})) {
  const createSimulator = () => {
    const simulator = device.createSimulator();
    const bound = ["step", "save", "restore", "load"].map((name) => [name, simulator[name].bind(simulator)]);
    return Object.assign(simulator, patch(simulator, Object.fromEntries(bound)));
  };
  return checkConformance({ ...device, createSimulator }, description);
}

const getFailureDetail = (check: string, ...device: Parameters<typeof runChecks>) =>
  runChecks(...device).find((result) => result.check === check && result.outcome === "failed")?.detail;

/** A patch that calls `callback` after each step. */
const patchAfterStep = (callback) => (simulator, methods) => ({ step: () => [methods.step(), callback(simulator)] });

test.each([
  ["an arm", createCoarseGantry(), [OFFSETS]],
  ["an arm with no links to push", createCoarseGantry({ links: [] }), [LOADS, OFFSETS]],
  ["an arm that is only observed", createCoarseGantry({ free_running: true }), [ARRIVES, HOLDS, LOADS, OFFSETS]],
  ["a machine tool", createLathe(), [ARRIVES, HOLDS, LOADS]],
  ["a device with no servo", createLathe({ free_running: undefined, links: ["bed"] }), [ARRIVES, HOLDS, LOADS]],
])("%s passes every check that applies to it", (_, device, skipped) => {
  const checks = [DESCRIBED, REPEATS, APART, RESTORES, ARRIVES, HOLDS, LOADS, OFFSETS];

  expect(runChecks(device)).toEqual(
    checks.map((check) => ({ check, outcome: skipped.includes(check) ? "not_applicable" : "passed" })),
  );
});

describe("a failed check reports", () => {
  test.each([
    [
      "it replaces an array of readings or setpoints, so the monitor would read the old one",
      patchAfterStep((simulator) => Object.assign(simulator.readings, { points: simulator.readings.points.slice() })),
    ],
    [
      "it replaces an array of readings or setpoints, so the monitor would read the old one",
      (simulator) => ({ restore: () => Object.assign(simulator, { setpoints: simulator.setpoints.slice() }) }),
    ],
    ["readings.sensors.length is 1; expected 0", () => ({ sensors: () => [1] })],
    [
      'a servo\'s force is unknown, and the description has no `unmeasured: ["force"]`',
      patchAfterStep((simulator) => simulator.readings.force.set([Number.NaN], 1)),
    ],
    ["solver failed", () => ({ warning: () => "solver\nfailed" })],
  ])("that %s", (detail, patch) => {
    expect(getFailureDetail(DESCRIBED, createCoarseGantry(), patch)).toBe(detail);
  });

  test("that its state is too large for a message", () => {
    const patchHugeState = (_, methods) => ({
      save: () => new Uint8Array(460_000),
      restore: () => methods.restore(methods.save()),
    });

    expect(getFailureDetail(DESCRIBED, createLathe({ step_s: 1 }), patchHugeState)).toBe(
      "its saved state is larger than 450 kB, the most allowed",
    );
  });

  test("that it gives a force which it says it cannot measure, unless all are unknown", () => {
    const patchUnknownForcesFrom = (joint: number) =>
      patchAfterStep((simulator) => simulator.readings.force.fill(Number.NaN, joint));
    const device = createCoarseGantry({ unmeasured: ["force"] });

    expect(getFailureDetail(DESCRIBED, device, patchUnknownForcesFrom(0))).toBeUndefined();
    expect(getFailureDetail(DESCRIBED, device, patchUnknownForcesFrom(1))).toBe(
      "it gives a number for a force that it says it cannot measure",
    );
  });

  test("that two of its simulators differ, even if only on the way back", () => {
    let simulatorCount = 0;
    const patch = (simulator, methods) => {
      const number = ++simulatorCount;
      let steps = 0;
      return patchAfterStep(() => ++steps === 16 && simulator.readings.force.set([number]))(simulator, methods);
    };

    expect(getFailureDetail(REPEATS, createCoarseGantry(), patch)).toBe("two new simulators end in different states");
  });

  test.each([
    ["step", "running a twin changed the real simulator's state or readings"],
    ["hold", "running a twin changed the real simulator's state or readings"],
  ])("that a twin's %s reaches another simulator", (method, detail) => {
    let newest: { readings: { force: Float64Array } } | undefined;
    const patch = (simulator) => {
      const [before, methods] = [newest, simulator[method].bind(simulator)];
      newest = simulator;
      return { [method]: () => [methods(), before?.readings.force.set([1])] };
    };

    expect(getFailureDetail(APART, createCoarseGantry(), patch)).toBe(detail);
  });

  test("that a twin changes hidden state of the real simulator", () => {
    let hasHeld = false;
    const patch = (simulator, methods) => ({
      ...patchAfterStep(() => hasHeld && simulator.readings.force.set([1]))(simulator, methods),
      hold: () => {
        hasHeld = true;
      },
    });

    expect(getFailureDetail(APART, createCoarseGantry(), patch)).toBe(
      "running a twin changed what the real simulator did next",
    );
  });

  /** A count of steps that shows in the force, once it passes `from`, and that no restore puts back. */
  const patchUnsavedCounter = (from: number) => (simulator, methods) => {
    let steps = 0;
    return patchAfterStep(() => ++steps > from && simulator.readings.force.set([steps]))(simulator, methods);
  };

  test.each([
    [
      "the bytes that it saved changed during later steps",
      (simulator) => ({ save: () => new Uint8Array(simulator.setpoints.buffer) }),
    ],
    [
      "a new simulator does not show the state that was restored into it",
      (simulator, methods) => ({ restore: (bytes) => [methods.restore(bytes), simulator.readings.vel.fill(0)] }),
    ],
    [
      "a new simulator does not show the state that was restored into it",
      (_, methods) => ({
        restore: (bytes) => methods.restore(new Uint8Array(bytes.buffer, bytes.byteOffset & ~1, bytes.length)),
      }),
    ],
    ["a new simulator diverges after a restore", patchUnsavedCounter(15)],
    ["a used simulator diverges after a restore", patchUnsavedCounter(16)],
  ])("that %s", (detail, patch) => {
    expect(getFailureDetail(RESTORES, createCoarseGantry(), patch)).toBe(detail);
  });

  test.each([
    ["pos", 0.091, undefined],
    ["pos", 0.109, undefined],
    ["pos", 0.089, "y ends at 0.089, not within 0.01 of 0.1"],
    ["pos", 0.111, "y ends at 0.111, not within 0.01 of 0.1"],
    ["vel", -0.011, "y has velocity -0.011 after 5 s; expected at most 0.01 in magnitude"],
    ["vel", 0.011, "y has velocity 0.011 after 5 s; expected at most 0.01 in magnitude"],
  ])("whether a servo whose %s stays at %d has arrived", (reading, value, detail) => {
    const patchStuckReading = patchAfterStep(({ readings }) => [
      readings.vel.fill(0),
      readings[reading].set([value], 1),
    ]);

    expect(getFailureDetail(ARRIVES, createCoarseGantry(), patchStuckReading)).toBe(detail);
  });

  test("that it runs on to its target when it should hold", () => {
    expect(getFailureDetail(HOLDS, createCoarseGantry(), () => ({ hold() {} }))).toBe(
      "x ends at 0.1, not within 0.01 of 0.010352",
    );
  });

  test.each([
    ["a torque on a joint changes nothing", () => ({ load() {} })],
    [
      "a load is part of its saved state, so it would act on a twin",
      (simulator) => ({ load: () => simulator.setpoints.fill(1) }),
    ],
    [
      "a load still acts after a restore",
      (simulator) => ({ restore: (bytes) => restoreKeepingLoads(simulator, bytes) }),
    ],
  ])("that %s", (detail, patch) => {
    expect(getFailureDetail(LOADS, createCoarseGantry(), patch)).toBe(detail);
  });

  test("nothing about loads that a gripper ignores, when it is the first joint", () => {
    const [x, ...others] = createCoarseGantry().description.joints;
    const device = createCoarseGantry({ joints: [{ ...x, drive: "gripper" }, ...others] });
    const patch = (_, methods) => ({ load: (loads) => methods.load(loads.filter(({ joint }) => joint !== "x")) });

    expect(getFailureDetail(LOADS, device, patch)).toBeUndefined();
  });

  test.each([
    [0.875, undefined],
    [1.125, undefined],
    [0.8, "drill was set to 1 um, and reads 0.8"],
    [1.2, "drill was set to 1 um, and reads 1.2"],
  ])("whether an offset of 1 that reads %d is near enough", (reads, detail) => {
    const patch = ({ tools }) => ({ tools: { ...tools, setOffset: (tool) => tools.setOffset(tool, reads) } });

    expect(getFailureDetail(OFFSETS, createLathe(), patch)).toBe(detail);
  });

  test("that an offset drifts", () => {
    const patchDrift = patchAfterStep(({ tools }) => tools.setOffset(1, tools.offsets[1] + 1e-9));

    expect(getFailureDetail(OFFSETS, createLathe(), patchDrift)).toMatch(
      /^the offset of cutter drifted from 1 to 1\.0000000\d+$/,
    );
  });
});

function restoreKeepingLoads(simulator, bytes: Uint8Array): void {
  const { loads } = simulator;
  Object.getPrototypeOf(simulator).restore.call(simulator, bytes);
  simulator.load(loads);
}
