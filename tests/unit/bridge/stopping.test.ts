import { expect, test } from "vitest";
import { PROTOCOL_VERSION } from "../../../src/protocol/runner-messages.js";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
} from "../../support/bridge-harness.js";
import { createStop } from "../../support/orders.js";

async function startPartialMove() {
  const harness = await BridgeHarness.start({ pace: 1 });
  const proposalRef = await harness.startMove(0.8);
  await harness.advanceClock(450);
  return { harness, proposalRef };
}

const getStopIds = (harness: BridgeHarness) => harness.getEvents("stop_latched").map(({ stop_id }) => stop_id);

test("a stop during a motion resolves once the rest state is recorded, without waiting for a heartbeat", async () => {
  const { harness, proposalRef } = await startPartialMove();
  const { seq } = harness.state.data;

  expect(expectOk(await harness.runUntilSettled(harness.gate.stop(ANA), 0))).toMatchObject({
    held: true,
    recorded: true,
  });
  expect(harness.getEventTypes(seq)).toEqual(["stop_latched", "hold_began", "came_to_rest", "stopped"]);
  expect(harness.getEvents("hold_began")).toMatchObject([{ step: 45, code: "stopped" }]);
  expect(harness.getProposalStatus(proposalRef)).toMatchObject({
    state: "stopped",
    code: "stopped",
    message: "person:ana stopped it.",
  });
});

test("an unacknowledged stop is recorded, resolves after 1 s with held: false, and is resent every 50 ms", async () => {
  const harness = await BridgeHarness.start();
  const clearFault = harness.transport.drop("stop");

  expect(expectOk(await harness.callGate("stop", ANA))).toMatchObject({ held: false, recorded: true });
  expect([harness.clock.getMonotonicMs(), harness.transport.getSent("stop").length]).toEqual([1000, 20]);

  clearFault();
  await harness.advanceClock(1000);
  expect(harness.transport.getSent("stop")).toHaveLength(21);
  expect(getStopIds(harness)).toHaveLength(1);
});

test("a stop holds the machine while an append hangs, and is recorded when the log comes back", async () => {
  const { harness, proposalRef } = await startPartialMove();
  const resume = harness.log.stallAppends();

  expect(expectOk(await harness.callGate("stop", ANA))).toMatchObject({ held: true, recorded: false });
  expect(Math.abs(harness.simulator.readings.vel[0] as index)).toBeLessThan(0.01);
  resume();
  expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ code: "stopped" });
});

test("a stop whose append fails resolves immediately, and is recorded once after the log recovers", async () => {
  const harness = await BridgeHarness.start();
  const clearFault = harness.log.failAppends();

  const { stop_id, ...receipt } = expectOk(await harness.runUntilSettled(harness.gate.stop(ANA), 0));
  expect(receipt).toMatchObject({ held: true, recorded: false });
  clearFault();
  await harness.advanceClock(2000);
  expect(getStopIds(harness).filter((id) => id === stop_id)).toHaveLength(1);
});

test("an acknowledged stop resolves as soon as its append fails", async () => {
  const harness = await BridgeHarness.start();
  const append = Promise.withResolvers<void>();
  harness.log.append = () => append.promise;
  const stopping = harness.gate.stop(ANA);
  await harness.advanceClock();
  append.reject(new Error("the disk is full"));

  expect(expectOk(await harness.runUntilSettled(stopping, 0))).toMatchObject({ held: true, recorded: false });
});

test("a stop that was stored though its append failed is not recorded twice", async () => {
  const harness = await BridgeHarness.start();
  const clearFault = harness.log.loseReplies();
  harness.log.getHead = () => Promise.reject(new Error("no route"));
  const { stop_id } = expectOk(await harness.callGate("stop", ANA));
  clearFault();
  await harness.advanceClock(2000);

  expect(getStopIds(harness).filter((id) => id === stop_id)).toHaveLength(1);
});

test("a terminated bridge still sends a stop to the runner, but does not record it", async () => {
  const { harness } = await startPartialMove();
  const { seq } = harness.state.data;
  harness.bridge.terminate({ cause: "ownership_lost", message: "Another node has it." });

  expect(expectOk(await harness.runUntilSettled(harness.gate.stop(ANA), 0))).toMatchObject({
    held: true,
    recorded: false,
  });
  expect(harness.getEvents()).toHaveLength(seq);
});

test("a stop does not wait for a dry run, whose proposal is then refused", async () => {
  const harness = await BridgeHarness.start();
  harness.transport.drop("dry_run");
  const proposing = harness.gate.propose(AGENT, buildMoveArgs(0.5));
  await harness.advanceClock();

  expect(expectOk(await harness.runUntilSettled(harness.gate.stop(ANA), 0))).toMatchObject({
    held: true,
    recorded: true,
  });
  expect(expectRefusal(await harness.runUntilSettled(proposing, 0)).code).toBe("stopped");
});

test("a prediction in the same report as a stop creates no proposal", async () => {
  const harness = await BridgeHarness.start();
  harness.transport.intercept((message) =>
    message.type === "report" && message.dry_run ? { ...message, unrecorded_stops: [createStop("remote_1")] } : message,
  );

  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.5))).code).toBe("stopped");
});

test("an approval that is queued when a stop arrives is decided after it", async () => {
  const harness = await BridgeHarness.start({ checkpointInterval: 3 });
  const resume = harness.log.stallAppends("checkpointed");
  const proposalRef = await harness.propose(0.5);
  const approving = harness.gate.approve(ANA, proposalRef);
  void harness.gate.stop(BEN);
  resume();

  expect(expectRefusal(await harness.runUntilSettled(approving)).code).toBe("stopped");
  expect(harness.transport.getSent("move")).toEqual([]);
});

test("a stop during the append of an approval invalidates its order", async () => {
  const harness = await BridgeHarness.start();
  const proposalRef = await harness.propose(0.5);
  const resume = harness.log.stallAppends("approved");
  void harness.gate.approve(ANA, proposalRef);
  void harness.gate.stop(BEN);
  await harness.advanceClock();
  resume();

  expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ state: "stopped", code: "stopped" });
  expect(harness.transport.getSent("move")).toMatchObject([{ stop_id: null }]);
  expect(harness.getEvents("slice_applied")).toEqual([]);
  expect(harness.simulator.readings.pos[0]).toBe(0);
});

test("a stop that another node sent to the runner is recorded once, and confirmed immediately", async () => {
  const harness = await BridgeHarness.start();
  const resume = harness.log.stallAppends();
  void harness.gate.reset(ANA);
  for (const id of ["remote_1", "remote_1", "remote_2"])
    harness.transport.inject({ v: PROTOCOL_VERSION, type: "stop", stop: createStop(id) });
  await harness.advanceClock();
  resume();
  await harness.advanceClock();

  expect(getStopIds(harness)).toEqual(["remote_1", "remote_2"]);
  expect(harness.transport.getSent("report").at(-1)).toMatchObject({ stop_id: "remote_2", unrecorded_stops: [] });
});

test("a burst of stops is recorded 32 per commit, and every receipt has recorded: true", async () => {
  const { harness } = await startPartialMove();
  const answers = await harness.runUntilSettled(Promise.all(Array.from({ length: 70 }, () => harness.gate.stop(ANA))));

  expect(answers.filter((answer) => expectOk(answer).recorded && expectOk(answer).held)).toHaveLength(70);
  expect(
    harness.log.commits.flatMap((commit) => (commit[0]?.type === "stop_latched" ? [commit.length] : [])).slice(0, 4),
  ).toEqual([1, 32, 32, 5]);
});

test("of more than 1024 stops that wait for the log, the first and the latest are recorded", async () => {
  const harness = await BridgeHarness.start();
  harness.transport.drop("stop");
  const resume = harness.log.stallAppends();
  void harness.gate.reset(ANA);
  for (let index = 1; index <= 1025; index++) void harness.bridge.stop(createStop(`s${index}`));
  resume();
  await harness.advanceClock();

  const ids = getStopIds(harness);
  expect([ids.length, ids[0], ids[1], ids.at(-1)]).toEqual([1024, "s1", "s3", "s1025"]);
});

test("a clear waits until the runner acknowledges the stop, without blocking proposals", async () => {
  const harness = await BridgeHarness.start();
  const release = harness.transport.delay("stop");
  await harness.callGate("stop", ANA);
  expectOk(await harness.runUntilSettled(harness.gate.reset(ANA), 0));
  const clearing = harness.gate.clear(ANA);

  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1))).code).toBe("stopped");
  release();
  expectOk(await harness.runUntilSettled(clearing, 0));
  expect(await harness.runMove(0.1)).toMatchObject({ code: "verified" });
});

test("a clear does not wait for a detached runner", async () => {
  const harness = await BridgeHarness.start();
  harness.killRunner();
  await harness.callGate("stop", ANA);

  expect(expectRefusal(await harness.runUntilSettled(harness.gate.clear(ANA), 0)).code).toBe("offline");
});

test("a stop that the runner receives after it was recorded is confirmed immediately", async () => {
  const harness = await BridgeHarness.start();
  const release = harness.transport.delay("stop");
  void harness.gate.stop(ANA);
  void harness.gate.stop(BEN);
  await harness.advanceClock();
  harness.transport.inject({ v: PROTOCOL_VERSION, type: "stop", stop: createStop("remote_1") });
  release();

  await harness.advanceClock();
  expect(harness.transport.getSent("report").at(-1)?.unrecorded_stops).toEqual([]);
});
