import { describe, expect, test } from "vitest";
import { computeDigest } from "../../../src/events/digest.js";
import {
  AGENT,
  ANA,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
  VIEWER,
} from "../../support/bridge-harness.js";

const OTHER = { ...AGENT, id: "agent:other" };

test("a proposal says who asks for what, on which observation, and until when", async () => {
  const harness = await BridgeHarness.start({ policy: { proposal_ttl_s: 45 } });
  const created_at = harness.clock.getTimeMs() / 1000;
  const submitProposal = async (overrides = {}) =>
    expectOk(await harness.callGate("propose", AGENT, buildMoveArgs(0.5, overrides))).proposal;

  expect(await submitProposal({ reason: "To look inside.", trace_id: "run-7" })).toMatchObject({
    schema: "ragleap.physical.proposal/0",
    proposal_id: "prop_00010001",
    org_id: "test",
    source: "arm",
    requested_by: "agent:planner",
    capability: "control",
    command: "set_position_target",
    target: "joint_1",
    params: { value: 0.5, unit: "rad" },
    state_ref: "obs_00010002",
    reason: "To look inside.",
    trace_id: "run-7",
    created_at,
    expires_at: created_at + 45,
    dry_run: true,
  });
  expect(await submitProposal()).toMatchObject({ proposal_id: "prop_00010002", reason: "" });
});

test("the digest covers the proposal, its plan and preview, the revision, the envelope, the model and the engine", async () => {
  const harness = await BridgeHarness.start();
  const { digest } = await harness.propose(0.5);
  const [{ proposal, plan, preview, revision }] = harness.getEvents("proposed");
  const { envelope, model_sha256 } = harness.state.setup;
  const terms = { envelope_digest: computeDigest(envelope), model_sha256, engine_version: "1" };

  expect(digest).toBe(computeDigest({ proposal, plan: { ...plan, kind: undefined }, preview, revision, ...terms }));
});

test("a viewer may not propose, nor anyone below the recommend level or during a move", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  expect(expectRefusal(await harness.callGate("propose", VIEWER, buildMoveArgs(0.1))).code).toBe("forbidden");
  await harness.startMove(0.5);
  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1))).code).toBe("busy");

  const analyseOnly = await BridgeHarness.start({ policy: { capability: "analyse" } });
  expect(expectRefusal(await analyseOnly.callGate("propose", AGENT, buildMoveArgs(0.1))).message).toBe(
    "This source is at the analyse level, and that needs recommend.",
  );
});

test("only so many proposals may wait, of one requester and of all, though a preview is always given", async () => {
  const harness = await BridgeHarness.start({ policy: { max_pending: 3, max_pending_per_requester: 2 } });
  const buildLimitRefusal = (limit: number, subject: string) => ({
    code: "pending_limit",
    message: `${limit} ${subject} are waiting already, the most allowed. Wait for one to end.`,
    limit,
    value: limit + 1,
  });

  for (const id of ["agent:planner", "agent:PLANNER"]) await harness.propose(0.1, { ...AGENT, id });
  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1)))).toEqual(
    buildLimitRefusal(2, "of your proposals"),
  );
  await harness.propose(0.1, OTHER);
  expect(expectRefusal(await harness.callGate("propose", ANA, buildMoveArgs(0.1)))).toEqual(
    buildLimitRefusal(3, "proposals"),
  );
  expectOk(await harness.callGate("propose", AGENT, buildMoveArgs(0.1, { preview_only: true })));
});

describe("an idempotency key", () => {
  const buildKeyedArgs = (value: number, overrides = {}) =>
    buildMoveArgs(value, { idempotency_key: "k", ...overrides });

  test("gives the first answer again, even a refusal, and records nothing more", async () => {
    const harness = await BridgeHarness.start();
    const first = await harness.callGate("propose", AGENT, buildKeyedArgs(9));

    const { message, ...fields } = expectRefusal(first);
    expect(expectRefusal(await harness.callGate("propose", AGENT, buildKeyedArgs(9)))).toEqual({
      ...{ ...fields, repeated: true, source_state: "idle" },
      message: expect.stringContaining(message),
    });
    expect(harness.getEventTypes(2)).toEqual(["request_refused"]);
  });

  test("is an error with other arguments, and is each requester's own", async () => {
    const harness = await BridgeHarness.start();
    await harness.propose(buildKeyedArgs(0.1));

    expect(expectRefusal(await harness.callGate("propose", AGENT, buildKeyedArgs(0.2)))).toEqual({
      code: "idempotency_conflict",
      message: "That idempotency_key was already used with other arguments. Use a new key for a new request.",
    });
    expect((await harness.propose(buildKeyedArgs(0.2), OTHER)).proposal_id).toBe("prop_00010002");
  });

  test("is ignored in a preview", async () => {
    const harness = await BridgeHarness.start();
    await harness.propose(buildKeyedArgs(0.1));

    expect(expectOk(await harness.callGate("propose", AGENT, buildKeyedArgs(0.2, { preview_only: true }))).status).toBe(
      "previewed",
    );
  });
});
