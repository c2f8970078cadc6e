import { describe, expect, test } from "vitest";
import { AGENT, ANA, BridgeHarness, expectOk, expectRefusal } from "../../support/bridge-harness.js";
import { buildLatheOptions, buildOffsetArgs } from "../../support/lathe.js";

const buildOutcomeArgs = (overrides: object = {}) => ({
  expected_outcome: { entity: "cutter", quantity: "pos", lo: 2, hi: 4, unit: "um", by_sim_time_s: 0.1, ...overrides },
});
const proposeAndExpectRefusal = async (harness: BridgeHarness, input: object) =>
  expectRefusal(await harness.callGate("propose", AGENT, input));

test("a proposal of offsets shows each tool's change and the tightest margin first, and must read back", async () => {
  const harness = await BridgeHarness.start(buildLatheOptions());
  const targets = [
    { target: "cutter", value: 3, unit: "um" },
    { target: "drill", value: -4, unit: "um" },
  ];
  const { proposal, preview } = expectOk(
    await harness.callGate("propose", AGENT, { command: "set_tool_offset", targets }),
  );

  expect(proposal).toMatchObject({
    command: "set_tool_offset",
    targets,
    expected_outcome: { entity: "cutter", quantity: "pos", within: [2.875, 3.125], unit: "um", by_sim_time_s: 3600 },
  });
  expect(preview).toMatchObject({
    start_hash: harness.state.machine.snapshot.hash,
    steps: 0,
    joints: [
      { id: "cutter", unit: "um", from: 0, to: 3 },
      { id: "drill", unit: "um", from: 0, to: -4 },
    ],
    points: [],
    margins: [1, 2, 16, 23].map((margin) => ({ margin })),
  });
  expect(harness.getEvents("proposed")[0].plan).toEqual({
    kind: "offsets",
    start_step: 0,
    watch: { step: 0, joint: 1, quantity: "pos" },
    offsets: [
      { tool: 1, value: 3 },
      { tool: 0, value: -4 },
    ],
  });
});

describe("an offset is refused", () => {
  test("before any dry run, if the envelope does not allow the command or the value", async () => {
    const restricted = await BridgeHarness.start(buildLatheOptions({}, { allowed_commands: ["set_position_target"] }));
    const harness = await BridgeHarness.start(buildLatheOptions());

    expect((await proposeAndExpectRefusal(restricted, buildOffsetArgs(1))).code).toBe("command_not_allowed");
    expect((await proposeAndExpectRefusal(harness, buildOffsetArgs(5.5))).code).toBe("step");
    expect(harness.transport.getSent("dry_run")).toEqual([]);
  });

  test("once the episode has no step left", async () => {
    const harness = await BridgeHarness.start(buildLatheOptions({}, { episode: { max_sim_time_s: 9, max_steps: 2 } }));
    await harness.propose(buildOffsetArgs(1));
    await harness.observe();

    expect(await proposeAndExpectRefusal(harness, buildOffsetArgs(1))).toMatchObject({
      code: "max_steps",
      message: "At the next tick the step count reaches 3, past the episode's 2 (a person can reset the episode).",
    });
  });

  test.each([
    [
      { entity: "saw" },
      "outcome_entity",
      { part: "saw", message: "The outcome of an offset is the pos of a tool (drill, cutter), not the pos of saw." },
    ],
    [{ quantity: "vel" }, "outcome_entity", { part: "cutter" }],
    [
      { unit: "m" },
      "unit",
      { part: "cutter", unit: "um", message: 'The offset of cutter is measured in um, not "m".' },
    ],
    [{ by_sim_time_s: 0 }, "outcome_time", {}],
    [
      { entity: "drill" },
      "outcome_miss",
      { message: expect.stringMatching(/^In the dry run the pos of drill is 0 um .*\. Nothing was changed\.$/) },
    ],
  ])("with an outcome of %j as %s", async (outcome, code, detail) => {
    const harness = await BridgeHarness.start(buildLatheOptions());

    expect(await proposeAndExpectRefusal(harness, buildOffsetArgs(3, buildOutcomeArgs(outcome)))).toMatchObject({
      code,
      ...detail,
    });
  });

  test("when it does not read back in the dry run, though the requester's window holds", async () => {
    const harness = await BridgeHarness.start(buildLatheOptions());
    const { setOffset } = harness.twin.tools;
    harness.twin.tools.setOffset = (tool, value) => setOffset(tool, value + 0.5);

    expect(await proposeAndExpectRefusal(harness, buildOffsetArgs(3, buildOutcomeArgs()))).toMatchObject({
      code: "outcome_miss",
      value: 3.5,
    });
  });
});

describe("an offset that is approved after ticks have passed", () => {
  async function approveAfterTicks(ticks: number, prepareHarness = (_rig: BridgeHarness) => {}) {
    const harness = await BridgeHarness.start(buildLatheOptions());
    const proposalRef = await harness.propose(buildOffsetArgs(3, buildOutcomeArgs()));
    prepareHarness(harness);
    await harness.observe(ticks);
    await harness.approve(proposalRef);
    return { status: await harness.runUntilEnded(proposalRef), refusal: harness.getEvents("refused")[0]?.refusal };
  }

  test("applies up to the exact step of its deadline", async () => {
    expect((await approveAfterTicks(1)).status?.state).toBe("verified");
    expect((await approveAfterTicks(2)).refusal).toEqual({
      code: "outcome_time",
      message: "The machine has run on to 0.2 s, past the outcome's 0.1 s. Allow time for the approval.",
      limit: 0.1,
      value: 0.2,
      unit: "s",
    });
  });

  test("has a fresh dry run even if no tick has passed", async () => {
    const harness = await BridgeHarness.start(buildLatheOptions());
    await harness.runMove(buildOffsetArgs(3));

    expect(harness.getEvents("dry_run_checked")).toMatchObject([{ reused: false }]);
  });

  test("is checked against its limits again, on the current state", async () => {
    const loseReading = ({ twin }: BridgeHarness) => {
      twin.step = () => twin.tools.setOffset(1, Number.NaN);
    };

    expect((await approveAfterTicks(1, loseReading)).status?.code).toBe("state_unknown");
  });
});

test("a source that makes no moves can be neither recovered nor disturbed", async () => {
  const harness = await BridgeHarness.start(buildLatheOptions());

  expect(expectRefusal(await harness.callGate("recover", ANA))).toEqual({
    code: "command_not_allowed",
    message: "This source makes no moves, so it has none to recover from.",
  });
  expect(expectRefusal(await harness.callGate("disturb", ANA, { payload_kg: 1 }))).toEqual({
    code: "invalid_value",
    message: "A disturbance acts during a move, and this source makes none.",
  });
});
