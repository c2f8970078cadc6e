import { expect, test } from "vitest";
import { ANA, BridgeHarness, expectRefusal } from "../../support/bridge-harness.js";

const CLOSED = { cause: "closed", message: "The bridge has shut down." };

test("an idle bridge shuts down at once, leaves no timer, and starts again with no stop", async () => {
  const harness = await BridgeHarness.start();
  await harness.advanceClock();
  await harness.runUntilSettled(harness.bridge.close(), 0);

  expect(harness.getEventTypes(2)).toEqual(["source_shut_down", "checkpointed"]);
  expect(harness.bridge.termination).toEqual(CLOSED);
  expect(harness.loggedErrors).toEqual([]);
  expect(harness.clock.fireNextTimer(60_000)).toBe(false);

  await harness.restart();
  expect(harness.state.name).toBe("idle");
});

test("a shutdown in mid-move first holds the machine and records its rest", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const proposalRef = await harness.startMove(0.8);
  await harness.advanceClock(450);
  const { seq } = harness.state.data;
  await harness.runUntilSettled(harness.bridge.close(), 0);

  expect(harness.getEventTypes(seq)).toEqual([
    "stop_latched",
    "hold_began",
    "came_to_rest",
    "stopped",
    "source_shut_down",
    "checkpointed",
  ]);
  expect(harness.state.stop).toMatchObject({ stop_id: `stop_shutdown_${seq}`, by: "bridge", code: "shutdown" });
  expect(harness.getProposalStatus(proposalRef)?.message).toBe(
    "The bridge was shut down while the machine was moving.",
  );
});

test("a shutdown does not wait for a motion whose runner is gone, which the next start brings to rest", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  await harness.startMove(0.8);
  await harness.advanceClock(450);
  harness.killRunner();
  await harness.runUntilSettled(harness.bridge.close(), 0);
  await harness.restart();

  expect(harness.getEvents("stop_latched")).toHaveLength(1);
  expect(harness.getEvents("hold_began")).toMatchObject([{ step: 40 }]);
});

test("a shutdown that cannot be recorded times out after 5 s, and the next start is unclean", async () => {
  const harness = await BridgeHarness.start();
  const clearFault = harness.log.failAppends();
  await harness.close();
  expect([harness.clock.getMonotonicMs(), harness.bridge.termination]).toEqual([5000, CLOSED]);

  clearFault();
  await harness.restart();
  expect(harness.state.stop?.code).toBe("interrupted");
});

test("a stop during shutdown is recorded, and stays latched after the restart", async () => {
  const harness = await BridgeHarness.start();
  const resume = harness.log.stallAppends("source_shut_down");
  const closing = harness.bridge.close();
  void harness.gate.stop(ANA);
  resume();
  await harness.runUntilSettled(closing);
  await harness.restart();

  expect(harness.state.data.stops).toMatchObject([{ by: "person:ana" }]);
});

test("requests that are queued at a shutdown, or come during one, are refused", async () => {
  const harness = await BridgeHarness.start();
  const resume = harness.log.stallAppends();
  void harness.gate.reset(ANA);
  const queued = harness.gate.reset(ANA);
  void harness.bridge.close();

  expect(expectRefusal(await harness.runUntilSettled(harness.gate.reset(ANA), 0))).toEqual({
    code: "offline",
    message: "The bridge is shutting down.",
  });
  resume();
  expect(expectRefusal(await harness.runUntilSettled(queued, 0))).toEqual({ code: "offline", message: CLOSED.message });
});

test("a bridge that loses ownership during shutdown sends no stop", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  await harness.startMove(0.8);
  const resume = harness.log.stallAppends("slice_applied");
  await harness.advanceClock(150);
  void harness.bridge.close();
  harness.bridge.terminate({ cause: "ownership_lost", message: "Another node has it." });
  resume();
  await harness.advanceClock();

  expect(harness.transport.getSent("stop")).toEqual([]);
});
