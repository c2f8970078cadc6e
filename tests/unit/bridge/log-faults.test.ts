import { expect, test } from "vitest";
import { verifyLog } from "../../../src/log/verify.js";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
} from "../../support/bridge-harness.js";

const DISK_FULL = "The log could not be written, so nothing moves: the disk is full";

test("while appends fail, every queued request is refused and the error is logged once", async () => {
  const harness = await BridgeHarness.start();
  harness.log.failAppends();
  const answers = await harness.runUntilSettled(Promise.all([harness.gate.reset(ANA), harness.gate.reset(BEN)]), 0);
  await harness.advanceClock(3000);

  expect(answers.map(expectRefusal)).toEqual([0, 1].map(() => ({ code: "log_unavailable", message: DISK_FULL })));
  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1))).code).toBe("log_unavailable");
  expect(harness.loggedErrors).toEqual([DISK_FULL]);
  expect(await harness.source.getStatus()).toMatchObject({ trouble: DISK_FULL });
});

test("after the log recovers, a new epoch starts with a latched stop", async () => {
  const harness = await BridgeHarness.start();
  const clearFault = harness.log.failAppends();
  await harness.callGate("reset", ANA);
  clearFault();
  await harness.advanceClock(1500);

  expect(harness.getEvents().slice(2)).toMatchObject([
    { type: "source_interrupted", code: "log_fault", message: DISK_FULL },
    { type: "stop_latched", code: "interrupted" },
    { type: "runner_attached" },
  ]);
  expect(await harness.source.getStatus()).toMatchObject({ state: "stopped", trouble: null });
  expectOk(await harness.callGate("clear", ANA));
  expect(await harness.runMove(0.2)).toMatchObject({ code: "verified" });
});

test("a failed append is retried at each heartbeat, not at each runner report", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  await harness.startMove(0.8);
  let attemptCount = 0;
  harness.log.append = () => Promise.reject(new Error(`attempt ${++attemptCount}`));
  await harness.runUntil(() => attemptCount === 1);
  const sent = harness.transport.sent.length;
  await harness.advanceClock(40);
  void harness.bridge.waitUntil(() => false, 0);
  harness.transport.inject(harness.transport.getSent("report").at(-1) as never);
  await harness.advanceClock();

  expect(attemptCount).toBe(1);
  expect(harness.transport.sent.slice(sent).filter(({ type }) => type !== "report")).toEqual([]);
  await harness.advanceClock(500);
  expect(attemptCount).toBe(2);
});

test("a log that fails in mid-move leaves the machine at its last recorded slice, and counts the steps discarded", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const proposalRef = await harness.startMove(0.8);
  await harness.advanceClock(350);
  const clearFault = harness.log.failAppends();
  await harness.advanceClock(1000);
  clearFault();

  expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ state: "stopped", code: "interrupted" });
  expect(harness.getEvents("hold_began")).toMatchObject([{ step: 30 }]);
  expect(harness.getEvents("runner_attached")[1]?.discarded_steps).toBeGreaterThan(20);
  expect(await verifyLog(harness.log)).toMatchObject({ ok: true });
});

test("an approval that was stored though its append failed is never ordered", async () => {
  const harness = await BridgeHarness.start();
  const proposalRef = await harness.propose(0.5);
  const clearFault = harness.log.loseReplies();
  harness.log.getHead = () => Promise.reject(new Error("no route"));
  const watching = harness.bridge.waitUntil(() => harness.getProposalStatus(proposalRef)?.state === "applying", 10_000);
  expect(expectRefusal(await harness.approve(proposalRef)).code).toBe("log_unavailable");
  clearFault();

  await harness.runUntilSettled(watching, 1000);
  expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ state: "stopped", code: "interrupted" });
  expect(harness.transport.getSent("move")).toEqual([]);
  expect(harness.simulator.readings.pos[0]).toBe(0);
});

test("a runner that has seen more than the log holds shows a lost tail, and nothing moves", async () => {
  const harness = await BridgeHarness.start();
  await harness.close();
  await harness.restart();
  await harness.runMove(0.2);
  await harness.advanceClock(500);
  const { seq } = harness.state.data;
  harness.crash();

  const truncated = await BridgeHarness.create({ clock: harness.clock });
  truncated.runner = harness.runner;
  await truncated.startBridge();
  harness.transport = truncated.transport;
  await truncated.advanceClock();

  const message = `The log of arm is broken at event 2: the runner has seen event ${seq}.`;
  expect(truncated.bridge.termination).toEqual({ cause: "corrupt_log", message });
  expect(truncated.transport.getSent("stop")).toMatchObject([
    { stop: { stop_id: "stop_broken_1", by: "bridge", code: "fault", message } },
  ]);
  expect(expectRefusal(await truncated.callGate("propose", ANA, buildMoveArgs(0.1)))).toEqual({
    code: "log_unavailable",
    message,
  });
  expect(truncated.loggedErrors).toEqual([message]);
});
