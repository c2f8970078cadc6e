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
import { buildLatheOptions } from "../../support/lathe.js";

test.each([
  [{}, "A person", false],
  [{ approvals: 2, unattended: true }, "Two people", true],
] as const)("the reply to a proposal under %j names the approvers needed", async (policy, approvers, unattended) => {
  const harness = await BridgeHarness.start({ policy });
  const reply = expectOk(await harness.callGate("propose", AGENT, buildMoveArgs(0.1)));
  const [{ proposal, digest, preview }] = harness.getEvents("proposed");

  expect(reply).toEqual({
    proposal,
    digest,
    preview,
    unattended,
    status: "validated",
    next:
      `Nothing has moved. ${approvers} must approve this; you cannot. To learn how it ends, call ` +
      'physical_get_observation with proposal_id "prop_00010001" and wait_s 30, until its code is not null.',
  });
});

test("preview_only records nothing, and returns the same preview as a proposal", async () => {
  const harness = await BridgeHarness.start();
  const reply = expectOk(await harness.callGate("propose", AGENT, buildMoveArgs(0.1, { preview_only: true })));
  expect(harness.getEventTypes(2)).toEqual([]);

  expect(reply).toEqual({
    proposal: null,
    digest: null,
    status: "previewed",
    unattended: false,
    preview: expectOk(await harness.callGate("propose", AGENT, buildMoveArgs(0.1))).preview,
    next: "This move passes every check. Nothing was filed: call again without preview_only to propose it.",
  });
});

test("the reply to an approval has the approver and approvals_missing", async () => {
  const harness = await BridgeHarness.start({ policy: { approvals: 2 } });
  const proposalRef = await harness.propose(0.1);
  const common = { ...proposalRef, approved: true, code: null };

  expect([
    expectOk(await harness.approve(proposalRef, ANA)),
    expectOk(await harness.approve(proposalRef, BEN)),
  ]).toEqual([
    { ...common, approver: "person:ana", state: "proposed", approvals_missing: 1 },
    { ...common, approver: "person:ben", state: "applying", approvals_missing: 0 },
  ]);
});

test("decline, disturb, reset and clear each have their own reply", async () => {
  const harness = await BridgeHarness.start();
  const { proposal_id } = await harness.propose(0.1);

  expect(expectOk(await harness.callGate("decline", ANA, { proposal_id }))).toEqual({
    declined: true,
    proposal_id,
    state: "refused",
    code: "declined",
  });
  expect(expectOk(await harness.callGate("disturb", ANA, { payload_kg: 1 }))).toEqual({
    disturbed: true,
    source: "arm",
    disturbance: harness.getEvents("disturbed")[0]?.disturbance,
  });
  expect(expectOk(await harness.callGate("reset", ANA))).toEqual({ reset: true, source: "arm" });
  expect(expectOk(await harness.callGate("clear", ANA))).toEqual({ stopped: false });
});

test("the result of a proposal that was refused after its approval is that refusal", async () => {
  const harness = await BridgeHarness.start({ envelope: { rate: { max_commands_per_s: 1 } } });
  await harness.runMove(0.1);
  const proposalRef = await harness.startMove(0.2);

  expect(expectRefusal(await harness.callGate("apply", ANA, { proposal_id: proposalRef.proposal_id }))).toMatchObject({
    code: "rate",
    message: harness.getProposalStatus(proposalRef)?.message,
    limit: 1,
  });
});

test("the result of a stopped proposal has outcome_ok: false", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const { proposal_id } = await harness.startMove(0.5);
  await harness.callGate("stop", ANA);

  expect(expectOk(await harness.callGate("apply", ANA, { proposal_id }))).toMatchObject({
    state: "stopped",
    outcome_ok: false,
  });
});

test("concurrent retries with one idempotency key get the first reply, whether success or refusal", async () => {
  const harness = await BridgeHarness.start();
  const proposeBoth = () =>
    Promise.all(
      [0.1, 9].map((value) => harness.gate.propose(AGENT, buildMoveArgs(value, { idempotency_key: `to-${value}` }))),
    );
  const first = await harness.runUntilSettled(proposeBoth());

  expect(first.map(({ ok }) => ok)).toEqual([true, false]);
  const [filed, refusal] = [expectOk(first[0]), expectRefusal(first[1])];
  const message = expect.stringContaining(refusal.message);
  const repeats = [
    {
      ok: true,
      data: { ...filed, repeated: true, state: "proposed", code: null, next: expect.stringContaining(filed.next) },
    },
    { ok: false, error: { ...refusal, repeated: true, source_state: "idle", message } },
  ];
  expect(await harness.runUntilSettled(Promise.all([proposeBoth(), proposeBoth()]), 0)).toEqual([repeats, repeats]);
});

test("a retry after the move has run says how it ended, and not that nothing has moved", async () => {
  const harness = await BridgeHarness.start();
  const args = buildMoveArgs(0.1, { idempotency_key: "k" });
  await harness.runMove(args);

  expect(expectOk(await harness.callGate("propose", AGENT, args))).toMatchObject({
    repeated: true,
    state: "verified",
    code: "verified",
    next:
      "This repeats the first answer for this idempotency_key: nothing new was filed, and prop_00010001 has ended as " +
      "verified. Observe with that proposal_id for its details.",
  });
});

test("a retry after a stop was cleared gives the source's present state", async () => {
  const harness = await BridgeHarness.start();
  const args = buildMoveArgs(0.1, { idempotency_key: "k" });
  await harness.callGate("stop", ANA);
  expect(expectRefusal(await harness.callGate("propose", AGENT, args))).not.toHaveProperty("repeated");
  expectOk(await harness.callGate("clear", ANA));

  expect(expectRefusal(await harness.callGate("propose", AGENT, args))).toMatchObject({
    code: "stopped",
    repeated: true,
    source_state: "idle",
    message: expect.stringMatching(/^This repeats the first answer .* The source is now idle; use a new key/),
  });
});

test("the reply to change_tool names the tool", async () => {
  const harness = await BridgeHarness.start(buildLatheOptions());

  expect(expectOk(await harness.callGate("change_tool", ANA, { tool: "drill" }))).toEqual({
    changed: true,
    source: "arm",
    tool: "drill",
  });
});
