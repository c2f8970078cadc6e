import { describe, expect, it } from "vitest";
import { replayLog } from "../../../src/replay/replay.js";
import { AGENT, ANA, BridgeHarness, expectOk, expectRefusal } from "../../support/bridge-harness.js";
import {
  buildOffsetCommand,
  buildToolEnvelope,
  buildToolSource,
  getObservation,
  getSensorValues,
  openSource,
  startObserveOnlyHarness,
  startToolHarness,
} from "../../support/sources.js";

const PENDULUM = { adapter: "mujoco", model: "pendulum" };
const OBSERVE_ONLY_TOOL = { adapter: "machine-tool" };

describe("a free-running source", () => {
  it("catches up with the wall clock for an observer, at most once a tick", async () => {
    const harness = await startToolHarness({ pace: 2 });
    await harness.advanceClock(3250);

    expect(await getObservation(harness, 5)).toMatchObject({ step: 6, sim_time_s: 6, age_s: 0 });
    expect(harness.getEvents("ticked")).toHaveLength(1);
    await harness.advanceClock();
    expect(harness.simulator.sensors()[2]).toBe(6);
  });

  it("catches up before a request is decided, and keeps its revision", async () => {
    const harness = await startToolHarness({ pace: 1 });
    await harness.runMove(buildOffsetCommand(1));
    const { revision } = harness.state.data;
    await harness.advanceClock(10_000);

    const proposalRef = await harness.propose(buildOffsetCommand(2));
    await harness.advanceClock(40_000);
    expect(harness.state.data.revision).toBe(revision);
    await harness.approve(proposalRef);
    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ state: "verified" });
    expect(harness.state.machine.snapshot.step).toBe(50);
  });

  it("ticks rarely without observers, and loses no simulated time", async () => {
    const harness = await startToolHarness({ pace: 1 });
    await harness.advanceClock(300_000);

    expect(harness.getEvents("ticked").length).toBeLessThanOrEqual(20);
    expect(harness.state.machine.snapshot.step).toBeGreaterThan(280);
    expect((await getObservation(harness)).step).toBe(300);
  });

  it("with no pace takes one tick for each observer and none otherwise, so that a seed repeats", async () => {
    const getHashAfterFiveTicks = async (seed: number, waitMs: number) => {
      const harness = await startToolHarness({ opened: await openSource(buildToolSource({ options: { seed } })) });
      await harness.advanceClock(waitMs);
      await harness.runUntilSettled(Promise.all([1, 2, 3, 4, 5].map(() => harness.gate.observe(AGENT))));
      expect(harness.state.machine.snapshot.step).toBe(5);
      return harness.state.machine.snapshot.hash;
    };

    expect(await getHashAfterFiveTicks(7, 0)).toBe(await getHashAfterFiveTicks(7, 40_000));
    expect(await getHashAfterFiveTicks(8, 0)).not.toBe(await getHashAfterFiveTicks(7, 0));
  });

  it("pauses during a stop, reports the age of its readings, and does not catch up afterwards", async () => {
    const harness = await startToolHarness({ pace: 1 });
    await harness.callGate("stop", ANA);
    await harness.advanceClock(30_000);
    expect(await getObservation(harness)).toMatchObject({ step: 0, age_s: 30 });

    await harness.callGate("clear", ANA);
    await harness.advanceClock(2000);
    expect((await getObservation(harness)).step).toBe(2);
  });

  it("keeps running during a stop if it is observe-only", async () => {
    const harness = await startObserveOnlyHarness(OBSERVE_ONLY_TOOL);
    await harness.callGate("stop", ANA);
    expect(await getObservation(harness, 3)).toMatchObject({ step: 3, stopped: true });
  });

  it("ends with its episode, until a person resets it", async () => {
    const episode = { max_sim_time_s: 3, max_steps: 100 };
    const harness = await startToolHarness({ pace: 1, envelope: buildToolEnvelope({}, { episode }) });
    await harness.advanceClock(9000);
    expect((await getObservation(harness)).step).toBe(3);
    expect(expectRefusal(await harness.callGate("propose", AGENT, buildOffsetCommand(1))).code).toBe("episode");

    await harness.callGate("reset", ANA);
    await harness.advanceClock(1000);
    expect((await getObservation(harness)).step).toBe(1);
  });

  it("resumes from its last recorded tick after a restart, and every tick can be re-executed", async () => {
    const opened = await openSource(buildToolSource());
    const harness = await startToolHarness({ opened });
    await getObservation(harness, 7);
    await harness.callGate("change_tool", ANA);
    await harness.close();
    await harness.restart();
    expect((await getObservation(harness, 5)).step).toBe(12);

    expect(await replayLog(harness.log, { open: async () => opened })).toMatchObject({ outcome: "match" });
  });

  it("shows the approver the tick that the requester last saw", async () => {
    const harness = await startToolHarness();
    await getObservation(harness, 5);
    const { proposal_id } = await harness.propose(buildOffsetCommand(1));
    await harness.callGate("observe", ANA);

    expect(expectOk(await harness.callGate("show", ANA, { proposal_id })).seen?.observation.step).toBe(5);
  });

  it("is stopped by a fault in its simulator, even if it is observe-only, until that is cleared", async () => {
    const harness = await startObserveOnlyHarness(OBSERVE_ONLY_TOOL);
    harness.twin.warning = () => "it is on fire";
    expect(await getObservation(harness, 2)).toMatchObject({ step: 0, stopped: true });
    expect(harness.state.data.stops).toMatchObject([{ code: "fault", message: expect.stringContaining("on fire") }]);

    harness.twin.warning = () => undefined;
    await harness.callGate("clear", ANA);
    expect((await getObservation(harness)).step).toBe(1);
  });

  it("is stopped if an offset changes with no proposal", async () => {
    const harness = await startToolHarness();
    harness.twin.step = () => harness.twin.tools.setOffset(0, 9);
    await getObservation(harness);

    expect(harness.state.stop?.message).toContain("tool_1 changed with no proposal");
    expect(harness.getEvents("ticked")).toEqual([]);
  });

  it("records nothing while the log is down, and answers observers with what it has", async () => {
    const harness = await startToolHarness();
    await getObservation(harness, 2);
    harness.log.append = () => Promise.reject(new Error("disk full"));

    expect((await getObservation(harness, 2)).step).toBe(2);
    expect(harness.simulator.sensors()[2]).toBe(2);
  });

  it("is what a MuJoCo model becomes when it is only observed", async () => {
    const harness = await startObserveOnlyHarness(PENDULUM, { pace: 1 });
    await harness.advanceClock(700);
    const { entities, sensors, sim_time_s } = await getObservation(harness);

    // Half a period of a 0.5 m pendulum swinging 0.5 rad is 0.72 s.
    expect(sim_time_s).toBe(0.7);
    expect(entities[0].pos).toBeCloseTo(-0.498, 2);
    expect(getSensorValues({ sensors }).bob_x).toBeCloseTo(-0.5 * Math.sin(entities[0].pos), 9);
    expect(getSensorValues({ sensors }).angle).toBe(entities[0].pos);
  });
});

describe("window_s", () => {
  const findStatistic = (reply, id: string, quantity = "value") =>
    reply.window.readings.find((each) => each.id === id && each.quantity === quantity);

  it("summarises the ticks that nobody observed, too", async () => {
    const harness = await startToolHarness({ pace: 1 });
    await harness.advanceClock(100_000);
    const reply = await getObservation(harness, 1, { window_s: 40 });

    expect(reply.window).toMatchObject({ from_sim_time_s: 60, to_sim_time_s: 100 });
    expect(findStatistic(reply, "tool_age")).toMatchObject({
      samples: 41,
      min: 60,
      max: 100,
      mean: 80,
      trend_per_s: 1,
      age_s: 0,
    });
    expect(findStatistic(reply, "tool_1", "pos")).toMatchObject({ unit: "um", mean: 0, trend_per_s: 0 });
  });

  it("leaves unknown readings out rather than count them as 0", async () => {
    const harness = await startToolHarness();
    expect(findStatistic(await getObservation(harness, 2, { window_s: 60 }), "measured_error")).toMatchObject({
      samples: 0,
      mean: null,
      age_s: null,
    });

    const reply = await getObservation(harness, 3, { window_s: 60 });
    const mean = expect.closeTo(getSensorValues(reply).measured_error, 5);
    expect(findStatistic(reply, "measured_error")).toMatchObject({ samples: 1, mean, trend_per_s: null });
  });

  it("covers an arm's slices, and forgets them at a reset", async () => {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.5);
    const moved = findStatistic(await getObservation(harness, 1, { window_s: 600 }), "joint_1", "pos");
    expect(moved).toMatchObject({
      min: 0,
      max: expect.closeTo(0.5, 1),
      samples: harness.getEvents("slice_applied").length + 1,
    });

    await harness.callGate("reset", ANA);
    expect(findStatistic(await getObservation(harness, 1, { window_s: 600 }), "joint_1", "pos")).toMatchObject({
      samples: 1,
      max: 0,
    });
  });

  it("holds a bounded number of samples", async () => {
    const harness = await startToolHarness({ pace: 50 });
    await harness.advanceClock(600_000);
    const reply = await getObservation(harness, 1, { window_s: 86_400 });

    expect(reply.step).toBe(30_000);
    expect(findStatistic(reply, "tool_age").samples).toBeGreaterThanOrEqual(10_000);
    expect(findStatistic(reply, "tool_age").samples).toBeLessThan(10_100);
  });

  it("needs the analyse level", async () => {
    const harness = await startObserveOnlyHarness(OBSERVE_ONLY_TOOL, { policy: { capability: "observe" } });
    expect(expectRefusal(await harness.callGate("observe", AGENT, { window_s: 5 })).code).toBe("capability");
  });
});
