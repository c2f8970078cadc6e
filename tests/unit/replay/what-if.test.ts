import { describe, expect, it } from "vitest";
import { WhatIfAnalysis } from "../../../src/replay/what-if.js";
import { AGENT, ANA, BridgeHarness, buildEnvelope, buildMoveArgs, JOINT_LIMITS } from "../../support/bridge-harness.js";
import { exportBundle, openBundle, replayTestLog } from "../../support/incident.js";

const buildJointLimits = (changes: object) => ({ targets: { joint_1: { ...JOINT_LIMITS, ...changes } } });
const buildFloorLimit = (z: number) => ({ workspace: { x: [-1, 1], y: [-1, 1], z: [z, 2] } });

async function listChanges(harness: BridgeHarness, envelope: object, log = harness.log) {
  const whatIf = new WhatIfAnalysis(() => buildEnvelope(harness.state.machine.description, envelope));
  expect((await replayTestLog(log, { onEvent: whatIf.handleEvent })).outcome).toBe("match");
  return whatIf.changes;
}

describe("under another envelope", () => {
  it("nothing changes if it is the same", async () => {
    const harness = await BridgeHarness.start({ envelope: buildFloorLimit(0.7) });
    await harness.callGate("propose", AGENT, buildMoveArgs(0.9));
    await harness.callGate("disturb", ANA, { joint: "joint_1", torque: -30 });
    await harness.runMove(0.3);
    await harness.callGate("propose", AGENT, buildMoveArgs(0));

    expect(await listChanges(harness, buildFloorLimit(0.7))).toEqual([]);
  });

  it("each move is evaluated from its recorded start state", async () => {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.2);
    const { proposal_id: far } = await harness.runMove(0.8);
    const { proposal_id: back } = await harness.runMove(0);

    expect(await listChanges(harness, buildFloorLimit(0.8))).toMatchObject([
      { proposal_id: far, would: "refuse", plan: "recorded", refusal: { code: "workspace" } },
      {
        proposal_id: back,
        would: "refuse",
        refusal: { message: expect.stringContaining("outside its envelope already") },
      },
    ]);
  });

  it("a lower speed limit refuses the recorded plan, and says that a new one would pass", async () => {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.8);

    expect(await listChanges(harness, buildJointLimits({ vel_max: 0.3 }))).toMatchObject([
      { would: "refuse", refusal: { code: "vel" }, passes_replanned: true },
    ]);
  });

  it("a tighter tolerance refuses a move that ends outside it", async () => {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.8);
    expect(await listChanges(harness, buildJointLimits({ tolerance: 1e-6 }))).toMatchObject([
      { refusal: { code: "outcome_miss" } },
    ]);
  });

  it("refused requests are accepted, on a fresh plan only where none was recorded", async () => {
    const harness = await BridgeHarness.start({ envelope: buildFloorLimit(0.8) });
    for (const value of [0.8, 1.5, 3]) await harness.callGate("propose", AGENT, buildMoveArgs(value));
    await harness.callGate("stop", ANA);
    await harness.callGate("propose", AGENT, buildMoveArgs(0.1));

    expect(await listChanges(harness, buildJointLimits({ pos_max: 2 }))).toMatchObject([
      { seq: 3, would: "let_through", plan: "recorded", refusal: { code: "workspace" } },
      { seq: 4, would: "let_through", plan: "fresh", refusal: { code: "range" } },
    ]);
  });

  it("a disturbance stops a move that completed, or no longer stops one", async () => {
    const runDisturbedMove = async (vel_max: number) => {
      const harness = await BridgeHarness.start({ envelope: buildJointLimits({ vel_max }) });
      await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 8, duration_s: 0.1 });
      await harness.runMove(0.05);
      return harness;
    };

    const [completed, stopped] = [await runDisturbedMove(2), await runDisturbedMove(0.5)];
    expect(await listChanges(completed, buildJointLimits({ vel_max: 0.5 }))).toMatchObject([
      { would: "stop", refusal: { code: "vel" } },
    ]);
    expect(await listChanges(stopped, buildJointLimits({ vel_max: 2 }))).toMatchObject([{ would: "not_stop" }]);
  });

  it("a move that is still stopped or refused is listed if another limit is the cause", async () => {
    const harness = await BridgeHarness.start({
      envelope: { ...buildFloorLimit(0.8), ...buildJointLimits({ vel_max: 0.5 }) },
    });
    await harness.callGate("propose", AGENT, buildMoveArgs(0.8));
    await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 8, duration_s: 0.1 });
    await harness.runMove(0.05);

    expect(await listChanges(harness, buildJointLimits({ pos_max: 0.06, vel_max: 5 }))).toMatchObject([
      { would: "refuse", refusal: { code: "range" }, instead_of: { code: "workspace" } },
      { would: "stop", refusal: { code: "range" }, instead_of: { code: "vel" } },
    ]);
    expect(await listChanges(harness, { ...buildFloorLimit(0.81), ...buildJointLimits({ vel_max: 0.49 }) })).toEqual(
      [],
    );
  });

  it("a disturbed move that missed its target arrives within a wider tolerance", async () => {
    const harness = await BridgeHarness.start({ envelope: buildJointLimits({ tolerance: 0.01 }) });
    await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 1, duration_s: 30 });
    expect(await harness.runMove(0.05)).toMatchObject({ state: "failed", code: "outcome_miss" });

    expect(await listChanges(harness, buildJointLimits({ tolerance: 0.5 }))).toMatchObject([
      { would: "not_fail", refusal: { code: "outcome_miss" } },
    ]);
  });

  it("the rate is evaluated at the recorded times", async () => {
    const slow = { rate: { max_commands_per_s: 0.1 } };
    const [fast, limited] = [await BridgeHarness.start(), await BridgeHarness.start({ envelope: slow })];
    for (const harness of [fast, limited]) for (const value of [0.1, 0.2]) await harness.runMove(value);

    expect(await listChanges(fast, slow)).toMatchObject([{ would: "refuse", refusal: { code: "rate" } }]);
    expect(await listChanges(limited, {})).toMatchObject([{ would: "let_through", refusal: { code: "rate" } }]);
  });

  it("an excerpt is evaluated from its starting checkpoint", async () => {
    const harness = await BridgeHarness.start({ pace: 1 });
    for (const value of [0.1, 0.2]) await harness.runMove(value);
    const { proposal_id } = await harness.runMove(0.8);
    const bundle = await openBundle(await exportBundle(harness.log, { proposal: proposal_id }));

    expect(bundle.getOrigin("arm")).toBeDefined();
    expect(await listChanges(harness, buildFloorLimit(0.8), bundle)).toMatchObject([{ proposal_id, would: "refuse" }]);
  });

  it("an envelope for another machine is rejected", async () => {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.1);
    await expect(listChanges(harness, { targets: { knee: JOINT_LIMITS } })).rejects.toThrow(/does not fit arm.*knee/);
  });
});
