import { describe, expect, it } from "vitest";
import { Gate } from "../../../src/bridge/gate.js";
import { ForwardedSource } from "../../../src/cluster/forwarded-source.js";
import {
  handleOwnerCall,
  MALFORMED_CALL_RESULT,
  OwnerCall,
  OwnerCallResult,
} from "../../../src/cluster/owner-calls.js";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";
import { PROTOCOL_VERSION } from "../../../src/protocol/runner-messages.js";
import {
  AGENT,
  ANA,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
  SCRIPT,
} from "../../support/bridge-harness.js";
import {
  advanceClock,
  buildSetup,
  FakeOwnedSource,
  FakeRunnerChannel,
  trackPromise,
} from "../../support/cluster-fakes.js";
import { createStop } from "../../support/orders.js";

const roundTripJson = (value: unknown) => JSON.parse(JSON.stringify(value));

/** Creates the source as seen from a node that does not own it. */
function createForwarder(
  handleAsOwner: (call: OwnerCall) => OwnerCallResult | Promise<OwnerCallResult>,
  clock = new SimulatedClock(),
) {
  const environment = { handleAsOwner, brokerError: undefined, calls: [] as OwnerCall[] };
  const assignment = { source: "arm", setup: buildSetup(), claim: undefined, errorMessage: undefined };
  const channel = new FakeRunnerChannel();

  const source = new ForwardedSource({
    assignment: assignment,
    channel: channel,
    clock,
    callOwner: async (call) => {
      environment.calls.push(call);
      return OwnerCallResult.parse(
        roundTripJson(await environment.handleAsOwner(OwnerCall.parse(roundTripJson(call)))),
      );
    },
    getBrokerError: () => environment.brokerError,
    generateId: () => "unique",
  });
  return { source, assignment, channel, environment, advanceBy: (durationMs = 0) => advanceClock(clock, durationMs) };
}

/** Like `createForwarder`, with a real bridge as the owner. */
async function createForwarderToBridge() {
  const harness = await BridgeHarness.start();
  const ownedSource = Object.assign(new FakeOwnedSource(harness.source), { stop: (stop) => harness.bridge.stop(stop) });
  const assignments = new Map([["arm", { ownedSource, callsInFlight: 0 }]]);

  const forwarder = createForwarder((call) => handleOwnerCall(assignments, call, () => {}), harness.clock);
  harness.gate = new Gate("test", [forwarder.source]);
  return { ...forwarder, harness };
}

describe("a source that another node owns", () => {
  it("forwards a proposal's whole lifecycle with each caller's identity", async () => {
    const { harness } = await createForwarderToBridge();

    const proposalRef = await harness.propose(0.3);
    expect(expectOk(await harness.callGate("pending", ANA)).pending).toMatchObject([{ requested_by: AGENT.id }]);
    expect(expectOk(await harness.callGate("show", ANA, { proposal_id: proposalRef.proposal_id })).digest).toBe(
      proposalRef.digest,
    );
    expect(expectOk(await harness.approve(proposalRef)).approver).toBe(ANA.id);

    expect(expectOk(await harness.callGate("apply", ANA, { proposal_id: proposalRef.proposal_id })).state).toBe(
      "verified",
    );
    expect(expectOk(await harness.callGate("observe", AGENT)).proposals).toMatchObject([{ state: "verified" }]);
    expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(9))).code).toBe("range");
    expect(expectOk(await harness.callGate("status", ANA)).sources).toMatchObject([
      { id: "arm", state: "idle", trouble: null },
    ]);
  });

  it("sends a stop directly to the runner and to the owner, even if its tokens are stale", async () => {
    const { harness, channel, environment } = await createForwarderToBridge();
    environment.brokerError = "This node cannot reach JetStream.";

    const receipt = expectOk(await harness.callGate("stop", ANA, { reason: "Too close." }));

    const stop = { stop_id: "stop_unique", by: ANA.id, code: "stopped", message: "Too close." };
    expect(receipt).toMatchObject({ held: true, recorded: true, stop_id: "stop_unique" });
    expect(channel.sent[0]).toEqual({ v: PROTOCOL_VERSION, type: "stop", stop });
    expect(harness.getEvents("stop_latched")).toMatchObject([stop]);
  });

  it.each([AGENT, SCRIPT])("sends the runner no stop from $id, and has the refusal recorded", async (by) => {
    const { harness, channel } = await createForwarderToBridge();

    expect(expectRefusal(await harness.callGate("stop", by, { reason: "Mine." })).code).toBe("forbidden");

    expect(channel.sent).toEqual([]);
    expect(harness.getEvents("request_refused")).toMatchObject([
      { by, request: { kind: "stop", arguments: { reason: "Mine." } } },
    ]);
  });

  it("clears the current stop, or the named one", async () => {
    const { harness } = await createForwarderToBridge();
    await harness.callGate("stop", ANA);
    expect(harness.state.stop.message).toBe("person:ana stopped it.");

    expect(expectRefusal(await harness.callGate("clear", ANA, { stop_id: "another" })).code).toBe("stop_mismatch");
    expect(expectOk(await harness.callGate("clear", ANA))).toEqual({ stopped: false });
    expect(expectOk(await harness.callGate("clear", ANA))).toEqual({ stopped: false });
    expect(harness.getEvents("stop_cleared")).toHaveLength(1);
  });

  it("never lets a delayed clear release a later stop", async () => {
    const { harness, environment } = await createForwarderToBridge();
    const { handleAsOwner } = environment;
    environment.handleAsOwner = async (call) => {
      if (call.method === "submit") await harness.bridge.stop(createStop("later"));
      return handleAsOwner(call);
    };

    expect(expectRefusal(await harness.callGate("clear", ANA)).code).toBe("stop_mismatch");
  });

  it("uses the owner's setup", () => {
    const { source, assignment } = createForwarder(() => MALFORMED_CALL_RESULT);
    expect(source.setup).toBe(assignment.setup);

    assignment.claim = { setup: buildSetup({ source_number: 2 }) };
    expect(source.setup.source_number).toBe(2);
  });
});

describe("a source whose owner is unavailable", () => {
  const reportUndelivered = (): OwnerCallResult => ({ kind: "undelivered" });

  it("retries a request until a new owner receives it", async () => {
    const { source, environment, advanceBy } = createForwarder(reportUndelivered);
    const answer = trackPromise(source.getProposal("prop_00010001"));

    await advanceBy(2900);
    environment.handleAsOwner = () => ({ kind: "answered", value: { ok: true, data: "shown" } });
    await advanceBy(50);

    expect(answer.value).toEqual({ ok: true, data: "shown" });
  });

  it("refuses a request after 3 s, with the most specific reason available", async () => {
    const { source, assignment, environment, advanceBy } = createForwarder(reportUndelivered);
    const answer = trackPromise(source.getProposal("prop_00010001"));

    await advanceBy(2999);
    expect(answer.done).toBe(false);
    await advanceBy(1);
    expect(expectRefusal(answer.value)).toEqual({
      code: "offline",
      message: "No node is serving arm. Try again shortly.",
    });

    assignment.errorMessage = "Its cell differs.";
    expect(expectRefusal(await source.listPending()).message).toBe("No node is serving arm. Its cell differs.");
    environment.handleAsOwner = () => ({ kind: "undelivered", trouble: "Its log is broken." });
    expect(expectRefusal(await source.listPending()).message).toBe("No node is serving arm. Its log is broken.");
  });

  it("does not tell an agent why the owner failed", async () => {
    const { source, advanceBy } = createForwarder(() => ({ kind: "undelivered", trouble: "Cannot read /secret." }));
    const answers = [AGENT, ANA].map((by) => trackPromise(source.observe(by, {})));

    await advanceBy(3000);

    expect(answers.map(({ value }) => expectRefusal(value).message)).toEqual([
      "No node is serving arm. Try again shortly.",
      "No node is serving arm. Cannot read /secret.",
    ]);
  });

  it("stops retrying a request that its caller cancels", async () => {
    const { source, environment, advanceBy } = createForwarder(reportUndelivered);
    const controller = new AbortController();
    const answer = trackPromise(source.observe(AGENT, {}, controller.signal));

    controller.abort();
    await advanceBy(50);

    expect([expectRefusal(answer.value).code, environment.calls.length]).toEqual(["cancelled", 1]);
  });

  it("answers a status, a clear that names no stop and a forbidden stop without waiting", async () => {
    const { source } = createForwarder(reportUndelivered);

    expect(await source.getStatus()).toMatchObject({
      id: "arm",
      state: "offline",
      at_rest: false,
      capability: "control",
      trouble: "No node is serving arm. Try again shortly.",
    });
    expect(expectRefusal(await source.submit(ANA, { kind: "clear", arguments: {} })).code).toBe("offline");
    expect(expectRefusal(await source.stop(AGENT, undefined)).code).toBe("forbidden");
  });

  it("never retries a request that may have executed", async () => {
    const { source, environment } = createForwarder(() => ({ kind: "unanswered" }));

    expect(expectRefusal(await source.submit(ANA, { kind: "reset", arguments: {} }))).toEqual({
      code: "timeout",
      message:
        "The node that owns arm did not answer. A request that changes something may or may not have been recorded: look before you repeat it.",
    });
    expect(environment.calls).toMatchObject([{ method: "submit" }]);
  });

  it("resends a stop to the owner until the node closes", async () => {
    const { source, environment, advanceBy } = createForwarder(reportUndelivered);
    const answer = trackPromise(source.stop(ANA, undefined));
    await advanceBy(1100);
    expect(expectOk(answer.value)).toMatchObject({ held: false, recorded: false });

    source.close();
    environment.calls.length = 0;
    await advanceBy(5000);
    expect(environment.calls).toEqual([]);
  });

  it("returns the owner's failure", async () => {
    const { source } = createForwarder(() => MALFORMED_CALL_RESULT);

    expect(expectRefusal(await source.listPending())).toEqual({
      code: "internal",
      message: "The source's owner cannot read this node's request. Run one version on every node.",
    });
  });

  it("forwards nothing from a node that may have missed a revocation", async () => {
    const { source, environment } = createForwarder(reportUndelivered);
    environment.brokerError = "This node cannot reach JetStream.";

    expect(expectRefusal(await source.observe(ANA, {}))).toEqual({
      code: "log_unavailable",
      message: "The log cannot be used, so nothing moves. A stop still works. This node cannot reach JetStream.",
    });
    expect(environment.calls).toEqual([]);
  });
});
