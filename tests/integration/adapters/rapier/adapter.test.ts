import { describe, expect, it } from "vitest";
import { rapierAdapter } from "../../../../adapters/rapier/adapter.js";
import {
  AGENT,
  ANA,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
  type HarnessOptions,
} from "../../../support/bridge-harness.js";
import { buildArmEnvelope, buildArmSource } from "../../../support/cells.js";
import { replayTestLog } from "../../../support/incident.js";
import { getObservation, openSource } from "../../../support/sources.js";

const LIMITS = { pos_min: -1.5, pos_max: 1.5, vel_max: 1, force_max: 5 };

async function startArmHarness(adapter: string, model: string, options: HarnessOptions = {}) {
  const joints = ["joint_1", "joint_2", "joint_3"].slice(0, Number(model.at(-1)));
  const envelope = buildArmEnvelope({ targets: Object.fromEntries(joints.map((id) => [id, LIMITS])) });
  return BridgeHarness.start({
    opened: await openSource(buildArmSource({ adapter, model, envelope })),
    envelope,
    ...options,
  });
}

describe("Rapier", () => {
  it.each(["joint1", "arm2", "arm3"])("agrees with MuJoCo on where the reference moves of %s end", async (model) => {
    const harnesses = [await startArmHarness("mujoco", model), await startArmHarness("rapier", model)];

    for (const pose of [
      [0.4, -0.3, 0.2],
      [-1, 0.8, -1.2],
      [0, 0, 0],
    ]) {
      const finalStates = [];
      for (const harness of harnesses) {
        const targets = harness.state.machine.description.joints.map(({ id }, joint) => ({
          target: id,
          value: pose[joint],
          unit: "rad",
        }));
        expect(await harness.runMove({ targets })).toMatchObject({ state: "verified" });
        const { pos, points } = harness.state.machine.snapshot.readings;
        finalStates.push([...pos, ...points]);
      }
      for (const [index, value] of finalStates[0].entries())
        expect(Math.abs(value - finalStates[1][index])).toBeLessThan(0.002);
    }
  });

  it("refuses what MuJoCo refuses, at about the same moment", async () => {
    const getRefusal = async (adapter: string) =>
      expectRefusal(await (await startArmHarness(adapter, "arm2")).callGate("propose", AGENT, buildMoveArgs(1)));
    const { code, part, after_s } = await getRefusal("mujoco");

    expect(await getRefusal("rapier")).toMatchObject({ code, part, after_s: expect.closeTo(after_s, 1) });
    expect(code).toBe("workspace");
  });

  it("reports force as unknown, and shows no margin on it", async () => {
    const harness = await startArmHarness("rapier", "arm2");
    const { preview } = expectOk(await harness.callGate("propose", AGENT, buildMoveArgs(0.3)));

    expect((await getObservation(harness)).entities.map(({ force }) => force)).toEqual([null, null]);
    expect(new Set(preview.margins.map(({ code }) => code))).toEqual(new Set(["range", "vel", "workspace"]));
  });

  it("is refused at start-up under a limit that it can neither measure nor enforce", async () => {
    const openRapierSource = (overrides: object) => openSource(buildArmSource({ adapter: "rapier", ...overrides }));

    await expect(openRapierSource({ options: { force_limit: 10.5 } })).rejects.toThrow(
      /force_max` cannot be checked.*caps it only at 10.5/,
    );
    await expect(openRapierSource({ envelope: buildArmEnvelope({ clearance: { min: 0.01 } }) })).rejects.toThrow(
      /clearance` cannot be checked/,
    );
    await expect(openRapierSource({ options: { force_limit: 10 } })).resolves.toBeDefined();
  });

  it("does enforce its force limit", async () => {
    const getAngleUnderTorque = async (torque: number) => {
      const simulator = (
        await openSource({ adapter: "rapier", model: "joint1", options: { force_limit: 1 } })
      ).device.createSimulator();
      simulator.load([{ joint: "joint_1", torque }]);
      for (let step = 0; step < 200; step++) simulator.step();
      return simulator.readings.pos[0];
    };

    // A servo of 10 N*m/rad deflects by torque / 10 until it saturates.
    expect(await getAngleUnderTorque(0.9)).toBeCloseTo(0.09, 2);
    expect(await getAngleUnderTorque(1.2)).toBeGreaterThan(1);
  });

  it("can be drawn from a saved state", async () => {
    const harness = await startArmHarness("rapier", "arm2");
    await harness.runMove(0.4);
    const scene = await rapierAdapter.openVisualScene(
      (await openSource({ adapter: "rapier", model: "arm2" })).hashed.model,
    );

    const elbow = scene.computePoses(harness.simulator.save()).slice(7, 10);
    expect(elbow).toEqual([0.5 * Math.cos(0.4), 0, 1 - 0.5 * Math.sin(0.4)].map((value) => expect.closeTo(value, 2)));
  });

  it("reaches a pose", async () => {
    const harness = await startArmHarness("rapier", "arm2");
    await harness.restart({ envelope: buildArmEnvelope({ allowed_commands: ["move_to_pose"] }) });
    await harness.callGate("clear", ANA);

    expect(await harness.runMove({ command: "move_to_pose", position: [0.7, 0, 1.3] })).toMatchObject({
      state: "verified",
    });
    expect((await getObservation(harness)).tool?.position).toEqual([expect.closeTo(0.7, 2), 0, expect.closeTo(1.3, 2)]);
  });

  it("is stopped by a disturbance, survives an extreme one and a crash, and replays exactly", async () => {
    const harness = await startArmHarness("rapier", "arm2", { pace: 1 });
    const resetAndClear = async () => {
      await harness.callGate("reset", ANA);
      expectOk(await harness.callGate("clear", ANA));
    };

    await harness.callGate("disturb", ANA, { force: [0, 0, -60], after_s: 0.3 });
    expect(await harness.runMove(0.3)).toMatchObject({ state: "stopped", code: "vel" });
    await resetAndClear();

    await harness.callGate("disturb", ANA, { force: [1e15, 1e15, 1e15] });
    expect(await harness.runMove(0.3)).toMatchObject({ state: "stopped", code: "fault" });
    await resetAndClear();

    await harness.startMove(-1);
    await harness.advanceClock(700);
    harness.crash();
    await harness.restart();
    expectOk(await harness.callGate("clear", ANA));
    expect(await harness.runMove(0.2)).toMatchObject({ state: "verified" });

    expect(await replayTestLog(harness.log)).toMatchObject({ outcome: "match" });
  });
});
