import { expect, test } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import { ANA, BridgeHarness, expectOk } from "../../support/bridge-harness.js";

const hashSimulatorState = (harness: BridgeHarness) => sha256(harness.simulator.save());

test("the bridge polls its runner every 500 ms when idle, and every 50 ms when busy", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const countPollsDuring = async (durationMs: number) => {
    const getPollCount = () => harness.transport.getSent("recorded").filter(({ poll }) => poll).length;
    const before = getPollCount();
    await harness.advanceClock(durationMs);
    return getPollCount() - before;
  };

  await harness.advanceClock(50);
  expect(await countPollsDuring(2000)).toBe(4);
  await harness.startMove(0.8);
  expect(await countPollsDuring(1000)).toBe(20);
  harness.killRunner();
  await harness.advanceClock(50);
  const hellos = harness.transport.getSent("hello").length;
  await harness.advanceClock(2000);
  expect(harness.transport.getSent("hello").length - hellos).toBe(4);
});

test("each slice is confirmed once it is durable, until the motion ends", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const proposalRef = await harness.startMove(0.1);
  await harness.runUntilEnded(proposalRef);
  const counts = harness.transport.getSent("recorded").flatMap(({ poll, count }) => (poll ? [] : [count]));

  expect(counts).toEqual(
    Array.from({ length: harness.getEvents("slice_applied").length - 1 }, (_, index) => index + 1),
  );
});

test("a reset and a disturbance reach the simulator, the disturbance immediately during a motion", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const push = { joint: "joint_1", torque: 0.1, duration_s: 0.1 };
  expectOk(await harness.callGate("disturb", ANA, push));
  expect(harness.transport.getSent("disturb")).toEqual([]);

  const proposalRef = await harness.startMove(0.3);
  await harness.advanceClock(250);
  expectOk(await harness.callGate("disturb", ANA, push));
  await harness.runUntilEnded(proposalRef);
  expect(harness.getEvents("disturbance_began").map(({ from_step }) => from_step)).toEqual([0, 25]);
  expect(harness.transport.getSent("restore")).toHaveLength(1);

  expectOk(await harness.callGate("reset", ANA));
  await harness.advanceClock();
  expect(hashSimulatorState(harness)).toBe(harness.state.machine.home.hash);
});
