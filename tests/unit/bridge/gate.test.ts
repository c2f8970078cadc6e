import { describe, expect, test } from "vitest";
import { Gate } from "../../../src/bridge/gate.js";
import type { SourceService } from "../../../src/bridge/source-service.js";
import { refuse } from "../../../src/events/refusal.js";
import { callTool } from "../../../src/mcp/tools.js";
import {
  AGENT,
  ANA,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
  type HarnessOptions,
  SCRIPT,
} from "../../support/bridge-harness.js";

/** Starts two sources behind one gate, which `left.callGate` calls. */
async function startTwoSources(leftOptions: HarnessOptions = {}, rightOptions: HarnessOptions = {}) {
  const left = await BridgeHarness.start({ source: "left", ...leftOptions });
  const right = await BridgeHarness.start({ source: "right", log: left.log, clock: left.clock, ...rightOptions });
  const unroutedRefusals: string[] = [];

  left.gate = new Gate("plant", [left.source, right.source], (by, kind, { error }) => {
    unroutedRefusals.push(`${by.id} ${kind} ${error.code}`);
  });
  return { left, right, unroutedRefusals };
}

describe("queries", () => {
  test("sources returns the maximum capability, and only the fields that agents may read", async () => {
    const { left } = await startTwoSources(
      { policy: { capability: "analyse" } },
      { policy: { capability: "recommend" } },
    );
    const common = { adapter: "builtin", model_id: "joint1", state: "idle", unattended: false };

    expect(expectOk(await left.gate.sources(AGENT))).toEqual({
      org_id: "plant",
      simulated: true,
      max_capability: "recommend",
      sources: [
        { id: "left", capability: "analyse", ...common },
        { id: "right", capability: "recommend", ...common },
      ],
    });
    expect(new Gate("plant", []).maxCapability).toBe("observe");
  });

  test("status returns the caller and every source, and envelope returns that of the named source", async () => {
    const { left, right } = await startTwoSources({}, { envelope: { rate: { max_commands_per_s: 3 } } });

    expect(expectOk(await left.callGate("status", ANA))).toMatchObject({
      org_id: "plant",
      you: ANA,
      sources: [{ id: "left" }, { id: "right" }],
    });
    expect(expectOk(await left.callGate("envelope", AGENT, { source: "right" }))).toEqual(right.state.setup.envelope);
  });

  test("pending sorts proposals oldest first across sources, and omits unreachable sources", async () => {
    const { left, right } = await startTwoSources();
    const ids: string[] = [];
    for (const source of ["right", "left", "right"]) {
      ids.push((await left.propose(buildMoveArgs(0.1, { source }))).proposal_id);
      await left.advanceClock(10);
    }
    const listPendingIds = async () =>
      expectOk(await left.callGate("pending", ANA)).pending.map(({ proposal_id }) => proposal_id);
    expect(await listPendingIds()).toEqual(ids);

    (right.source as SourceService).listPending = async () => refuse("offline", "It is unreachable.");
    expect(await listPendingIds()).toEqual([ids[1]]);
  });

  test.each(["status", "pending", "show", "apply"] as const)("an agent may not call %s", async (name) => {
    const harness = await BridgeHarness.start();
    const { proposal_id } = await harness.propose(0.1);

    expect(expectRefusal(await harness.callGate(name, AGENT, { proposal_id })).code).toBe("forbidden");
  });

  test.each(["sources", "envelope", "observe", "show"] as const)("%s refuses an unknown key", async (name) => {
    const harness = await BridgeHarness.start();

    expect(expectRefusal(await harness.callGate(name, ANA, { colour: "red" })).code).toBe("bad_arguments");
    expect(harness.getEventTypes(2)).toEqual([]);
  });
});

describe("routing", () => {
  test("a proposal id routes to its source", async () => {
    const { left, right } = await startTwoSources();
    const proposalRef = await left.propose(buildMoveArgs(0.1, { source: "right" }));
    expectOk(await left.approve(proposalRef));

    expect(await right.runUntilEnded(proposalRef)).toMatchObject({ proposal_id: "prop_00020001", code: "verified" });
    expect(left.getEventTypes(2)).toEqual([]);
  });

  test.each([
    ["observe", {}, "bad_arguments", "`source` is required. Sources: left, right."],
    ["reset", { source: "up" }, "not_found", 'There is no source "up". Sources: left, right.'],
    ["stop", { source: "up" }, "not_found", 'There is no source "up". Sources: left, right.'],
    ["decline", { proposal_id: "prop_00030001" }, "not_found", "There is no proposal prop_00030001."],
    ["stop", { reason: 1 }, "invalid_value", "`reason` must be text, not 1."],
  ] as const)(
    "%s with %j routes to no source, and is written to the process log",
    async (name, input, code, message) => {
      const { left, right, unroutedRefusals } = await startTwoSources();

      expect(expectRefusal(await left.callGate(name, ANA, input))).toEqual({ code, message });
      expect(unroutedRefusals).toEqual([`person:ana ${name} ${code}`]);
      expect([...left.getEventTypes(2), ...right.getEventTypes(2)]).toEqual([]);
    },
  );

  test("a gate with no process log still returns the refusal", async () => {
    expect(expectRefusal(await new Gate("plant", []).reset(ANA)).code).toBe("bad_arguments");
  });
});

describe("malformed arguments", () => {
  test.each([
    ["propose", buildMoveArgs("0,5"), JSON.stringify(buildMoveArgs("0,5"))],
    ["approve", { proposal_id: "first" }, '{"proposal_id":"first"}'],
    ["stop", null, "null"],
    ["disturb", "push", '"push"'],
  ] as const)("for %s are recorded with the caller's identity", async (intended, input, text) => {
    const harness = await BridgeHarness.start();
    const refusal = expectRefusal(await harness.callGate(intended, ANA, input));

    expect(harness.getEvents().slice(2)).toMatchObject([
      { type: "request_refused", by: ANA, refusal, request: { kind: "malformed", intended, text } },
    ]);
  });

  test("are recorded at the source that they name, even if they are undefined", async () => {
    const { left, right } = await startTwoSources();
    await left.callGate("propose", AGENT, { source: "right" });
    await right.runUntilSettled(right.gate.propose(AGENT, undefined));

    expect([left.getEventTypes(2), right.getEventTypes(2)]).toEqual([[], ["request_refused", "request_refused"]]);
  });
});

describe("a stop", () => {
  test("that names a source stops that one alone", async () => {
    const { left, right } = await startTwoSources();
    const receipt = { source: "right", stop_id: "stop_right_2", held: true, recorded: true };

    expect(expectOk(await left.callGate("stop", ANA, { source: "right" }))).toEqual({
      stopped: true,
      held: true,
      recorded: true,
      stop_id: "stop_right_2",
      stops: [receipt],
    });
    expect([left.state.name, right.state.name]).toEqual(["idle", "stopped"]);
  });

  test("that names no source is sent to every runner before the call returns", async () => {
    const { left, right } = await startTwoSources();
    const stopping = left.gate.stop(ANA);
    expect([left, right].map(({ transport }) => transport.getSent("stop").length)).toEqual([1, 1]);

    expect(expectOk(await left.runUntilSettled(stopping))).toMatchObject({
      held: true,
      recorded: true,
      stop_id: undefined,
      stops: [{ source: "left" }, { source: "right" }],
    });
  });

  test("reports held: false until every runner acknowledges it", async () => {
    const { left, right } = await startTwoSources();
    right.transport.drop("stop");

    expect(expectOk(await left.callGate("stop", ANA))).toMatchObject({ held: false, recorded: true });
  });

  test("reports held: false and recorded: false if one source refuses it", async () => {
    const { left } = await startTwoSources({ policy: { unattended: true } });

    expect(expectOk(await left.callGate("stop", SCRIPT))).toMatchObject({
      held: false,
      recorded: false,
      stops: [{ source: "left", held: true }],
    });
  });
});

test("recover is submitted as a proposal, and its malformed arguments are recorded under recover", async () => {
  const harness = await BridgeHarness.start();

  expect(expectRefusal(await harness.callGate("recover", ANA)).code).toBe("inside_envelope");
  expect(expectRefusal(await harness.callGate("recover", ANA, { speed: 1 })).code).toBe("bad_arguments");
  expect(harness.getEvents("request_refused").map(({ request }) => request)).toMatchObject([
    { kind: "propose", arguments: { command: "recover" } },
    { kind: "malformed", intended: "recover" },
  ]);
});

test("a stop whose source is null stops every source", async () => {
  const { left } = await startTwoSources();

  expect(expectOk(await left.callGate("stop", ANA, { source: null })).stops).toMatchObject([
    { held: true },
    { held: true },
  ]);
});

test("queries refused before routing, and unknown tools, are written to the process log", async () => {
  const { left, unroutedRefusals } = await startTwoSources();
  for (const name of ["status", "pending", "show", "apply", "sources", "observe"])
    await left.callGate(name, AGENT, { x: 1 });
  await callTool(left.gate, AGENT, "physical_approve", {});

  expect(unroutedRefusals.map((line) => line.replace(`${AGENT.id} `, ""))).toEqual([
    ...["status", "pending", "show", "apply"].map((name) => `${name} forbidden`),
    ...["sources", "observe"].map((name) => `${name} bad_arguments`),
    'call "physical_approve" not_found',
  ]);
});

test("a query on a corrupt log is refused with the cause", async () => {
  const harness = await BridgeHarness.start();
  const { proposal_id } = await harness.runMove(0.2);
  await harness.runMove(0.1);
  harness.log.read = async function* () {};

  expect(expectRefusal(await harness.callGate("show", ANA, { proposal_id }))).toMatchObject({
    code: "log_unavailable",
    message: expect.stringContaining("is broken at event"),
  });
});
