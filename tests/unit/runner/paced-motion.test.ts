import { describe, expect, test } from "vitest";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";
import type { OrderByType } from "../../../src/protocol/runner-messages.js";
import { PacedMotion } from "../../../src/runner/paced-motion.js";
import { TrajectoryRecorder } from "../../../src/runner/trajectory-recorder.js";
import { buildGantryOptions, buildSlideArgs } from "../../support/gantry.js";
import { captureMoveOrder, createDisturbance, createStop, formatProgress } from "../../support/orders.js";

const STOP = createStop("s1");
const START_MS = 7000;

/** A move of the gantry whose reference takes 118 steps of 10 ms. */
async function captureOrder() {
  const clock = new SimulatedClock();
  clock.fireNextTimer(START_MS);
  return { ...(await captureMoveOrder(buildSlideArgs("y", 1), buildGantryOptions())), clock };
}

async function startMotion(pace: number | null, start_step = 0) {
  const { simulator, setting, order, clock } = await captureOrder();
  const motion = new PacedMotion(simulator, setting, { ...order, pace, plan: { ...order.plan, start_step } }, clock);

  /** Does all the work that is due by then, and returns the step. */
  const runUntilMs = (elapsedMs: number) => {
    clock.fireNextTimer(START_MS + elapsedMs);
    for (let burst = 0; burst < 99 && motion.runBurst(); burst++);
    return motion.step;
  };
  return { motion, runUntilMs, clock };
}

describe("pace", () => {
  test("lets a motion take the steps that are due on the wall clock, and no more", async () => {
    const { motion, runUntilMs } = await startMotion(2, 500);

    expect([runUntilMs(0), runUntilMs(4), runUntilMs(5), runUntilMs(104)]).toEqual([500, 500, 501, 520]);
    expect(motion.runBurst()).toBe(false);
  });

  test("that is unlimited runs in bursts of 25 steps, until the end", async () => {
    const { motion, runUntilMs } = await startMotion(null);

    expect([motion.runBurst(), motion.step]).toEqual([true, 25]);
    expect([runUntilMs(0), motion.ended, motion.runBurst()]).toEqual([138, true, false]);
  });

  test("makes up only 250 ms of a short stall", async () => {
    const { motion, runUntilMs } = await startMotion(1);

    expect([runUntilMs(10), runUntilMs(900), motion.stop]).toEqual([1, 26, undefined]);
  });

  test.each(["monotonic", "wall"])("holds where it was after a stall of 1 s on the %s clock", async (kind) => {
    const { motion, runUntilMs, clock } = await startMotion(1);
    runUntilMs(50);
    if (kind === "wall") clock.shiftWallClock(1000);
    runUntilMs(kind === "wall" ? 50 : 1050);

    const message = "The runner did not run for 1000 ms, so it held the machine.";
    expect(motion.stop).toMatchObject({ by: "runner", code: "stalled", message });
    expect(formatProgress(motion.takeProgress(false)?.items)).toMatch(/^slice 5, hold 5,/);
  });

  test("does not slow a hold", async () => {
    const { motion, runUntilMs } = await startMotion(1);
    runUntilMs(50);
    motion.hold(STOP);

    expect([runUntilMs(50), motion.ended, motion.stop]).toEqual([25, true, STOP]);
  });
});

describe("the log's confirmation", () => {
  test("is awaited for 250 ms, and then the machine is held", async () => {
    const { motion, runUntilMs } = await startMotion(1);
    runUntilMs(100);
    runUntilMs(249);
    expect(motion.stop).toBeUndefined();

    runUntilMs(250);
    expect(motion.stop).toEqual({
      stop_id: "stop_order_6",
      by: "runner",
      code: "unrecorded",
      message: "The log had confirmed no slice for 250 ms, so the runner held the machine.",
    });
    expect(formatProgress(motion.takeProgress(false)?.items)).toMatch(/^slice 10, slice 20, slice 24, hold 24,/);
  });

  test("restarts the timeout only when it covers more of what was reported", async () => {
    const { motion, runUntilMs } = await startMotion(1);
    runUntilMs(100);
    runUntilMs(200);
    motion.takeProgress(false);
    motion.markRecorded(1);
    runUntilMs(400);
    for (const count of [0, 1, 3]) motion.markRecorded(count);

    runUntilMs(449);
    expect(motion.stop).toBeUndefined();
    runUntilMs(450);
    expect(motion.stop?.code).toBe("unrecorded");
  });

  test("is not missed while a slow slice fills, of which only the last 100 ms count", async () => {
    const { motion, runUntilMs } = await startMotion(0.1);
    for (const elapsedMs of [250, 500, 750, 999]) runUntilMs(elapsedMs);
    runUntilMs(1000);
    runUntilMs(1149);
    expect(motion.stop).toBeUndefined();

    runUntilMs(1150);
    expect(motion.stop?.code).toBe("unrecorded");
  });

  test("that has just arrived is not backdated by 100 ms", async () => {
    const { motion, runUntilMs } = await startMotion(10);
    runUntilMs(10);
    motion.takeProgress(false);
    motion.markRecorded(1);
    runUntilMs(20);
    runUntilMs(21);
    runUntilMs(120);
    expect(formatProgress(motion.takeProgress(false)?.items)).not.toContain("hold");

    const slow = await startMotion(1);
    slow.runUntilMs(100);
    slow.motion.takeProgress(false);
    slow.runUntilMs(190);
    slow.motion.markRecorded(1);
    slow.runUntilMs(200);
    slow.runUntilMs(439);
    expect(slow.motion.stop).toBeUndefined();
  });
});

test("progress is given once, or again on demand for as long as it is not recorded", async () => {
  const { motion, runUntilMs } = await startMotion(4);
  const takeProgressSummary = (resend: boolean) => {
    const progress = motion.takeProgress(resend);
    return progress && [progress.order_id, progress.from, formatProgress(progress.items)];
  };

  runUntilMs(50);
  expect([takeProgressSummary(false), takeProgressSummary(false)]).toEqual([[6, 0, "slice 10, slice 20"], undefined]);
  motion.markRecorded(1);
  runUntilMs(75);
  expect(takeProgressSummary(false)).toEqual([6, 2, "slice 30"]);
  expect(takeProgressSummary(true)).toEqual([6, 1, "slice 20, slice 30"]);
  motion.markRecorded(2);
  expect(takeProgressSummary(true)).toEqual([6, 2, "slice 30"]);
  motion.markRecorded(3);
  expect(takeProgressSummary(true)).toBeUndefined();
});

test("an abandoned motion takes no step, no stop and no disturbance", async () => {
  const { motion, runUntilMs } = await startMotion(null);
  motion.abandon("It came too late.");
  motion.hold(STOP);
  motion.disturb(createDisturbance(1));

  expect([runUntilMs(100), motion.ended]).toEqual([0, true]);
  expect(motion.takeProgress(false)?.items).toEqual([{ kind: "abandoned", message: "It came too late." }]);
});

describe("a recovery", () => {
  /** An order to re-execute the move as far as `step`, on a simulator that is somewhere else. */
  async function startRecovery(step: number, hold_step: number | null, changes: object = {}) {
    const { simulator, setting, order, move, snapshot, clock } = await captureOrder();
    const original = new TrajectoryRecorder(simulator, move);
    if (hold_step !== null) original.advance(hold_step) ?? original.hold(STOP);
    original.advance(step);

    const recovery = { type: "recover", snapshot, step, hold_step, state_hash: original.hash, stop: STOP, ...changes };
    const motion = new PacedMotion(
      simulator,
      setting,
      { ...order, pace: 0.001, ...recovery } as OrderByType<"recover">,
      clock,
    );
    const runToEnd = () => {
      for (let burst = 0; burst < 99 && motion.runBurst(); burst++);
      return motion.takeProgress(false)?.items;
    };
    return { motion, simulator, runToEnd };
  }

  test("runs unpaced to the last recorded slice, ignoring stops and disturbances, and holds there", async () => {
    const { motion, runToEnd } = await startRecovery(60, null);
    expect([motion.runBurst(), motion.step]).toEqual([true, 25]);
    motion.hold(createStop("s2"));
    motion.disturb(createDisturbance(1));

    expect(formatProgress(runToEnd())).toBe("hold 60, slice 70, slice 80, rest 80");
    expect(motion.stop).toEqual(STOP);
  });

  test("first restores the motion's start state", async () => {
    const { simulator } = await startRecovery(60, null);

    expect(simulator.readings.pos[1]).toBe(0);
  });

  test("of a hold that had begun continues it", async () => {
    const { runToEnd } = await startRecovery(37, 27);

    expect(formatProgress(runToEnd())).toBe("slice 47, rest 47");
  });

  test.each([
    ["gives another state", { state_hash: "0".repeat(64) }, "state hash is [0-9a-f]{64}; expected 0{64}"],
    [
      "ends before the recorded step, though in the recorded state",
      { step: 500 },
      "it ended at step 138; expected 500",
    ],
  ])("that %s is abandoned", async (_, changes, cause) => {
    const { motion, runToEnd } = await startRecovery(130, null, changes);
    const message = expect.stringMatching(
      `^The interrupted motion could not be re-executed \\(${cause}\\). The machine is back where it began.$`,
    );

    expect(runToEnd()).toEqual([{ kind: "abandoned", message }]);
    expect(motion.ended).toBe(true);
  });

  test("with no state hash, after an engine upgrade, checks only the step", async () => {
    const { runToEnd } = await startRecovery(60, null, { state_hash: null });
    expect(formatProgress(runToEnd())).toBe("hold 60, slice 70, slice 80, rest 80");

    const tooLong = await startRecovery(130, null, { state_hash: null, step: 500 });
    expect(formatProgress(tooLong.runToEnd())).toBe("abandoned");
  });

  test("on a simulator that throws is abandoned with the cause", async () => {
    const { motion, simulator, runToEnd } = await startRecovery(60, null);
    simulator.step = () => {
      throw new Error("engine crashed");
    };

    expect(motion.runBurst()).toBe(false);
    expect(runToEnd()).toMatchObject([{ message: expect.stringContaining("(the simulator failed: engine crashed)") }]);
  });
});
