import { describe, expect, test } from "vitest";
import { MAX_WAITS_PER_REQUESTER } from "../../../src/bridge/call-limiter.js";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
} from "../../support/bridge-harness.js";

const OTHER_AGENT = { ...AGENT, id: "agent:other" };

describe("an observation", () => {
  test("reports the source's state", async () => {
    const harness = await BridgeHarness.start();
    const observe = async () => expectOk(await harness.callGate("observe", AGENT));
    expect(await observe()).toMatchObject({ state: "idle", stopped: false, unattended: false, proposals: [], step: 0 });

    await harness.callGate("stop", ANA);
    expect(await observe()).toMatchObject({ state: "stopped", stopped: true });
    expect(await harness.source.getStatus()).toMatchObject({ state: "stopped", at_rest: true, trouble: null });

    await harness.close();
    expect(await observe()).toMatchObject({ state: "offline", stopped: true });
    expect(await harness.source.getStatus()).toMatchObject({
      state: "offline",
      at_rest: false,
      trouble: "The bridge has shut down.",
    });
  });

  test("is refused until a runner has attached", async () => {
    const harness = await BridgeHarness.create();
    await harness.startBridge();

    expect(expectRefusal(await harness.callGate("observe", AGENT)).code).toBe("offline");
  });

  test("lists only the caller's ten latest proposals", async () => {
    const harness = await BridgeHarness.start();
    for (let count = 0; count < 11; count++) await harness.propose(0.01);
    await harness.propose(0.01, OTHER_AGENT);
    const { proposals } = expectOk(await harness.callGate("observe", AGENT));

    expect(proposals).toHaveLength(10);
    expect(proposals[0]).toEqual({ proposal_id: "prop_00010011", state: "proposed", code: null });
  });

  test("reports a proposal to its requester and to operators, but not to other agents", async () => {
    const harness = await BridgeHarness.start();
    const { proposal_id } = await harness.propose(0.1);

    for (const by of [AGENT, ANA]) {
      expect(expectOk(await harness.callGate("observe", by, { proposal_id })).proposal).toMatchObject({
        state: "proposed",
      });
    }
    expect(expectRefusal(await harness.callGate("observe", OTHER_AGENT, { proposal_id }))).toEqual({
      code: "not_found",
      message: "You have no proposal prop_00010001.",
    });
    expect(expectRefusal(await harness.callGate("observe", ANA, { proposal_id: "prop_00010002" })).code).toBe(
      "not_found",
    );
    expect(harness.clock.getMonotonicMs()).toBe(0);
  });

  test("waits for a proposal to end, for at most wait_s", async () => {
    const harness = await BridgeHarness.start();
    const proposalRef = await harness.propose(0.4);
    const args = { proposal_id: proposalRef.proposal_id, wait_s: 3 };

    expect(expectOk(await harness.callGate("observe", AGENT, args)).proposal?.code).toBeNull();
    expect(harness.clock.getMonotonicMs()).toBe(3000);

    const waiting = harness.gate.observe(AGENT, args);
    await harness.approve(proposalRef);
    const { proposal, entities } = expectOk(await harness.runUntilSettled(waiting, 0));
    expect(proposal?.code).toBe("verified");
    expect(entities[0]?.pos).toBeCloseTo(0.4, 1);
  });

  test("limits concurrent waits per requester, and frees a slot when a wait ends", async () => {
    const harness = await BridgeHarness.start();
    const declined = await harness.propose(0.1);
    await harness.callGate("decline", ANA, { proposal_id: declined.proposal_id });
    const { proposal_id } = await harness.propose(0.1);
    const observeWithWait = (wait_s: number, by = ANA) => harness.gate.observe(by, { proposal_id, wait_s });

    for (let round = 0; round < 2; round++) {
      const waits = Array.from({ length: MAX_WAITS_PER_REQUESTER }, (_, index) => observeWithWait(index === 0 ? 1 : 3));
      expect(expectRefusal(await harness.runUntilSettled(observeWithWait(1), 0))).toEqual({
        code: "overloaded",
        message: "You have 64 calls waiting already, the most allowed.",
      });
      expectOk(await harness.runUntilSettled(observeWithWait(0), 0));
      expectOk(await harness.callGate("observe", ANA, { proposal_id: declined.proposal_id, wait_s: 1 }));
      expectOk(await harness.runUntilSettled(observeWithWait(1, BEN)));

      waits.push(observeWithWait(1));
      expect(expectRefusal(await harness.runUntilSettled(observeWithWait(1), 0)).code).toBe("overloaded");
      for (const answer of await harness.runUntilSettled(Promise.all(waits))) expectOk(answer);
    }
  });
});

describe("a proposal", () => {
  test("is shown with the observation that its requester was last served, if any", async () => {
    const harness = await BridgeHarness.start();
    const served_at = harness.clock.getTimeMs();
    const { observation_id } = expectOk(await harness.callGate("observe", AGENT));
    await harness.runMove(0.2);
    await harness.advanceClock(100);
    const getSeenObservation = async (by = AGENT) => {
      const { proposal_id, digest } = await harness.propose(0.1, by);
      const view = expectOk(await harness.callGate("show", ANA, { proposal_id }));
      expect(view).toMatchObject({ proposal_id, digest, state: "proposed" });
      return view.seen;
    };

    expect(await getSeenObservation()).toMatchObject({ served_at, observation: { observation_id, step: 0 } });
    expect(await getSeenObservation(OTHER_AGENT)).toBeNull();
  });

  test("is the only request that is recorded with the requester's last observation", async () => {
    const harness = await BridgeHarness.start();
    await harness.callGate("observe", AGENT);
    await harness.callGate("propose", AGENT, buildMoveArgs(9));
    await harness.callGate("reset", AGENT);

    expect(harness.getEvents("request_refused").map(({ seen }) => seen?.seq)).toEqual([2, undefined]);
  });

  test("is linked to an observation only for the latest 4096 requesters", async () => {
    const harness = await BridgeHarness.start();
    const createAgent = (index: number) => ({ ...AGENT, id: `agent:${index}` });
    for (let index = 0; index <= 4096; index++) await harness.source.observe(createAgent(index), {});
    await harness.propose(0.1, createAgent(0));
    await harness.propose(0.1, createAgent(1));

    expect(harness.getEvents("proposed").map(({ seen }) => seen?.seq)).toEqual([undefined, 2]);
  });

  test.each(["show", "apply"] as const)("with an unknown id is not found by %s", async (name) => {
    const harness = await BridgeHarness.start();

    expect(expectRefusal(await harness.callGate(name, ANA, { proposal_id: "prop_00010007" }))).toEqual({
      code: "not_found",
      message: "There is no proposal prop_00010007.",
    });
  });
});

describe("apply", () => {
  test("never starts a pending proposal, and reports a latched stop", async () => {
    const harness = await BridgeHarness.start();
    const { proposal_id } = await harness.propose(0.1);

    expect(expectRefusal(await harness.callGate("apply", ANA, { proposal_id }))).toEqual({
      code: "approval",
      message: "prop_00010001 has not been approved.",
    });
    await harness.callGate("stop", ANA);
    expect(expectRefusal(await harness.callGate("apply", ANA, { proposal_id })).code).toBe("stopped");
    expect(harness.transport.getSent("move")).toEqual([]);
  });

  test("waits for the result, and returns it again without a second motion", async () => {
    const harness = await BridgeHarness.start({ pace: 1 });
    const { proposal_id, digest } = await harness.startMove(0.1);
    const result = expectOk(await harness.callGate("apply", ANA, { proposal_id }));

    expect(result).toMatchObject({
      state: "verified",
      outcome_ok: true,
      proposal_digest: digest,
      envelope_digest: harness.state.setup.envelope_digest,
    });
    expect(expectOk(await harness.callGate("apply", BEN, { proposal_id }))).toEqual(result);
    expect(harness.getEvents("move_started")).toHaveLength(1);
  });

  test("is refused as overloaded above the wait limit, and as timeout if the bridge terminates first", async () => {
    const harness = await BridgeHarness.start({ pace: 1 });
    const { proposal_id } = await harness.startMove(0.5);
    const waits = Array.from({ length: MAX_WAITS_PER_REQUESTER }, () => harness.gate.apply(ANA, { proposal_id }));
    expect(expectRefusal(await harness.callGate("apply", ANA, { proposal_id })).code).toBe("overloaded");

    harness.crash();
    for (const answer of await harness.runUntilSettled(Promise.all(waits), 0)) {
      expect(expectRefusal(answer)).toEqual({
        code: "timeout",
        message: "prop_00010001 has not ended yet. Ask again.",
      });
    }
  });
});

describe("a stop", () => {
  test("is recorded with the given reason, or a default that names the caller", async () => {
    const harness = await BridgeHarness.start();
    await harness.callGate("stop", ANA, { reason: "There is a hand in the cell." });
    await harness.callGate("stop", BEN, { reason: "" });
    await harness.callGate("stop", BEN, { reason: null });

    expect(harness.getEvents("stop_latched")).toMatchObject([
      { by: "person:ana", code: "stopped", message: "There is a hand in the cell." },
      { by: "person:ben", code: "stopped", message: "person:ben stopped it." },
      { by: "person:ben", code: "stopped", message: "person:ben stopped it." },
    ]);
  });

  test("that is forbidden is recorded as a refusal, and never reaches the runner", async () => {
    const harness = await BridgeHarness.start();
    const refusal = expectRefusal(await harness.callGate("stop", AGENT, { reason: "Why not?" }));

    expect(refusal.code).toBe("forbidden");
    expect(harness.getEvents().slice(2)).toMatchObject([
      { by: AGENT, refusal, request: { kind: "stop", arguments: { reason: "Why not?" } } },
    ]);
    expect(harness.transport.getSent("stop")).toEqual([]);
  });

  test("that arrives after a clear with no stop_id is not cleared by it", async () => {
    const harness = await BridgeHarness.start();
    const resume = harness.log.stallAppends();
    void harness.gate.reset(BEN);
    const clearing = harness.gate.clear(ANA);
    void harness.gate.stop(BEN);
    resume();

    expect(expectRefusal(await harness.runUntilSettled(clearing)).code).toBe("stop_mismatch");
    expect(harness.state.name).toBe("stopped");
  });
});
