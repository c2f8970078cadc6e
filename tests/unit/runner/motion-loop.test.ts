import { describe, expect, test } from "vitest";
import { executeDryRun, predictMotion } from "../../../src/runner/dry-run.js";
import { MotionLoop } from "../../../src/runner/motion-loop.js";
import { takeSnapshot } from "../../../src/runner/snapshots.js";
import {
  buildGantryOptions,
  buildGripArgs,
  buildPoseArgs,
  buildSlideArgs,
  PART,
  PART_POSITION,
} from "../../support/gantry.js";
import { captureMoveOrder, createDisturbance } from "../../support/orders.js";

// On the gantry a short move's reference takes 30 steps, and rest another 20.
const SHORT_MOVE = buildSlideArgs("x", 0.1);
const ROUND_TRIP = { steps: [SHORT_MOVE, buildSlideArgs("y", 0.1), buildSlideArgs("x", 0)] };

async function startLoop(args: object = SHORT_MOVE) {
  const captured = await captureMoveOrder(args, buildGantryOptions());
  return { ...captured, loop: new MotionLoop(captured.simulator, captured.move) };
}

const createJointLoad = (joint: string, torque: number, from_step: number, duration_steps: number | null) =>
  createDisturbance(0, { load: { joint, torque }, from_step, duration_steps });

describe("the motion loop", () => {
  test("follows a minimum-jerk reference to the target, and ends after 0.2 s of rest", async () => {
    const { loop, simulator } = await startLoop();
    const advanceAndReadX = (step: number) => loop.advance(step) ?? simulator.readings.pos[0];

    expect([advanceAndReadX(6), advanceAndReadX(15), advanceAndReadX(30)]).toEqual([
      expect.closeTo(0.005792, 9),
      expect.closeTo(0.05, 9),
      0.1,
    ]);
    expect([advanceAndReadX(49), loop.ended]).toEqual([0.1, false]);
    expect([advanceAndReadX(999), loop.ended, loop.step]).toEqual([0.1, true, 50]);
    expect(loop.getEnding()).toEqual({ settled: true, watched: 0.1 });
    expect(loop.arrivals).toEqual([{ step: 50, held: null }]);
  });

  test("counts rest only after the reference, even for a zero-length move", async () => {
    const { loop } = await startLoop(buildSlideArgs("x", 0));
    loop.advance(999);

    expect(loop.step).toBe(50);
  });

  test("restarts the rest count when any joint moves, and times out 5 s after the reference", async () => {
    const runToEnd = async (speed: number, lastMovingStep: number, drive = "gripper") => {
      const { simulator, move } = await startLoop();
      const joints = move.description.joints.map((joint) => (joint.id === "grip" ? { ...joint, drive } : joint));
      const loop = new MotionLoop(simulator, {
        ...move,
        description: { ...move.description, joints },
      } as typeof move);
      const step = simulator.step.bind(simulator);
      simulator.step = () =>
        step() ?? simulator.readings.vel.fill(loop.step === lastMovingStep - 1 || lastMovingStep > 999 ? speed : 0, 3);

      loop.advance(9999);
      return [loop.step, loop.getEnding().settled];
    };

    expect(await runToEnd(-0.01, 40)).toEqual([60, true]);
    expect(await runToEnd(0.0099, 40)).toEqual([50, true]);
    expect(await runToEnd(0.01, 9999)).toEqual([530, false]);
    expect(await runToEnd(0.01, 9999, "none")).toEqual([530, false]);
  });

  test("watches the requester's reading at its step, and keeps it", async () => {
    const expected_outcome = { entity: "y", quantity: "vel", lo: 0, hi: 1, unit: "m/s", by_sim_time_s: 0.15 };
    const { loop } = await startLoop(buildSlideArgs("y", 0.1, { expected_outcome }));
    loop.advance(14);
    expect(loop.getEnding().watched).toBeNull();

    loop.advance(999);
    expect(loop.getEnding().watched).toBeCloseTo(0.6232, 4);
  });

  test("watches NaN at a joint that the simulator lacks", async () => {
    const { simulator, move } = await startLoop();
    const loop = new MotionLoop(simulator, {
      ...move,
      plan: { ...move.plan, watch: { ...move.plan.watch, joint: 9 } },
    });
    loop.advance(999);

    expect(loop.getEnding().watched).toBeNaN();
  });

  test("pauses at the step of its first violation, which it times, and never for a later one", async () => {
    const { simulator, move } = await startLoop();
    const loop = new MotionLoop(simulator, { ...move, plan: { ...move.plan, start_step: 200 } });
    loop.setDisturbances([createJointLoad("y", 30, 207, 1), createJointLoad("z", 30, 212, 1)]);
    loop.advance(999);
    const { violation } = loop;

    expect(loop.step).toBe(208);
    expect(violation).toMatchObject({ code: "vel", part: "y", step: 208, sim_time_s: 2.08, after_s: 0.08 });
    expect(violation).not.toHaveProperty("in_step");
    loop.advance(999);
    expect([loop.step, loop.violation]).toEqual([250, violation]);
  });

  test("applies each load from its first step to its last, and asks the simulator only when they change", async () => {
    const { loop, simulator } = await startLoop();
    const load = simulator.load.bind(simulator);
    const changes: number[][] = [];
    simulator.load = (loads) => load(loads) ?? void changes.push([loop.step, loads.length]);

    loop.advance(2);
    loop.setDisturbances([createJointLoad("y", 1, 4, 3)]);
    loop.advance(999);
    expect(changes).toEqual([
      [2, 0],
      [4, 1],
      [7, 0],
    ]);
  });

  test("holds the measured pose until rest, whatever limit is broken meanwhile", async () => {
    const { loop, simulator } = await startLoop();
    loop.setDisturbances([createJointLoad("y", 30, 16, 1)]);
    loop.advance(15);
    loop.hold();
    expect(loop.getEnding()).toStrictEqual({ settled: false, watched: null });

    loop.advance(999);
    expect(loop).toMatchObject({ step: 38, ended: true, violation: undefined, arrivals: [] });
    expect(loop.getEnding()).toStrictEqual({ settled: true, watched: null });
    expect(simulator.readings.pos[0]).toBeCloseTo(0.05, 9);
  });

  test("holds for a whole rest even when it had ended", async () => {
    const { loop } = await startLoop();
    loop.advance(999);
    loop.hold();
    expect(loop.getEnding().settled).toBe(false);

    loop.advance(999);
    expect(loop.step).toBe(70);
  });

  test("rewinds to a saved state, with its loads in force again and later extremes discarded", async () => {
    const { loop, simulator } = await startLoop();
    loop.setDisturbances([createJointLoad("y", 1, 0, null)]);
    loop.advance(10);
    const bytes = simulator.save();
    loop.advance(30);
    loop.rewind(10, bytes);
    loop.advance(11);

    expect(simulator.readings.pos[1]).toBe(0.001);
    expect(loop.monitor.takeExtremes()[1]).toBe(simulator.readings.pos[0]);
  });
});

describe("a sequence", () => {
  test("begins each segment when the one before has come to rest", async () => {
    const { loop, simulator } = await startLoop(ROUND_TRIP);
    loop.advance(65);
    expect([...simulator.readings.pos]).toEqual([0.1, expect.closeTo(0.05, 9), 0, 0.08]);

    loop.advance(999);
    expect(loop.arrivals.map(({ step }) => step)).toEqual([50, 100, 150]);
    expect(loop.getEnding()).toMatchObject({ settled: true, segment: 2 });
  });

  test("ends at the first segment that misses its goal", async () => {
    const { loop } = await startLoop(ROUND_TRIP);
    loop.setDisturbances([createJointLoad("x", 15, 60, null)]);
    loop.advance(999);

    expect([loop.step, loop.getEnding().segment]).toEqual([100, 1]);
  });

  test("names the step of a violation, and goes no further after a hold", async () => {
    const { loop } = await startLoop(ROUND_TRIP);
    loop.setDisturbances([createJointLoad("z", 30, 80, 1)]);
    loop.advance(999);
    expect(loop.violation).toMatchObject({ step: 81, in_step: 2 });

    loop.advance(85);
    loop.hold();
    loop.advance(999);
    expect([loop.step, loop.getEnding()]).toEqual([105, { settled: true, watched: null, segment: 1 }]);
  });

  test.each([
    [49, undefined, []],
    [50, 1, [50]],
    [100, 2, [50, 100]],
  ])("that is rewound to step %d discards the segments begun since", async (step, segment, arrivals) => {
    const { loop, simulator } = await startLoop(ROUND_TRIP);
    loop.advance(110);
    loop.rewind(step, simulator.save());

    expect([loop.getEnding().segment, loop.arrivals.map((arrival) => arrival.step)]).toEqual([segment, arrivals]);
  });

  test("records the grasped body at each arrival and at the start of the last segment", async () => {
    const { loop } = await startLoop({
      steps: [buildPoseArgs(PART_POSITION), buildGripArgs(0), buildSlideArgs("z", 0.4)],
    });
    loop.advance(999);

    expect(loop.arrivals.map(({ held }) => held)).toEqual([null, PART, PART]);
    expect(loop.getEnding().carried).toBe(PART);
  });

  test("reports body index 0 as grasped", async () => {
    const { simulator, move } = await startLoop();
    const step = simulator.step.bind(simulator);
    const graspBodyZero = () => Object.assign(simulator.scene as object, { graspedBody: 0 });
    simulator.step = () => step() ?? graspBodyZero();
    graspBodyZero();
    const loop = new MotionLoop(simulator, move);
    loop.advance(999);

    expect([loop.getEnding().carried, loop.arrivals[0]?.held]).toEqual([0, 0]);
  });
});

describe("a dry run", () => {
  /** The gantry's move, from a state with y at a given position. */
  async function createDryRunInput(y: number, recovery?: true) {
    const { simulator, move } = await startLoop();
    simulator.readings.pos[1] = y;
    const snapshot = takeSnapshot(simulator, 0);
    simulator.readings.pos[1] = 0.5;
    const plan = { ...move.plan, recovery };
    return { simulator, snapshot, context: { ...move, plan } };
  }

  test("starts from the recorded state, yields every 25 steps, and returns a full prediction", async () => {
    const { simulator, snapshot, context } = await createDryRunInput(0);
    const prediction = predictMotion(simulator, snapshot, context);
    const end = takeSnapshot(simulator, 50);

    expect(prediction).toMatchObject({
      end_step: 50,
      end_hash: end.hash,
      readings: end.readings,
      settled: true,
      watched: 0.1,
      arrivals: [{ step: 50, held: null }],
      violation: undefined,
    });
    expect([...executeDryRun(simulator, snapshot, context)]).toHaveLength(2);
  });

  test("runs on past a violation, to learn how far it would go", async () => {
    const { simulator, snapshot, context } = await createDryRunInput(0);
    const envelope = { ...context.envelope, episode: { max_sim_time_s: 9, max_steps: 7 } };

    expect(predictMotion(simulator, snapshot, { ...context, envelope })).toMatchObject({
      end_step: 50,
      violation: { code: "max_steps", step: 8 },
    });
  });

  test("runs no move from outside the envelope, and no recovery from inside it", async () => {
    const predictFrom = async (y: number, recovery?: true) => {
      const { simulator, snapshot, context } = await createDryRunInput(y, recovery);
      return predictMotion(simulator, snapshot, context);
    };

    expect(await predictFrom(1.5)).toEqual({ start_outside: expect.objectContaining({ code: "range", value: 1.5 }) });
    expect(await predictFrom(0, true)).toEqual({ start_inside: true });
    expect(await predictFrom(1.5, true)).toMatchObject({ end_step: 50, outside: undefined });
  });

  test("of a recovery says which limit it still breaks at its end", async () => {
    const { simulator, snapshot, context } = await createDryRunInput(1.5, true);
    const step = simulator.step.bind(simulator);
    simulator.step = () => step() ?? simulator.readings.pos.fill(1.25, 1, 2);

    expect(predictMotion(simulator, snapshot, context)).toMatchObject({ outside: { code: "range", value: 1.25 } });
  });

  test.each(["restore", "step"] as const)("is a fault, at once, if a reading is NaN after %s", async (method) => {
    const { simulator, snapshot, context } = await createDryRunInput(0);
    const original = simulator[method].bind(simulator);
    simulator[method] = (bytes?: Uint8Array) =>
      original(bytes as Uint8Array) ?? simulator.readings.force.fill(Number.NaN);

    expect(executeDryRun(simulator, snapshot, context).next().value).toEqual({
      fault: "the simulator failed: a reading is NaN; expected a finite number",
    });
  });
});

test("a machine with no scene carries nothing, and arrives with nothing grasped", async () => {
  const { simulator, move } = await captureMoveOrder(0.1);
  const loop = new MotionLoop(simulator, move);
  loop.advance(9999);

  expect([loop.getEnding().carried, loop.arrivals]).toEqual([undefined, [{ step: loop.step, held: null }]]);
});
