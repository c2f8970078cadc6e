import { expect, test } from "vitest";
import { buildTerminationRefusal, isFatalTermination } from "../../../src/bridge/termination.js";
import { sha256 } from "../../../src/events/digest.js";
import { PROTOCOL_VERSION } from "../../../src/protocol/runner-messages.js";
import { AGENT, ANA, BridgeHarness, buildMoveArgs, expectOk, expectRefusal } from "../../support/bridge-harness.js";

test.each([
  ["closed", "offline", false],
  ["ownership_lost", "offline", false],
  ["corrupt_log", "log_unavailable", true],
  ["internal_error", "internal", true],
] as const)("termination cause %s has refusal code %s, and is fatal: %s", (cause, code, isFatal) => {
  const reason = { cause, message: "It has ended.", stack: "at somewhere" };

  expect([buildTerminationRefusal(reason).error, isFatalTermination(reason)]).toEqual([
    { code, message: "It has ended." },
    isFatal,
  ]);
});

test("an owner that finds a later source_started terminates and appends nothing more", async () => {
  const previous = await BridgeHarness.start();
  const competitor = await BridgeHarness.start({ log: previous.log, clock: previous.clock });
  const message = "Another node has taken this source over.";

  expect(expectRefusal(await previous.callGate("reset", ANA)).code).toBe("log_unavailable");
  await previous.advanceClock(1000);
  expect(previous.bridge.termination).toEqual({ cause: "ownership_lost", message });
  expect(expectRefusal(await previous.callGate("reset", ANA))).toEqual({ code: "offline", message });
  expect(previous.loggedErrors.slice(1)).toEqual([message]);
  expect(previous.transport.getSent("stop")).toEqual([]);
  expect(competitor.getEvents()).toHaveLength(competitor.state.data.seq);
});

test("an owner whose runner has a newer epoch terminates without sending a stop", async () => {
  const harness = await BridgeHarness.start();
  const { bridge, transport, runner } = harness;
  await harness.restart();
  transport.inject({
    v: PROTOCOL_VERSION,
    type: "rejected",
    runner: transport.getSent("report")[0]?.runner as string,
    epoch: 1,
    cause: "epoch",
    seq: 3,
  });
  await harness.advanceClock();

  expect(runner).not.toBe(harness.runner);
  expect(bridge.termination?.cause).toBe("ownership_lost");
  expect(transport.getSent("stop")).toEqual([]);
});

test("an internal error refuses the request, stops the machine and terminates the bridge", async () => {
  const harness = await BridgeHarness.start();
  const allowedStop = harness.bridge.submit({ by: ANA, request: { kind: "stop", arguments: {} } });

  expect(expectRefusal(await harness.runUntilSettled(allowedStop))).toEqual({
    code: "internal",
    message: "The bridge failed.",
  });
  const message = "The bridge failed. Its process log says why.";
  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1)))).toEqual({
    code: "internal",
    message,
  });
  expect(harness.loggedErrors).toEqual([expect.stringMatching(/^Error: A stop that is allowed .*\n +at /)]);
  expect(harness.transport.getSent("stop")).toHaveLength(1);
});

test("a wait for a proposal is refused after a fatal error, so that callers stop polling", async () => {
  const harness = await BridgeHarness.start();
  const { proposal } = expectOk(await harness.callGate("propose", AGENT, buildMoveArgs(0.1)));
  await harness.runUntilSettled(harness.bridge.submit({ by: ANA, request: { kind: "stop", arguments: {} } }));

  const args = { proposal_id: proposal.proposal_id, wait_s: 30 };
  expect(expectRefusal(await harness.callGate("observe", AGENT, args)).code).toBe("internal");
});

test("termination refuses the proposal in its dry run, and the first reason is kept", async () => {
  const harness = await BridgeHarness.start();
  harness.transport.drop("dry_run");
  const proposing = harness.gate.propose(AGENT, buildMoveArgs(0.1));
  await harness.advanceClock();
  harness.bridge.terminate({ cause: "ownership_lost", message: "The lease has expired." });

  expect(expectRefusal(await harness.runUntilSettled(proposing, 0))).toEqual({
    code: "offline",
    message: "The lease has expired.",
  });
  await harness.close();
  expect(harness.bridge.termination?.cause).toBe("ownership_lost");
  expect(harness.clock.fireNextTimer(60_000)).toBe(false);
});

test("after termination during a commit, no order is sent and nothing more is appended", async () => {
  const harness = await BridgeHarness.start({ checkpointInterval: 5 });
  const proposalRef = await harness.propose(0.5);
  const resume = harness.log.stallAppends();
  void harness.gate.approve(ANA, proposalRef);
  void harness.gate.stop(ANA);
  harness.bridge.terminate({ cause: "ownership_lost", message: "The lease has expired." });
  resume();
  await harness.advanceClock(1000);

  expect(harness.getEventTypes().at(-1)).toBe("move_started");
  expect(harness.transport.getSent("move")).toEqual([]);
});

test.each([
  ["a proposal that has expired", { policy: { proposal_ttl_s: 1 } }],
  ["a checkpoint that is due", { checkpointInterval: 4 }],
])("after termination during a loop iteration, the bridge does not record %s", async (_, options) => {
  const harness = await BridgeHarness.start(options);
  await harness.propose(0.5);
  const resume = harness.log.stallAppends();
  void harness.gate.stop(ANA);
  await harness.advanceClock(1000);
  harness.bridge.terminate({ cause: "ownership_lost", message: "The lease has expired." });
  resume();
  await harness.advanceClock(1000);

  expect(harness.getEventTypes().at(-1)).toBe("stop_latched");
  expect(await harness.log.getBlob(sha256(harness.state.toCheckpoint()))).toBeUndefined();
  expect(harness.loggedErrors).toEqual(["The lease has expired."]);
});
