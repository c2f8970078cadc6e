import { describe, expect, it } from "vitest";
import { PROTOCOL_VERSION } from "../../../../src/protocol/runner-messages.js";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
  VIEWER,
} from "../../../support/bridge-harness.js";
import {
  buildOffsetCommand,
  buildToolEnvelope,
  buildToolSource,
  getObservation,
  getSensorValues,
  openSource,
  startToolHarness,
} from "../../../support/sources.js";

const getRefusal = async (harness: BridgeHarness, input: object) =>
  expectRefusal(await harness.callGate("propose", AGENT, input));
const getOffset = (harness: BridgeHarness) => harness.simulator.tools.offsets[0];
const buildExpectedOutcome = (by_sim_time_s: number, overrides: object = {}) => ({
  expected_outcome: { entity: "tool_1", quantity: "pos", lo: 2.9, hi: 3.1, unit: "um", by_sim_time_s, ...overrides },
});

describe("a tool offset", () => {
  it("waits for a person, is checked again, applies between ticks and is read back", async () => {
    const harness = await startToolHarness();
    const proposalRef = await harness.propose(buildOffsetCommand(3, buildExpectedOutcome(60)));
    await getObservation(harness, 4);
    expect(getOffset(harness)).toBe(0);

    const { seq } = harness.state.data;
    expectOk(await harness.approve(proposalRef));

    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ state: "verified" });
    expect(harness.getEventTypes(seq)).toEqual([
      "approved",
      "dry_run_checked",
      "move_started",
      "came_to_rest",
      "verified",
    ]);
    expect(harness.getEvents("dry_run_checked")[0].reused).toBe(false);
    expect(harness.state.machine.snapshot.step).toBe(4);
    expect(getOffset(harness)).toBe(3);
    expect((await getObservation(harness)).entities).toMatchObject([{ id: "tool_1", pos: 3, pos_unit: "um" }]);
  });

  it("has a preview that advances no ticks", async () => {
    const harness = await startToolHarness();
    const { preview } = expectOk(await harness.callGate("propose", AGENT, buildOffsetCommand(3)));

    expect(preview).toMatchObject({ steps: 0, joints: [{ id: "tool_1", unit: "um", from: 0, to: 3 }] });
    expect(preview.margins[0]).toMatchObject({ code: "step", limit: 5, worst: 3, margin: 2 });
    expect(harness.state.machine.snapshot.step).toBe(0);
  });

  it.each([
    ["range", buildOffsetCommand(50.1), { limit: 50, value: 50.1 }],
    ["step", buildOffsetCommand(-5.1), { limit: 5, value: 5.1 }],
    ["unit", buildOffsetCommand(0.003, { unit: "m" }), { unit: "um" }],
    ["target_not_allowed", buildOffsetCommand(1, { target: "constructor" }), {}],
    ["command_not_allowed", buildMoveArgs(0.1), {}],
    ["outcome_entity", buildOffsetCommand(3, buildExpectedOutcome(60, { entity: "joint_1" })), {}],
    ["outcome_entity", buildOffsetCommand(3, buildExpectedOutcome(60, { quantity: "vel" })), {}],
    ["unit", buildOffsetCommand(3, buildExpectedOutcome(60, { unit: "m" })), {}],
    ["outcome_time", buildOffsetCommand(3, buildExpectedOutcome(0)), {}],
    ["outcome_miss", buildOffsetCommand(4, buildExpectedOutcome(60)), { value: 4 }],
    ["bad_arguments", buildOffsetCommand(1, { speed: 0.5 }), {}],
    ["invalid_value", { steps: [buildOffsetCommand(5), buildOffsetCommand(10)] }, {}],
  ])("is refused as %s", async (code, input, detail) => {
    expect(await getRefusal(await startToolHarness(), input)).toMatchObject({ code, ...detail });
  });

  it("is not mixed up with a joint's position", async () => {
    const allowed_commands = ["set_position_target", "set_tool_offset"];
    const mill = await startToolHarness({ envelope: buildToolEnvelope({}, { allowed_commands }) });
    const arm = await BridgeHarness.start({ envelope: { allowed_commands } });

    expect((await getRefusal(mill, buildMoveArgs(1, { target: "tool_1" }))).code).toBe("target_kind");
    expect((await getRefusal(arm, buildOffsetCommand(1, { target: "joint_1" }))).code).toBe("target_kind");
    expect(expectRefusal(await mill.callGate("recover", ANA)).code).toBe("command_not_allowed");
    expect(expectRefusal(await mill.callGate("disturb", ANA, { payload_kg: 1 })).message).toContain("makes none");
  });

  it("keeps the minimum gap in simulated time, and takes a step of exactly the limit", async () => {
    const harness = await startToolHarness();
    await harness.runMove(buildOffsetCommand(3.3));
    await getObservation(harness, 9);
    expect(await getRefusal(harness, buildOffsetCommand(8.3))).toMatchObject({ code: "min_gap", value: 9, limit: 10 });

    await getObservation(harness);
    expect(await harness.runMove(buildOffsetCommand(8.3))).toMatchObject({ state: "verified" });
  });

  it("cannot add up to a drift, in either direction or across a restart", async () => {
    const harness = await startToolHarness({
      envelope: buildToolEnvelope({ min_gap_s: 0, change_max: 12, change_period_s: 20 }),
    });
    await harness.runMove(buildOffsetCommand(5));
    await getObservation(harness, 10);
    await harness.runMove(buildOffsetCommand(0));
    await harness.close();
    await harness.restart();

    await getObservation(harness, 9);
    expect(await getRefusal(harness, buildOffsetCommand(3))).toMatchObject({ code: "drift", value: 13, limit: 12 });
    await getObservation(harness);
    expect(await harness.runMove(buildOffsetCommand(3))).toMatchObject({ state: "verified" });
  });

  it("counts every one of very many small changes", async () => {
    const harness = await startToolHarness({
      envelope: buildToolEnvelope({ min_gap_s: 0, change_max: 270, change_period_s: 20 }),
    });
    for (let count = 1; count <= 270; count++) await harness.runMove(buildOffsetCommand(count % 2));

    expect(harness.state.data.offset_changes.length).toBeLessThan(270);
    expect(await getRefusal(harness, buildOffsetCommand(1))).toMatchObject({ code: "drift", value: 271 });
  });

  it("is refused at apply once the machine has run past its deadline", async () => {
    const harness = await startToolHarness();
    const proposalRef = await harness.propose(buildOffsetCommand(3, buildExpectedOutcome(2)));
    await getObservation(harness, 3);
    await harness.approve(proposalRef);

    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ state: "refused", code: "outcome_time" });
    expect(getOffset(harness)).toBe(0);
  });

  it("is refused, at first and again at apply, while the present offset is unknown", async () => {
    const harness = await startToolHarness();
    const proposalRef = await harness.propose(buildOffsetCommand(3));
    let isSet = false;
    const { setOffset } = harness.twin.tools;
    harness.twin.tools.setOffset = (tool, value) => {
      isSet = true;
      setOffset(tool, value);
    };
    Object.defineProperty(harness.twin.tools, "offsets", { get: () => [isSet ? 3 : Number.NaN] });

    expect((await getObservation(harness)).entities[0].pos).toBeNull();
    expect((await getRefusal(harness, buildOffsetCommand(1))).code).toBe("state_unknown");
    await harness.approve(proposalRef);
    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ code: "state_unknown" });
  });

  it("fails when it does not read back", async () => {
    const harness = await startToolHarness();
    harness.simulator.tools.setOffset = () => {};
    expect(await harness.runMove(buildOffsetCommand(3))).toMatchObject({ state: "failed", code: "outcome_miss" });
  });

  it("is rolled back, and latches the stop, when it reads back outside its range", async () => {
    const harness = await startToolHarness();
    const { setOffset } = harness.simulator.tools;
    harness.simulator.tools.setOffset = (tool, value) => setOffset(tool, value * 100);

    expect(await harness.runMove(buildOffsetCommand(3))).toMatchObject({ state: "stopped", code: "fault" });
    expect(getOffset(harness)).toBe(0);
    expect(harness.state.name).toBe("stopped");
  });

  it("never applies when a stop reaches the runner first", async () => {
    const harness = await startToolHarness();
    const proposalRef = await harness.propose(buildOffsetCommand(3));
    const approving = harness.gate.approve(ANA, proposalRef);
    await harness.runUntil(() => harness.state.data.run);
    harness.runner.receive({
      v: PROTOCOL_VERSION,
      type: "stop",
      stop: { stop_id: "s", by: BEN.id, code: "stopped", message: "Now." },
    });
    await harness.runUntilSettled(approving);

    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ state: "stopped" });
    expect(getOffset(harness)).toBe(0);
  });

  it("is undone by a crash that came before it was recorded", async () => {
    const harness = await startToolHarness();
    const proposalRef = await harness.startMove(buildOffsetCommand(3));
    await harness.runUntil(() => getOffset(harness) === 3);
    harness.crash();
    await harness.startBridge();
    await harness.runUntilReady();

    expect(harness.getProposalStatus(proposalRef)).toMatchObject({ state: "stopped", code: "interrupted" });
    expect(getOffset(harness)).toBe(0);
    expect(harness.state.data.offset_changes).toEqual([]);
  });
});

describe("changing the tool", () => {
  it("zeroes wear and offset, and makes pending proposals stale", async () => {
    const harness = await startToolHarness();
    await harness.runMove(buildOffsetCommand(5));
    expect(getSensorValues(await getObservation(harness, 60)).measured_error).toBeGreaterThan(10);
    const pendingProposal = await harness.propose(buildOffsetCommand(10));

    expect(expectOk(await harness.callGate("change_tool", ANA))).toEqual({
      changed: true,
      source: "mill",
      tool: "tool_1",
    });
    expect(harness.getProposalStatus(pendingProposal)?.code).toBe("stale");

    const fresh = await getObservation(harness);
    expect(fresh.entities[0].pos).toBe(0);
    expect(getSensorValues(fresh)).toEqual({ tool_age: 1, since_change_s: 1, scrap_count: expect.any(Number) });
    expect(Math.abs(getSensorValues(await getObservation(harness, 4)).measured_error)).toBeLessThan(8);
  });

  it("is for an approver alone, and needs a tool", async () => {
    const harness = await startToolHarness();
    expect(expectRefusal(await harness.callGate("change_tool", AGENT)).code).toBe("forbidden");
    expect(expectRefusal(await harness.callGate("change_tool", VIEWER)).code).toBe("forbidden");
    expect(expectRefusal(await harness.callGate("change_tool", ANA, { tool: "tool_9" })).message).toContain("tool_1");
    expect(expectRefusal(await (await BridgeHarness.start()).callGate("change_tool", ANA)).message).toContain(
      "no tools",
    );
  });

  it("works during a stop, and is not lost in a crash", async () => {
    const harness = await startToolHarness();
    await harness.runMove(buildOffsetCommand(5));
    await harness.callGate("stop", ANA);
    await harness.callGate("change_tool", ANA);
    harness.crash();
    expect(harness.state.data.tools_due).toEqual(["tool_1"]);
    await harness.restart();

    expect(await getObservation(harness)).toMatchObject({ step: 0, stopped: true, entities: [{ pos: 0 }] });
  });
});

describe("an envelope for a tool", () => {
  const joint = { pos_min: -1, pos_max: 1, vel_max: 1, force_max: 1 };

  it.each([
    [buildToolEnvelope({ step_max: undefined }), /tool_1.step_max` is required/],
    [buildToolEnvelope({ change_max: 10 }), /change_period_s` must be given together/],
    [buildToolEnvelope({ offset_min: 1 }), /excludes the starting offset/],
    [buildToolEnvelope({}, { targets: { tool_1: joint } }), /is a tool/],
    [buildToolEnvelope({}, { targets: { tool_2: buildToolEnvelope().targets.tool_1 } }), /Its tools are: tool_1/],
    [buildToolEnvelope({}, { workspace: { x: [0, 1], y: [0, 1], z: [0, 1] } }), /workspace` cannot be checked/],
  ])("is refused at start-up: %#", async (envelope, message) => {
    await expect(openSource(buildToolSource({ envelope }))).rejects.toThrow(message);
  });
});
