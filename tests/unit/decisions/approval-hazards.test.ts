import { expect, test } from "vitest";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
} from "../../support/bridge-harness.js";

test("an approval is good for one proposal, once", async () => {
  const harness = await BridgeHarness.start();
  const first = await harness.startMove(0.3);
  await harness.runUntilEnded(first);
  const second = await harness.propose(0.3);

  expect(expectRefusal(await harness.approve({ ...second, digest: first.digest })).code).toBe("digest_mismatch");
  expect(expectRefusal(await harness.approve(first)).code).toBe("approval");
  expect(harness.transport.getSent("move")).toHaveLength(1);
});

test("a preview from before another move cannot be approved", async () => {
  const harness = await BridgeHarness.start();
  const proposalRef = await harness.propose(0.5);
  await harness.runMove(-0.9);

  expect(expectRefusal(await harness.approve(proposalRef)).code).toBe("stale");
});

test("a clear does not bring back an approval that the stop took", async () => {
  const harness = await BridgeHarness.start({ policy: { approvals: 2 } });
  const proposalRef = await harness.propose(0.5);
  expectOk(await harness.approve(proposalRef, ANA));
  await harness.callGate("stop", ANA);
  expectOk(await harness.callGate("clear", ANA));

  expect(expectRefusal(await harness.approve(proposalRef, BEN)).code).toBe("revoked");
  expect(harness.transport.getSent("move")).toEqual([]);
});

test("a requester cannot approve under another spelling of their name", async () => {
  const harness = await BridgeHarness.start();
  const proposalRef = await harness.propose(0.5, ANA);

  expect(expectRefusal(await harness.approve(proposalRef, { ...ANA, id: "person:Ana" })).code).toBe("self_approval");
});

test("an approval stays in the log, with its name, when the dry run after it refuses the move", async () => {
  const harness = await BridgeHarness.start();
  const proposalRef = await harness.propose(0.5);
  await harness.close();
  await harness.restart();
  harness.twin.warning = () => "it is unstable";
  await harness.approve(proposalRef, BEN);

  expect(await harness.runUntilEnded(proposalRef)).toMatchObject({
    code: "prediction_invalid",
    approvals: [{ by: BEN.id }],
  });
  expect(harness.getEvents("approved")).toMatchObject([{ ...proposalRef, by: BEN }]);
});

test("an approval that cannot be written is none, even when the log comes back", async () => {
  const harness = await BridgeHarness.start();
  const proposalRef = await harness.propose(0.5);
  const clearFault = harness.log.failAppends("approved");

  expect(expectRefusal(await harness.approve(proposalRef)).code).toBe("log_unavailable");
  clearFault();
  await harness.advanceClock(2000);
  expect(harness.getProposalStatus(proposalRef)).toMatchObject({ state: "proposed", approvals: [] });
  expect(harness.transport.getSent("move")).toEqual([]);
});

test("under the default policy, an agent that files 50 proposals leaves room for others", async () => {
  const harness = await BridgeHarness.start();
  for (let count = 1; count < 50; count++) await harness.callGate("propose", AGENT, buildMoveArgs(0.1));

  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1))).code).toBe("pending_limit");
  expectOk(await harness.callGate("propose", { ...AGENT, id: "agent:other" }, buildMoveArgs(0.1)));
});
