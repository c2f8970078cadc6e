import { expect, test } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import {
  AGENT,
  ANA,
  BridgeHarness,
  buildMoveArgs,
  expectRefusal,
  openBuiltinModel,
} from "../../support/bridge-harness.js";

const hashSimulatorState = (harness: BridgeHarness) => sha256(harness.simulator.save());

test.each(["dry_run", "move", "report", "recorded"] as const)(
  "a lost %s is resent within one heartbeat",
  async (type) => {
    const harness = await BridgeHarness.start();
    await harness.advanceClock(50);
    let matchCount = 0;
    harness.transport.drop((message) => message.type === type && matchCount++ === 0);

    expect(await harness.runMove(0.5)).toMatchObject({ code: "verified" });
    expect(harness.clock.getMonotonicMs()).toBeLessThanOrEqual(100);
    expect(hashSimulatorState(harness)).toBe(harness.getEvents("proposed")[0]?.preview.end_hash);
  },
);

test("a move runs once when every message is doubled", async () => {
  const harness = await BridgeHarness.start({ pace: 4 });
  harness.transport.intercept((message) => {
    harness.transport.inject(message);
    return message;
  });

  expect(await harness.runMove(0.5)).toMatchObject({ code: "verified" });
  expect(hashSimulatorState(harness)).toBe(harness.getEvents("proposed")[0]?.preview.end_hash);
});

test("a runner that exits while the source is idle is replaced at the recorded state, with no stop", async () => {
  const harness = await BridgeHarness.start();
  await harness.runMove(0.5);
  const { seq } = harness.state.data;
  harness.killRunner("out of memory");
  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1))).code).toBe("offline");

  harness.startRunner();
  await harness.advanceClock(1000);
  expect(harness.getEventTypes(seq)).toEqual(["source_interrupted", "request_refused", "runner_attached"]);
  expect(harness.loggedErrors).toEqual(["The runner ended: out of memory"]);
  expect(harness.transport.getSent("stop")).toEqual([]);
  expect(hashSimulatorState(harness)).toBe(harness.state.machine.snapshot.hash);
});

test("a proposal is refused if the runner exits during its dry run", async () => {
  const harness = await BridgeHarness.start();
  harness.transport.drop("dry_run");
  const proposing = harness.gate.propose(AGENT, buildMoveArgs(0.1));
  await harness.advanceClock();
  harness.killRunner();

  expect(expectRefusal(await harness.runUntilSettled(proposing, 0)).code).toBe("offline");
});

test("a queued approval is refused if the runner exits", async () => {
  const harness = await BridgeHarness.start({ checkpointInterval: 3 });
  const resume = harness.log.stallAppends("checkpointed");
  const proposalRef = await harness.propose(0.5);
  const approving = harness.gate.approve(ANA, proposalRef);
  harness.killRunner();
  resume();

  expect(expectRefusal(await harness.runUntilSettled(approving)).code).toBe("offline");
});

test("a runner that goes silent in mid-move is sent a stop, and the move ends interrupted", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const proposalRef = await harness.startMove(0.8);
  await harness.advanceClock(300);
  const clearFault = harness.transport.drop("report");
  await harness.advanceClock(2100);

  const [{ stop_id, by, code, message }] = harness.getEvents("stop_latched");
  expect(harness.getProposalStatus(proposalRef)).toMatchObject({
    code: "interrupted",
    message: "The runner did not answer for 2 s.",
  });
  expect(harness.transport.getSent("stop")[0]?.stop).toEqual({ stop_id, by, code, message });
  expect(harness.transport.replacementCount).toBe(1);

  clearFault();
  await harness.runUntilReady();
  expect(harness.state.path).toBe("stopped.held");
  expect(hashSimulatorState(harness)).toBe(harness.state.machine.snapshot.hash);
});

test("an inconsistent report is not recorded, and latches a fault", async () => {
  const harness = await BridgeHarness.start();
  const clearFault = harness.transport.intercept((message) => {
    if (message.type === "report") message.progress?.items.reverse();
    return message;
  });
  const proposalRef = await harness.startMove(0.5);
  await harness.runUntil(() => harness.state.stop);
  clearFault();

  expect(harness.getEvents("slice_applied")).toEqual([]);
  expect(await harness.runUntilEnded(proposalRef)).toMatchObject({
    code: "fault",
    message: "The runner's report is invalid: rest.snapshot.step is 273; expected 0.",
  });
});

test("progress without an active motion latches a fault", async () => {
  const harness = await BridgeHarness.start();
  const report = harness.transport.getSent("report").at(-1);
  harness.transport.inject({
    ...report,
    progress: { order_id: 0, from: 0, items: [{ kind: "abandoned", message: "" }] },
  } as never);
  await harness.advanceClock();

  expect(harness.state.stop).toMatchObject({
    code: "fault",
    message: "The runner's report is invalid: no motion is in progress.",
  });
});

test("a runner with another model is rejected, and one with the expected model then attaches", async () => {
  const harness = await BridgeHarness.create();
  const other = await openBuiltinModel("arm2");
  await harness.startBridge();
  harness.startRunner(other);
  await harness.advanceClock(2000);

  const models = `its model is ${other.hashed.sha256}, and the cell's is ${harness.state.setup.model_sha256}`;
  expect(harness.loggedErrors).toEqual([`The runner was rejected: ${models}.`]);
  expect(harness.getEventTypes()).toEqual(["source_started"]);

  harness.startRunner();
  await harness.runUntilReady();
  expect(harness.bridge.errorMessage).toBeNull();
});
