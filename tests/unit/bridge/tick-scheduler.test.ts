import { describe, expect, test } from "vitest";
import { runToCompletion } from "../../../src/planning/work.js";
import { AGENT, ANA, BridgeHarness, expectOk, type HarnessOptions } from "../../support/bridge-harness.js";
import { buildLatheOptions, buildOffsetArgs, createLathe } from "../../support/lathe.js";

// The lathe runs 20 steps per second, and a tick is 2 steps.
const startLathe = (options: HarnessOptions = {}) =>
  BridgeHarness.start({ ...buildLatheOptions(), pace: 1, ...options });
const getTickedSteps = (harness: BridgeHarness) => harness.getEvents("ticked").map(({ snapshot }) => snapshot.step);
const summarizeWindow = ({ bridge, state }: BridgeHarness) =>
  runToCompletion(bridge.recentReadings.summarizeWindow(state.machine.description, 600, 0));
const countSamples = (harness: BridgeHarness) => summarizeWindow(harness).readings[0].samples;

describe("a free-running source is advanced", () => {
  test("by the whole ticks that are due at its pace, once for concurrent observers", async () => {
    const harness = await startLathe({ pace: 2 });
    await harness.advanceClock(170);
    const { clock } = harness;
    const startMs = clock.getMonotonicMs();
    const replies = await harness.runUntilSettled(Promise.all([1, 2, 3].map(() => harness.gate.observe(AGENT))));

    expect(replies.map((reply) => expectOk(reply).step)).toEqual([6, 6, 6]);
    expect([getTickedSteps(harness), clock.getMonotonicMs()]).toEqual([[6], startMs]);
    expect(harness.transport.getSent("restore").at(-1)?.snapshot.step).toBe(6);
  });

  test("before requests are decided", async () => {
    const harness = await startLathe();
    await harness.advanceClock(300);
    const resume = harness.log.stallAppends();
    void harness.gate.clear(AGENT);
    await harness.advanceClock(100);
    const requests = [harness.gate.clear(ANA), harness.gate.propose(AGENT, buildOffsetArgs(1))];
    resume();
    await harness.runUntilSettled(Promise.all(requests));

    expect([getTickedSteps(harness), harness.getEvents("proposed")[0].plan.start_step]).toEqual([[6, 8], 8]);
  });

  test("every 15 s when it has no observer", async () => {
    const harness = await startLathe({ pace: 0.1 });
    await harness.advanceClock(1000);
    await harness.observe();
    await harness.advanceClock(31_000);

    expect(getTickedSteps(harness)).toEqual([2, 32, 62]);
  });

  test("less often if that would write more than 10 MB a day", async () => {
    const opened = createLathe();
    const { createSimulator } = opened.device;
    opened.device.createSimulator = () => {
      const simulator = createSimulator();
      const save = () => Buffer.concat([simulator.save(), Buffer.alloc(1500)]);
      return { ...simulator, save, restore: (bytes) => simulator.restore(bytes.subarray(0, 24)) };
    };
    const harness = await startLathe({ opened, pace: 0.1 });
    await harness.advanceClock(40_000);

    // Each event is about 2.5 kB, which is 21.5 s of the storage budget.
    expect(getTickedSteps(harness)).toEqual([30, 72]);
  });

  test("by one tick for each observer, and by nothing else, when there is no pace", async () => {
    const harness = await startLathe({ pace: null });
    await harness.advanceClock(16_000);
    await harness.runUntilSettled(Promise.all([1, 2, 3].map(() => harness.gate.observe(AGENT))));

    expect(getTickedSteps(harness)).toEqual([2, 4, 6]);
  });

  test("in real time if it is a live feed, regardless of pace", async () => {
    const harness = await startLathe({ opened: createLathe({ feed: "live" }), pace: null });
    await harness.advanceClock(500);

    expect((await harness.observe()).step).toBe(10);
  });

  test("separately for a tool change, at the step of the change, before the observer's tick", async () => {
    const harness = await startLathe({ pace: null });
    const resume = harness.log.stallAppends();
    void harness.gate.change_tool(ANA, { tool: "drill" });
    await harness.advanceClock();
    const observing = harness.gate.observe(AGENT);
    resume();

    expect(expectOk(await harness.runUntilSettled(observing)).step).toBe(2);
    expect(harness.getEvents("ticked")).toMatchObject([{ snapshot: { step: 0 }, changed_tools: ["drill"] }, {}]);
  });
});

describe("missed ticks are skipped", () => {
  test("after a stop, during which an observer immediately gets the readings and their age", async () => {
    const harness = await startLathe();
    await harness.callGate("stop", ANA);
    await harness.advanceClock(3000);
    expect(await harness.observe()).toMatchObject({ step: 0, age_s: 3 });

    await harness.callGate("clear", ANA);
    await harness.advanceClock(200);
    expect((await harness.observe()).step).toBe(4);
  });

  test("after a reset", async () => {
    const harness = await startLathe();
    await harness.advanceClock(3000);
    await harness.propose(buildOffsetArgs(1));
    await harness.callGate("reset", ANA);
    await harness.advanceClock(200);

    expect((await harness.observe()).step).toBe(4);
  });

  test("after the simulator lags, although a partial tick is otherwise carried over", async () => {
    const harness = await startLathe();
    const removeInterceptor = harness.transport.intercept((message) =>
      message.type === "advance" ? { ...message, until_step: 2 } : message,
    );
    await harness.advanceClock(1000);
    await harness.observe();
    removeInterceptor();

    for (const delayMs of [150, 150]) await harness.advanceClock(delayMs).then(() => harness.observe());
    expect(getTickedSteps(harness)).toEqual([2, 4, 8]);
  });
});

describe("the buffered readings", () => {
  test("include every tick, and are summarized if window_s is given", async () => {
    const harness = await startLathe();
    await harness.advanceClock(500);

    expect((await harness.observe(1, { window_s: 60 })).window?.readings.at(-1)).toMatchObject({ samples: 6, mean: 5 });
    expect(await harness.observe()).not.toHaveProperty("window");
  });

  test("include every slice of an arm, and are cleared by a reset or a new owner", async () => {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.1);
    expect(countSamples(harness)).toBe(harness.getEvents("slice_applied").length + 1);

    await harness.close();
    await harness.startBridge();
    expect(countSamples(harness)).toBe(1);

    harness.startRunner();
    await harness.runUntilReady();
    await harness.callGate("reset", ANA);
    expect(summarizeWindow(harness).to_sim_time_s).toBe(0);
  });

  test("are not requested, buffered or served below the analyse capability", async () => {
    const harness = await startLathe({ policy: { capability: "observe" } });
    await harness.advanceClock(500);
    await harness.observe();

    expect([harness.transport.getSent("advance")[0].sampled, countSamples(harness)]).toEqual([false, 0]);
    expect(await harness.callGate("observe", AGENT, { window_s: 5 })).toMatchObject({ error: { code: "capability" } });
  });
});

describe("failed advances", () => {
  test("latch a stop after a simulator fault, and are not retried", async () => {
    const harness = await startLathe({ pace: null });
    harness.twin.warning = () => "it is on fire";
    await harness.observe(3);

    expect(harness.state.data.stops).toMatchObject([
      { by: "runner", code: "fault", message: "While free-running, the simulator failed: it is on fire" },
    ]);
    expect(harness.transport.getSent("advance")).toHaveLength(1);
  });

  test("are not recorded after an invalid report, and latch a stop", async () => {
    const harness = await startLathe({ pace: null });
    harness.twin.step = () => harness.twin.tools.setOffset(0, 9);
    await harness.observe();

    expect(harness.state.stop?.message).toContain(
      "The runner's report is invalid: the offset of drill changed with no proposal.",
    );
    expect(getTickedSteps(harness)).toEqual([]);
  });

  test("latch a stop only after two consecutive runner exits", async () => {
    const harness = await startLathe({ pace: null });
    const killRunnerDuringAdvance = async () => {
      const clearFault = harness.transport.drop("advance");
      void harness.gate.observe(AGENT);
      await harness.advanceClock();
      harness.killRunner();
      await harness.advanceClock();
      clearFault();
      harness.startRunner();
      await harness.runUntilReady();
      return harness.state.stop?.message;
    };

    await killRunnerDuringAdvance();
    await harness.observe();
    expect([await killRunnerDuringAdvance(), await killRunnerDuringAdvance()]).toEqual([
      undefined,
      "The simulator keeps hanging or crashing as it runs.",
    ]);
  });

  test("never latch a fault if a stop cancelled them, and queued requests are decided after the stop", async () => {
    const harness = await startLathe();
    const proposalRef = await harness.propose(buildOffsetArgs(1));

    for (const _ of [1, 2]) {
      await harness.advanceClock(200);
      const clearFault = harness.transport.drop("advance");
      const approving = harness.gate.approve(ANA, proposalRef);
      await harness.advanceClock();
      await harness.callGate("stop", ANA);
      clearFault();

      expect(await harness.runUntilSettled(approving)).toMatchObject({ error: { code: "stopped" } });
      await harness.callGate("clear", ANA);
    }
    expect(harness.getEvents("stop_latched").map(({ code }) => code)).toEqual(["stopped", "stopped"]);
  });

  test("delay an observer by at most 1.5 s, and not at all when appends fail", async () => {
    const measureWaitMs = async (fault: (harness: BridgeHarness) => unknown) => {
      const harness = await startLathe({ pace: null });
      fault(harness);
      const startMs = harness.clock.getMonotonicMs();
      expect((await harness.observe(2)).step).toBe(0);
      return (harness.clock.getMonotonicMs() - startMs) / 2;
    };

    expect(await measureWaitMs((harness) => harness.transport.drop("advance"))).toBe(1500);
    expect(await measureWaitMs((harness) => harness.log.failAppends())).toBe(0);
  });
});

test("observers do not trigger retries of a failed append", async () => {
  const harness = await startLathe({ pace: null });
  harness.log.failAppends();
  await harness.observe();
  const { seq } = harness.state.data;
  let readCount = 0;
  const read = harness.log.read.bind(harness.log);
  harness.log.read = (...range) => ++readCount && read(...range);
  await harness.observe(3);

  expect([readCount, harness.state.data.seq]).toEqual([0, seq]);
});
