import { describe, expect, it } from "vitest";
import { computeDistance } from "../../../../src/geometry/vector.js";
import {
  buildGripperCommand,
  buildPoseCommand,
  buildWideLimits,
  getObservation,
  openMujocoModel,
  openTableScene,
  PART_POSITION,
  PICK_COMMANDS,
  PLACE_COMMANDS,
  startTableHarness,
} from "../../../support/arms.js";
import { AGENT, ANA, BridgeHarness, expectOk, expectRefusal } from "../../../support/bridge-harness.js";

const getRefusal = async (harness, args) => expectRefusal(await harness.callGate("propose", AGENT, args));
const getPreview = async (harness, args) =>
  expectOk(await harness.callGate("propose", AGENT, { ...args, preview_only: true })).preview;
const getToolPath = (harness) => harness.getEvents("slice_applied").map(({ readings }) => readings.points);

describe("move_to_pose", () => {
  it("brings the tool to a position and keeps its orientation", async () => {
    const harness = await startTableHarness();
    const before = await getObservation(harness);

    expect(await harness.runMove(buildPoseCommand(0.4, -0.2, 0.4))).toMatchObject({ state: "verified" });

    const { tool } = await getObservation(harness);
    expect(computeDistance(tool.position, [0.4, -0.2, 0.4])).toBeLessThan(0.001);
    const alignment = tool.orientation.reduce((sum, part, index) => sum + part * before.tool.orientation[index], 0);
    expect(Math.abs(alignment)).toBeGreaterThan(0.99999);
  });

  it("turns the tool to an orientation", async () => {
    const harness = await startTableHarness();
    const orientation = [Math.SQRT1_2, 0, Math.SQRT1_2, 0];

    expect(await harness.runMove(buildPoseCommand(0.6, 0, 0.6, { orientation }))).toMatchObject({ state: "verified" });
    for (const [index, part] of (await getObservation(harness)).tool.orientation.entries())
      expect(part).toBeCloseTo(orientation[index], 3);
  });

  it("keeps to a straight line when asked, and not otherwise", async () => {
    const measureLineDeviation = async (path) => {
      const harness = await startTableHarness();
      await harness.runMove(buildPoseCommand(0.5, 0.2, 0.4));
      const skipped = getToolPath(harness).length;
      await harness.runMove(buildPoseCommand(0.5, -0.4, 0.4, { path }));
      return Math.max(
        ...getToolPath(harness)
          .slice(skipped)
          .map(([x, , z]) => Math.hypot(x - 0.5, z - 0.4)),
      );
    };

    expect(await measureLineDeviation("line")).toBeLessThan(0.002);
    expect(await measureLineDeviation("joint")).toBeGreaterThan(0.03);
  });

  it("refuses a pose out of reach with the distance, and a line that cannot be followed with the completed fraction", async () => {
    const harness = await startTableHarness();

    const unreachable = await getRefusal(harness, buildPoseCommand(2, 0, 0.5));
    expect(unreachable.code).toBe("unreachable");
    expect(unreachable.value).toBeGreaterThan(0.8);
    expect((await getRefusal(harness, buildPoseCommand(2, 0, 0.5, { path: "line" }))).message).toMatch(
      /straight line .* after \d\d%/,
    );
  });

  it("refuses other units, a quaternion that is not one, and keys of other commands", async () => {
    const harness = await startTableHarness();

    expect((await getRefusal(harness, buildPoseCommand(500, 0, 400, { unit: "mm" }))).code).toBe("unit");
    expect(
      (await getRefusal(harness, buildPoseCommand(0.5, 0, 0.4, { orientation: [0, 0, 90, 0] }))).message,
    ).toContain("unit quaternion");
    expect(await getRefusal(harness, buildPoseCommand(0.5, 0, 0.4, { target: "elbow" }))).toMatchObject({
      code: "bad_arguments",
    });
    expect((await getRefusal(harness, { command: "move_to_pose" })).message).toContain("`position` is required");
  });

  it("is refused where the envelope does not allow it, inside a sequence too", async () => {
    const harness = await startTableHarness({ allowed_commands: ["set_position_target", "set_gripper"] });

    expect((await getRefusal(harness, buildPoseCommand(0.5, 0, 0.4))).code).toBe("command_not_allowed");
    expect(
      await getRefusal(harness, { steps: [buildGripperCommand(0.02), buildPoseCommand(0.5, 0, 0.4)] }),
    ).toMatchObject({
      code: "command_not_allowed",
      in_step: 2,
    });
    expect((await getRefusal(harness, { steps: [{ command: "recover" }] })).code).toBe("command_not_allowed");
  });

  it("serves an arm with fewer than six joints by position alone", async () => {
    const opened = await openMujocoModel("arm3");
    const harness = await BridgeHarness.start({ opened, envelope: buildWideLimits(opened) });

    expect(await harness.runMove(buildPoseCommand(0.5, 0, 1.4))).toMatchObject({ state: "verified" });
    expect((await getRefusal(harness, buildPoseCommand(0.5, 0.2, 1.4))).code).toBe("unreachable");
  });
});

describe("speed", () => {
  it("scales the plan's peak speed", async () => {
    const harness = await startTableHarness();
    const getPeakSpeed = async (speed) => {
      const { margins } = await getPreview(harness, {
        command: "set_position_target",
        target: "wrist_3",
        value: 2,
        unit: "rad",
        speed,
      });
      return margins.find(({ code, part }) => code === "vel" && part === "wrist_3").worst;
    };

    expect((await getPeakSpeed(0.5)) / (await getPeakSpeed(1))).toBeCloseTo(0.5, 1);
    expect((await getRefusal(harness, buildPoseCommand(0.5, 0, 0.4, { speed: 1.5 }))).code).toBe("invalid_value");
  });

  it("plans inside the tool's speed limit and each joint's acceleration limit", async () => {
    const limits = buildWideLimits(await openTableScene(), { acc_max: 1 });
    const getWorstValue = async (envelope, code) => {
      const { margins } = await getPreview(await startTableHarness(envelope), buildPoseCommand(0.4, -0.3, 0.4));
      return Math.abs(margins.find((margin) => margin.code === code).worst);
    };

    expect(await getWorstValue({ tool_speed_max: 0.1 }, "tool_speed")).toBeCloseTo(0.08, 2);
    expect(await getWorstValue(limits, "acc")).toBeCloseTo(0.8, 1);
  });
});

describe("set_gripper", () => {
  it("opens and closes in metres of opening", async () => {
    const harness = await startTableHarness();
    const getOpening = async () => (await getObservation(harness)).entities.find(({ gripper }) => gripper).pos;

    expect(await getOpening()).toBeCloseTo(0.08, 3);
    expect(await harness.runMove(buildGripperCommand(0.03))).toMatchObject({ state: "verified" });
    expect(await getOpening()).toBeCloseTo(0.03, 3);
    expect((await getRefusal(harness, buildGripperCommand(0.2))).code).toBe("range");
    expect((await getRefusal(harness, { ...buildGripperCommand(0.02), target: "elbow" })).code).toBe("target_kind");
  });

  it("counts closing on an object as arriving, and reports the grasped object", async () => {
    const harness = await startTableHarness();
    await harness.runMove({ steps: PICK_COMMANDS.slice(0, 2) });

    expect(await harness.runMove(buildGripperCommand(0))).toMatchObject({ state: "verified" });
    const { held, entities } = await getObservation(harness);
    expect(held).toBe("part");
    expect(entities.find(({ gripper }) => gripper).pos).toBeCloseTo(0.04, 2);
  });

  it("keeps its part through a stop, a clear and a crash", async () => {
    const harness = await startTableHarness({}, { pace: 1 });
    await harness.runMove({ steps: PICK_COMMANDS });

    const carrying = await harness.startMove(buildPoseCommand(0.5, -0.2, 0.3));
    await harness.advanceClock(300);
    await harness.callGate("stop", ANA);
    expect(await harness.runUntilEnded(carrying)).toMatchObject({ state: "stopped" });
    await harness.callGate("clear", ANA);

    await harness.startMove(buildPoseCommand(0.5, -0.2, 0.3));
    await harness.advanceClock(300);
    harness.crash();
    await harness.restart();

    const { held, objects, tool } = await getObservation(harness);
    expect(held).toBe("part");
    expect(computeDistance(objects[0].position, tool.position)).toBeLessThan(0.01);
  });
});

describe("steps", () => {
  const expectedObject = { object: "part", position: [0.5, -0.2, 0.12], tolerance: 0.005 };

  it("picks and places with one approval, previewing the grasped object after each step", async () => {
    const harness = await startTableHarness();

    expect(
      await harness.runMove({ steps: [...PICK_COMMANDS, ...PLACE_COMMANDS], expected_object: expectedObject }),
    ).toMatchObject({
      state: "verified",
    });

    const [{ preview }] = harness.getEvents("proposed");
    expect(preview.arrivals.map(({ held }) => held)).toEqual([null, null, "part", "part", "part", "part", null, null]);
    expect(computeDistance(preview.objects[0].from, PART_POSITION)).toBeLessThan(0.001);
    expect(harness.getEvents("approved")).toHaveLength(1);
    expect(computeDistance((await getObservation(harness)).objects[0].position, expectedObject.position)).toBeLessThan(
      0.005,
    );
  });

  it("is refused before anything moves if the object would end elsewhere", async () => {
    const harness = await startTableHarness();

    expect(await getRefusal(harness, { steps: PICK_COMMANDS, expected_object: expectedObject })).toMatchObject({
      code: "outcome_miss",
      part: "part",
      in_step: 4,
    });
    expect(
      (
        await getRefusal(
          harness,
          buildPoseCommand(0.5, 0, 0.4, { expected_object: { ...expectedObject, object: "table" } }),
        )
      ).code,
    ).toBe("outcome_entity");
  });

  it("ends at the step that loses the part, and runs none after it", async () => {
    const harness = await startTableHarness({
      contacts: {
        allowed: [
          ["gripper", "part"],
          ["part", "table"],
        ],
        force_max: 1000,
      },
      targets: buildWideLimits(await openTableScene(), { vel_max: 3 }).targets,
    });
    await harness.runMove({ steps: PICK_COMMANDS });
    await harness.callGate("disturb", ANA, { link: "part", force: [0, 0, -120], after_s: 0.1, duration_s: 0.01 });

    const status = await harness.runMove({ steps: [buildPoseCommand(0.5, 0, 0.3), buildPoseCommand(0.5, -0.3, 0.3)] });

    expect(status).toMatchObject({ state: "failed", code: "dropped" });
    expect(status.message).toContain("step 1 of 2");
    expect(computeDistance((await getObservation(harness)).tool.position, [0.5, 0, 0.3])).toBeLessThan(0.002);
  });
});
