import { expect, test } from "vitest";
import { verifyLog } from "../../../src/log/verify.js";
import { ANA, BridgeHarness, expectOk } from "../../support/bridge-harness.js";

test("an approved proposal runs, arrives and leaves a log that verifies", async () => {
  const harness = await BridgeHarness.start();

  expect(await harness.runMove(0.5)).toMatchObject({ state: "verified", code: "verified" });
  expect(harness.simulator.readings.pos[0]).toBeCloseTo(0.5, 1);
  expect(harness.getEventTypes(2)).toEqual([
    "proposed",
    "approved",
    "dry_run_checked",
    "move_started",
    "came_to_rest",
    "verified",
  ]);
  expect(await verifyLog(harness.log)).toMatchObject({ ok: true });
});

test("a move that a crash interrupts is never resumed, and the source works again once it is cleared", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const proposalRef = await harness.startMove(0.8);
  await harness.advanceClock(500);
  harness.crash();
  await harness.restart();

  expect(harness.getProposalStatus(proposalRef)).toMatchObject({ state: "stopped", code: "interrupted" });
  expectOk(await harness.callGate("clear", ANA));
  expect(await harness.runMove(0.2)).toMatchObject({ code: "verified" });
});

test("an approval after a restart requires a new dry run, which a stop cancels", async () => {
  async function approveAfterRestart(prepare: (harness: BridgeHarness) => unknown) {
    const harness = await BridgeHarness.start();
    const proposalRef = await harness.propose(0.1);
    await harness.close();
    await harness.restart();
    prepare(harness);
    await harness.approve(proposalRef);
    return { harness, proposalRef };
  }

  const uninterrupted = await approveAfterRestart(() => {});
  expect(await uninterrupted.harness.runUntilEnded(uninterrupted.proposalRef)).toMatchObject({ code: "verified" });
  expect(uninterrupted.harness.getEvents("dry_run_checked")).toMatchObject([{ reused: false }]);

  const { harness, proposalRef } = await approveAfterRestart(({ transport }) => transport.drop("dry_run"));
  await harness.callGate("stop", ANA);
  expect([harness.getProposalStatus(proposalRef)?.code, harness.bridge.termination]).toEqual(["revoked", undefined]);
});
