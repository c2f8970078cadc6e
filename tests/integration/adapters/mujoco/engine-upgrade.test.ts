import { describe, expect, it } from "vitest";
import { mujocoAdapter } from "../../../../adapters/mujoco/adapter.js";
import { ENGINE_VERSIONS } from "../../../../adapters/mujoco/engine.js";
import { computeDistance } from "../../../../src/geometry/vector.js";
import { buildPoseCommand, openTableScene, PICK_COMMANDS, startTableHarness } from "../../../support/arms.js";
import { ANA, type BridgeHarness, expectOk } from "../../../support/bridge-harness.js";
import { replayTestLog } from "../../../support/incident.js";

const latest = await openTableScene();
const CARRY_COMMAND = buildPoseCommand(0.5, -0.2, 0.3);

async function expectMoveAndReplay(harness: BridgeHarness) {
  expectOk(await harness.callGate("clear", ANA));
  expect(await harness.runMove(CARRY_COMMAND)).toMatchObject({ state: "verified" });
  expect(await harness.observe()).toMatchObject({ held: "part", source: { engine_version: ENGINE_VERSIONS.at(-1) } });
  expect(await replayTestLog(harness.log)).toMatchObject({
    outcome: "match",
    sources: [{ unchecked: 0, rule_changes: { count: 0 } }],
  });
}

describe.each(ENGINE_VERSIONS.slice(0, -1))("a source upgraded from MuJoCo %s", (engineVersion) => {
  async function startWithGraspedPart() {
    const opened = { ...latest, device: await mujocoAdapter.open(latest.hashed.model, engineVersion) };
    const harness = await startTableHarness({}, { opened, pace: 1, checkpointInterval: 20 });
    await harness.runMove({ steps: PICK_COMMANDS });
    expect(await harness.observe()).toMatchObject({ held: "part", source: { engine_version: engineVersion } });
    return harness;
  }

  it("keeps its pose, grasped object and stop, and resets to the new engine's home state", async () => {
    const harness = await startWithGraspedPart();
    await harness.callGate("stop", ANA);
    const { step, entities, objects, tool } = await harness.observe();
    await harness.close();
    await harness.restart({ opened: latest });

    expect(await harness.observe()).toMatchObject({ step, entities, objects, tool, held: "part", stopped: true });
    await expectMoveAndReplay(harness);

    expectOk(await harness.callGate("reset", ANA));
    expect(harness.state.machine.snapshot).toEqual(harness.runner.home);
  });

  it("makes a pending proposal stale", async () => {
    const harness = await startWithGraspedPart();
    const proposalRef = await harness.propose(CARRY_COMMAND);
    await harness.close();
    await harness.restart({ opened: latest });

    expect(harness.getProposalStatus(proposalRef)).toMatchObject({ code: "stale" });
  });

  it.each([0, 1])("holds an interrupted move at its last recorded step, after %i more crashes", async (crashCount) => {
    const harness = await startWithGraspedPart();
    const start = await harness.observe();
    await harness.startMove(CARRY_COMMAND);
    await harness.runUntil(() => (harness.state.data.run?.step ?? 0) > start.step + 200);
    harness.crash();
    const interruptedPosition = harness.getEvents("slice_applied").at(-1).readings.points;

    for (let crash = 0; crash < crashCount; crash++) {
      await harness.startBridge({ opened: latest });
      harness.startRunner();
      await harness.runUntil(() => harness.state.machine.description.engine_version !== engineVersion);
      harness.crash();
    }
    await harness.restart({ opened: latest });

    const { tool, held, stopped } = await harness.observe();
    expect({ held, stopped }).toEqual({ held: "part", stopped: true });
    expect(harness.getEvents("came_to_rest").at(-1)).not.toHaveProperty("abandoned");
    expect(computeDistance(tool.position, start.tool.position)).toBeGreaterThan(0.05);
    expect(computeDistance(tool.position, interruptedPosition)).toBeLessThan(0.03);
    await expectMoveAndReplay(harness);
  });
});
