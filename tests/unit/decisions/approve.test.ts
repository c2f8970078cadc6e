import { describe, expect, test } from "vitest";
import { decideRequest } from "../../../src/decisions/requests.js";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  expectOk,
  expectRefusal,
  type ProposalRef,
  SCRIPT,
  VIEWER,
} from "../../support/bridge-harness.js";

const ID = "prop_00010001";

async function startWithProposal(options: Parameters<typeof BridgeHarness.start>[0] = {}) {
  const harness = await BridgeHarness.start(options);
  return { harness, proposalRef: await harness.propose(0.1) };
}

/** The refusal of an approval, which must have been recorded and have started nothing. */
async function expectApprovalRefusal(harness: BridgeHarness, proposalRef: ProposalRef, by = ANA) {
  const approvedCount = harness.getEvents("approved").length;
  const refusal = expectRefusal(await harness.approve(proposalRef, by));

  expect(harness.getEvents().at(-1)).toMatchObject({ type: "request_refused", by, refusal });
  expect(harness.getEvents("approved")).toHaveLength(approvedCount);
  return refusal;
}

describe("who may approve", () => {
  const AGENT_REFUSAL = "is an agent. Agents can only observe and propose, through the MCP tools.";

  test.each([
    [AGENT, `agent:planner ${AGENT_REFUSAL}`],
    [{ id: "agent:other", role: "approver" }, `agent:other ${AGENT_REFUSAL}`],
    [{ id: "person:ana", role: "agent" }, `person:ana ${AGENT_REFUSAL}`],
    [VIEWER, "person:vic is a viewer. Viewers can look and stop; ask an approver."],
    [SCRIPT, "script:ci is a script. Scripts act only on a source with `unattended: true`."],
  ] as const)("%j may neither approve nor decline", async (by, message) => {
    const { harness, proposalRef } = await startWithProposal();

    expect(await expectApprovalRefusal(harness, proposalRef, by)).toEqual({ code: "forbidden", message });
    expect(expectRefusal(await harness.callGate("decline", by, { proposal_id: ID }))).toEqual({
      code: "forbidden",
      message,
    });
    expect(harness.getProposalStatus(proposalRef)?.state).toBe("proposed");
  });

  test("a script may on an unattended source, where an agent still may not", async () => {
    const { harness, proposalRef } = await startWithProposal({ policy: { unattended: true } });

    expect((await expectApprovalRefusal(harness, proposalRef, { ...AGENT, id: "agent:other" })).code).toBe("forbidden");
    expect(expectOk(await harness.approve(proposalRef, SCRIPT)).approver).toBe("script:ci");
  });

  test("never the requester", async () => {
    const harness = await BridgeHarness.start();

    expect(await expectApprovalRefusal(harness, await harness.propose(0.1, ANA))).toEqual({
      code: "self_approval",
      message: "person:ana made this proposal, so someone else must approve it.",
    });
  });

  test("two different people, where two are required", async () => {
    const { harness, proposalRef } = await startWithProposal({ policy: { approvals: 2 } });
    await harness.approve(proposalRef, ANA);
    expect(harness.getEvents().at(-1)).toMatchObject({ type: "endorsed", ...proposalRef, by: ANA });

    expect(await expectApprovalRefusal(harness, proposalRef, { ...ANA, id: "person:ANA" })).toEqual({
      code: "approval",
      message: "person:ANA has approved it already. The second approval must come from someone else.",
    });
    await harness.approve(proposalRef, BEN);
    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({
      code: "verified",
      approvals: [{ by: ANA.id }, { by: BEN.id }],
    });
  });
});

describe("what may be approved", () => {
  test("only with the digest that was shown", async () => {
    const { harness, proposalRef } = await startWithProposal();

    expect(await expectApprovalRefusal(harness, { ...proposalRef, digest: proposalRef.digest.toUpperCase() })).toEqual({
      code: "digest_mismatch",
      message: `That is not the digest of ${ID}. Look at the proposal again before approving.`,
    });
  });

  test("only until the moment that it expires, even if that is not recorded yet", async () => {
    const { harness, proposalRef } = await startWithProposal();
    const context = { by: ANA, request: { kind: "approve" as const, arguments: proposalRef } };
    const decideApprovalAfter = (elapsedMs: number) =>
      decideRequest(harness.state, context, harness.clock.getTimeMs() + elapsedMs);

    expect(decideApprovalAfter(299_999).kind).toBe("granted");
    expect(decideApprovalAfter(300_000)).toMatchObject({ refusal: { code: "expired", message: `${ID} has expired.` } });
  });

  test("nothing that was never proposed", async () => {
    expect(await expectApprovalRefusal(await BridgeHarness.start(), { proposal_id: ID, digest: "none" })).toEqual({
      code: "not_found",
      message: `No proposal ${ID} is waiting.`,
    });
  });

  test.each([
    ["declined", (harness: BridgeHarness) => harness.callGate("decline", BEN, { proposal_id: ID })],
    ["stale", (harness: BridgeHarness) => harness.callGate("reset", BEN)],
    ["revoked", (harness: BridgeHarness) => harness.callGate("stop", BEN)],
    ["expired", async (harness: BridgeHarness) => harness.clock.shiftWallClock(300_000)],
  ])("nothing that has ended as %s", async (code, endProposal) => {
    const { harness, proposalRef } = await startWithProposal({ policy: { approvals: 2 } });
    await harness.approve(proposalRef, BEN);
    await endProposal(harness);

    expect(await expectApprovalRefusal(harness, proposalRef)).toEqual({
      code,
      message: `${ID} has ended as ${code}. ${harness.getProposalStatus(proposalRef)?.message}`,
    });
  });

  test("nothing that is running or has run", async () => {
    const { harness, proposalRef } = await startWithProposal({ pace: 10 });
    await harness.approve(proposalRef);
    const formatMessage = (state: string) => `${ID} is ${state}, and no longer waits for anyone.`;

    expect(await expectApprovalRefusal(harness, proposalRef, BEN)).toEqual({
      code: "approval",
      message: formatMessage("applying"),
    });
    await harness.runUntilEnded(proposalRef);
    expect(await expectApprovalRefusal(harness, proposalRef, BEN)).toEqual({
      code: "approval",
      message: formatMessage("verified"),
    });
  });

  test("nothing during a stop, though the proposal stays pending", async () => {
    const { harness, proposalRef } = await startWithProposal();
    await harness.callGate("stop", BEN);

    expect(await expectApprovalRefusal(harness, proposalRef)).toEqual({
      code: "stopped",
      message:
        "arm was stopped by person:ben (stopped). Nothing moves until a person clears the stop; an agent cannot.",
    });
    await harness.callGate("clear", BEN);
    expectOk(await harness.approve(proposalRef));
  });

  test("nothing while the runner is offline", async () => {
    const { harness, proposalRef } = await startWithProposal();
    harness.killRunner();

    expect(await expectApprovalRefusal(harness, proposalRef)).toEqual({
      code: "offline",
      message: "The simulator of arm is not connected. Try again when it is back.",
    });
  });
});

describe("a final approval", () => {
  test("is one commit that ends the other proposals and starts the move on its preview", async () => {
    const { harness, proposalRef } = await startWithProposal();
    const other = await harness.propose(0.2);
    await harness.approve(proposalRef);
    const { start_hash, end_hash } = harness.getEvents("proposed")[0].preview;
    const message = `Its preview no longer holds, because ${ID} was approved. Observe and propose again.`;

    expect(harness.log.commits.at(-1)).toMatchObject([
      { type: "approved", ...proposalRef, by: ANA },
      { type: "refused", proposal_id: other.proposal_id, refusal: { code: "stale", message } },
      { type: "dry_run_checked", proposal_id: ID, start_hash, end_hash, reused: true },
      { type: "move_started", proposal_id: ID },
    ]);
  });

  test("moves nothing at the recommend level", async () => {
    const { harness, proposalRef } = await startWithProposal({ policy: { capability: "recommend" } });
    await harness.approve(proposalRef);
    await harness.advanceClock(1000);

    expect(harness.getEventTypes(3)).toEqual(["approved", "recommended"]);
    expect(harness.transport.getSent("move")).toEqual([]);
  });

  test("is refused its start when moves come too fast", async () => {
    const harness = await BridgeHarness.start({ envelope: { rate: { max_commands_per_s: 1 } } });
    await harness.runMove(0.1);

    expect(await harness.runMove(0.2)).toMatchObject({ state: "refused", code: "rate" });
    await harness.advanceClock(1000);
    expect(await harness.runMove(0.2)).toMatchObject({ code: "verified" });
  });
});

describe("a preview is not reused", () => {
  async function restartWithProposal() {
    const { harness, proposalRef } = await startWithProposal();
    await harness.close();
    await harness.restart();
    return { harness, proposalRef };
  }

  test("by another runner, which makes a fresh dry run", async () => {
    const { harness, proposalRef } = await restartWithProposal();
    const { start_hash, end_hash } = harness.getEvents("proposed")[0].preview;

    expect(expectOk(await harness.approve(proposalRef)).state).toBe("approved");
    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ code: "verified" });
    expect(harness.getEvents("dry_run_checked")).toMatchObject([{ start_hash, end_hash, reused: false }]);
  });

  test("from another state", async () => {
    const { harness, proposalRef } = await startWithProposal();
    harness.state.machine.snapshot = { ...harness.state.machine.snapshot, hash: "0".repeat(64) };
    const request = { kind: "approve" as const, arguments: proposalRef };

    expect(decideRequest(harness.state, { by: ANA, request }, harness.clock.getTimeMs())).toMatchObject({
      events: [{ type: "approved" }],
    });
  });

  test("and a fresh dry run that ends elsewhere makes the proposal stale", async () => {
    const { harness, proposalRef } = await restartWithProposal();
    const step = harness.twin.step.bind(harness.twin);
    harness.twin.step = () => harness.twin.load([{ joint: "joint_1", torque: 1e-6 }]) ?? step();
    await harness.approve(proposalRef);

    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({
      code: "stale",
      message: "A fresh dry run ends elsewhere than the preview that was approved.",
    });
  });

  test("and a reset during the fresh dry run is refused at once, and a stop revokes it", async () => {
    const { harness, proposalRef } = await restartWithProposal();
    harness.transport.drop("dry_run");
    await harness.approve(proposalRef);
    expect(expectRefusal(await harness.runUntilSettled(harness.gate.reset(BEN), 0)).code).toBe("busy");
    await harness.advanceClock(100);
    expect(harness.getProposalStatus(proposalRef)?.state).toBe("approved");

    await harness.callGate("stop", BEN);
    expect(harness.getProposalStatus(proposalRef)?.code).toBe("revoked");
    expectOk(await harness.callGate("reset", BEN));
  });
});

test("a decline ends a proposal with who declined it, and their note for the agent", async () => {
  const { harness } = await startWithProposal();
  await harness.callGate("decline", BEN, { proposal_id: ID, note: "Too near the door." });

  expect(expectOk(await harness.callGate("observe", AGENT, { proposal_id: ID })).proposal).toMatchObject({
    code: "declined",
    message: "person:ben declined it.",
    declined_by: "person:ben",
    note: "Too near the door.",
  });
  expect(expectRefusal(await harness.callGate("decline", BEN, { proposal_id: ID })).code).toBe("declined");
});
