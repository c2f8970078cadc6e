import { describe, expect, test } from "vitest";
import type { Simulator } from "../../../src/device/device.js";
import { sha256 } from "../../../src/events/digest.js";
import type { Disturbance } from "../../../src/events/motion.js";
import { TrajectoryRecorder } from "../../../src/runner/trajectory-recorder.js";
import { buildGantryOptions, buildSlideArgs } from "../../support/gantry.js";
import { captureMoveOrder, createDisturbance, createStop, formatProgress } from "../../support/orders.js";

const STOP = createStop("s1");
const createLoadOnY = (torque: number, overrides: Partial<Disturbance>) =>
  createDisturbance(0, { load: { joint: "y", torque }, ...overrides });

/** A move of the gantry whose reference takes 30 steps, and its rest another 20. */
async function startRecorder(disturbances: Disturbance[] = []) {
  const { simulator, move, snapshot } = await captureMoveOrder(buildSlideArgs("x", 0.1), buildGantryOptions());
  return { simulator, snapshot, recorder: new TrajectoryRecorder(simulator, { ...move, disturbances }) };
}

/** Runs `fault` after the simulator's nth step from now, and after that one only. */
function injectFaultAfterStep(simulator: Simulator, stepCount: number, fault: () => unknown) {
  const step = simulator.step.bind(simulator);
  let count = 0;
  simulator.step = () => step() ?? void (++count === stepCount && fault());
}

const throwEngineError = () => {
  throw new Error("engine crashed");
};

describe("a trajectory recorder", () => {
  test("records slices of 0.1 s however it is advanced, each with its own extremes and its state's hash", async () => {
    const { recorder, simulator, snapshot } = await startRecorder();
    recorder.advance(7);
    expect([recorder.step, recorder.hash, recorder.items]).toEqual([7, snapshot.hash, []]);

    recorder.advance(20);
    const x = simulator.readings.pos[0];
    expect(recorder.items[1]).toMatchObject({ state_hash: sha256(simulator.save()), readings: { pos: { 0: x } } });
    expect(recorder.items[1]).toHaveProperty("extremes.0", expect.closeTo(0.0262, 4));

    recorder.advance(999);
    expect(formatProgress(recorder.items)).toBe("slice 10, slice 20, slice 30, slice 40, slice 50, rest 50");
    expect(recorder.items.at(-1)).toMatchObject({ settled: true, watched: 0.1, snapshot: { hash: recorder.hash } });
    expect(recorder).toMatchObject({ ended: true, stop: undefined });
  });

  test("holds once, at the step where it is stopped, and not after its end", async () => {
    const { recorder } = await startRecorder();
    recorder.advance(13);
    recorder.hold(STOP);
    recorder.hold(createStop("s2"));
    recorder.advance(999);
    expect(formatProgress(recorder.items)).toBe("slice 10, slice 13, hold 13, slice 23, slice 33, rest 33");
    expect(recorder.items[2]).toEqual({ kind: "hold", step: 13, stop: STOP });

    const finished = (await startRecorder()).recorder;
    finished.advance(999);
    finished.hold(STOP);
    finished.disturb(createDisturbance(1));
    expect([finished.stop, finished.items.at(-1)?.kind]).toEqual([undefined, "rest"]);
  });

  test("makes no empty slice for a hold at a slice's end", async () => {
    const { recorder } = await startRecorder();
    recorder.advance(10);
    recorder.hold(STOP);

    expect(formatProgress(recorder.items)).toBe("slice 10, hold 10");
  });

  test("holds at the step of a violation, with a stop that describes it", async () => {
    const { recorder } = await startRecorder([createLoadOnY(30, { from_step: 12, duration_steps: 1 })]);
    recorder.advance(999);

    expect(formatProgress(recorder.items)).toBe("slice 10, slice 13, hold 13, slice 23, slice 33, rest 33");
    expect(recorder.stop).toEqual({
      stop_id: "stop_order_6",
      by: "monitor",
      code: "vel",
      message: "0.13 s into the move, the speed of y is 3 m/s, outside its limits, -2 to 2 m/s.",
      violation: expect.objectContaining({ step: 13, limit: 2 }),
    });
  });

  test("schedules each disturbance once, from its current step, and none during a hold", async () => {
    const [waiting, another] = [createLoadOnY(1, { delay_steps: 2 }), createLoadOnY(2, { id: 51 })];
    const { recorder, simulator } = await startRecorder([waiting]);
    recorder.advance(3);
    for (const disturbance of [waiting, another, waiting]) recorder.disturb(disturbance);
    const advanceAndReadY = (step: number) => recorder.advance(step) ?? simulator.readings.pos[1];

    expect([advanceAndReadY(5), advanceAndReadY(6)]).toEqual([0.002, 0.003]);
    recorder.hold(STOP);
    recorder.disturb(createLoadOnY(1, { id: 52 }));
    expect(formatProgress(recorder.items)).toBe("slice 3, disturbance 5, disturbance 3, slice 6, hold 6");
    expect(recorder.items[1]).toEqual({ kind: "disturbance", id: 50, from_step: 5 });
  });
});

describe("a simulator that fails", () => {
  test.each([
    ["throws", () => throwEngineError, "engine crashed"],
    [
      "reads NaN",
      (sim: Simulator) => () => sim.readings.force.fill(Number.NaN),
      "a reading is NaN; expected a finite number",
    ],
    [
      "warns",
      (sim: Simulator) => () => {
        const warnings = ["simulation diverged"];
        sim.warning = () => warnings.pop();
      },
      "simulation diverged",
    ],
  ])("as one that %s, is rewound to the last valid slice and held there, with no load", async (_, fault, cause) => {
    const { recorder, simulator } = await startRecorder([createLoadOnY(1, { from_step: 14, duration_steps: null })]);
    injectFaultAfterStep(simulator, 17, fault(simulator));
    recorder.advance(999);

    expect(formatProgress(recorder.items)).toBe("slice 10, hold 10, slice 20, slice 30, rest 30");
    expect(recorder.stop).toEqual({
      stop_id: "stop_order_6",
      by: "runner",
      code: "fault",
      message: `the simulator failed: ${cause}`,
    });
    expect([...simulator.readings.pos.subarray(0, 2)]).toEqual([expect.closeTo(0.02099, 5), 0]);
  });

  test("during a hold ends it at the last valid slice, as not settled", async () => {
    const { recorder, simulator } = await startRecorder();
    recorder.hold(STOP);
    injectFaultAfterStep(simulator, 20, () => {
      const warnings = ["simulation diverged"];
      simulator.warning = () => warnings.pop();
    });
    recorder.advance(999);

    expect(formatProgress(recorder.items)).toBe("hold 0, slice 10, rest 10");
    expect(recorder.items.at(-1)).toMatchObject({ settled: false, fault: "the simulator failed: simulation diverged" });
    expect(recorder.stop).toBe(STOP);
  });

  test("even to hold ends the motion at its current step, and one that cannot restore throws", async () => {
    const { recorder, simulator } = await startRecorder();
    simulator.hold = throwEngineError;
    recorder.fail("engine crashed");
    expect(formatProgress(recorder.items)).toBe("hold 0, rest 0");

    const unrestorable = await startRecorder();
    Object.assign(unrestorable.simulator, { step: throwEngineError, restore: throwEngineError });
    expect(() => unrestorable.recorder.advance(999)).toThrow("engine crashed");
  });
});

describe("fast-forwarding", () => {
  test.each([
    [undefined, 20],
    [0, 10],
    [13, 13],
    [13, 23],
  ])("a motion that was held at %s, to step %d, leads to the same items from there on", async (holdStep, untilStep) => {
    const disturbances = [createLoadOnY(1, { from_step: 2, duration_steps: 3 })];
    const original = (await startRecorder(disturbances)).recorder;
    if (holdStep !== undefined) original.advance(holdStep) ?? original.hold(STOP);
    original.advance(untilStep);
    const { hash } = original;
    original.items.length = 0;

    const { recorder } = await startRecorder(disturbances);
    const holdAt = holdStep === undefined ? undefined : { step: holdStep, stop: STOP };
    recorder.fastForward(Math.min(5, untilStep), holdAt);
    expect(recorder.step).toBe(5);
    recorder.fastForward(untilStep, holdAt);
    expect(recorder).toMatchObject({ step: untilStep, hash, items: [], stop: original.stop });

    for (const candidate of [original, recorder]) candidate.advance(999);
    expect(recorder.items).toEqual(original.items);
  });

  test("ignores violations, and goes no further than the motion's end", async () => {
    const { recorder } = await startRecorder([createLoadOnY(30, { from_step: 2, duration_steps: 1 })]);
    recorder.fastForward(999, undefined);

    expect(recorder).toMatchObject({ step: 50, items: [], stop: undefined });
  });
});
