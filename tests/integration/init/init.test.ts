import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { readCell } from "../../../src/cell/cell.js";
import { checkCell } from "../../../src/cli/commands/check.js";
import { getObservation } from "../../support/arms.js";
import {
  captureStdout,
  expectCartesianMoves,
  expectGripperTravel,
  expectJointMoves,
  expectVerified,
  initCell,
  startCellHarness,
} from "../../support/init.js";
import { getTestModelPath, REACH_URDF, writeFiles } from "../../support/models.js";

async function initAndStart(model: string) {
  const { path, printed } = await initCell(model);
  const text = readFileSync(path, "utf8");
  return { path, printed, text, source: parse(text).sources.arm, harness: await startCellHarness(path) };
}

async function expectArmWorks(harness) {
  await expectJointMoves(harness, 0.5);
  await expectCartesianMoves(harness);
}

/** A one-joint arm above a floor, with `extraXml` appended to its model. */
const writeLeverModel = ({ range = "-1 1", extraXml = "", height = 1 }) =>
  writeFiles({
    "lever.xml": `<mujoco><compiler angle="radian"/>
      <worldbody><geom name="floor" type="plane" size="1 1 1"/>
        <body name="bar" pos="0 0 ${height}"><joint name="tilt" axis="0 -1 0" range="${range}"/>
          <geom type="capsule" fromto="0.1 0 0 0.5 0 0" size="0.02"/><site name="tip" pos="0.5 0 0"/></body>
      </worldbody>
      <actuator><position joint="tilt" kp="100" kv="8" ctrlrange="0 0"/></actuator>${extraXml}</mujoco>`,
  });

/** An upright arm whose forearm has a housing that reaches back past the short link, towards one on the upper arm. */
const writeHousingModel = (housing: string) =>
  writeFiles({
    "bulky.xml": `<mujoco><compiler angle="radian"/><default><joint damping="1" range="-1.5 1.5"/></default>
      <worldbody><body name="upper" pos="0 0 0.5"><joint name="turn" axis="0 0 1"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.2" size="0.02"/>${housing}
        <body name="short" pos="0 0 0.3"><joint name="swivel" axis="0 0 1" range="-3 3"/><geom size="0.02"/>
          <body name="fore" pos="0 0 0.05"><joint name="bend" axis="1 0 0" range="-0.3 0.3"/>
            <geom type="capsule" fromto="0 0 0.02 0 0 0.3" size="0.02"/><geom pos="0.1 0 -0.05" size="0.02"/>
            <site name="tip" pos="0 0 0.3"/></body></body></body></worldbody></mujoco>`,
  });

describe("init, on links that are not adjacent and touch", () => {
  it("excludes a pair that overlaps in most poses, and the arm works", async () => {
    const collar = '<geom type="box" pos="0.045 0 0.3" size="0.095 0.14 0.02"/>';
    const { harness, source, printed } = await initAndStart(writeHousingModel(collar));

    expect(source.exclude).toContainEqual(["upper", "fore"]);
    expect(printed).not.toContain("Warning");
    await expectJointMoves(harness, 0.2);
  });

  it("names the joint and the pair if they collide near the start but in few other poses", async () => {
    const studs = '<geom pos="0.1 0.042 0.3" size="0.02"/><geom pos="0.1 -0.042 0.3" size="0.02"/>';
    const { source, printed, text } = await initAndStart(writeHousingModel(studs));

    expect(source.exclude ?? []).not.toContainEqual(["upper", "fore"]);
    for (const output of [printed, text]) expect(output).toMatch(/small moves of swivel .* contact of \[upper, fore\]/);
  });
});

it("init warns about the joint that yields during another's move, not the one that moved", async () => {
  const { printed } = await initCell(
    writeFiles({
      "weak.xml": `<mujoco><compiler angle="radian"/><worldbody><body pos="0 0 2">
        <joint name="shoulder" axis="0 1 0" damping="5"/><geom size="0.05" mass="1"/>
        <body><joint name="reach" type="slide" axis="1 0 0" range="-1 1"/><geom size="0.02" mass="5"/>
          <site name="tip"/></body></body></worldbody>
        <actuator><position joint="shoulder" kp="2000" kv="50" forcerange="-7 7"/>
          <position joint="reach" kp="20000" kv="600"/></actuator></mujoco>`,
    }),
  );

  expect(printed.match(/(?<=Warning: )\w+(?= did not hold)/g)).toEqual(["shoulder"]);
});

describe("init, with no edits", () => {
  it("adds nothing to a model that needs nothing, and marks its guesses", async () => {
    const { harness, source, text } = await initAndStart("arm6");

    expect(Object.keys(source)).toEqual(["adapter", "model", "capability", "approvals", "envelope"]);
    expect(text).toMatch(/vel_max and acc_max are guesses.*tool_speed_max: 1 # m\/s; a guess/s);
    await expectArmWorks(harness);
    await expectGripperTravel(harness);
  });

  it("gives torque motors servos, lifts the arm out of the floor and finds its tip", async () => {
    const { harness, source, printed } = await initAndStart(getTestModelPath("motors/arm.xml"));

    expect(Object.keys(source.servos)).toEqual(["yaw", "shoulder", "elbow", "wrist"]);
    expect(source.envelope.targets.elbow.force_max).toBe(27);
    expect(source.tool).toMatchObject({ link: "tip", offset: [0, 0, -0.095] });
    expect(source.exclude).toEqual([["post", "turret"]]);
    expect(printed).toContain("because the model's own has upper inside world");
    await expectArmWorks(harness);
  });

  it("takes the keyframe that breaks no limit, and replaces servos that never settle", async () => {
    const { harness, source } = await initAndStart(getTestModelPath("gantry/gantry.xml"));

    expect(source).toMatchObject({ home: "ready", servos: { x: {}, y: {}, z: {} }, exclude: [["rail", "carriage"]] });
    await expectArmWorks(harness);
  });

  it("drives an attached linkage hand whose fingers meet before its tendon's end", async () => {
    const { harness, source } = await initAndStart(getTestModelPath("linkage/mjcf/scene.xml"));

    expect(source.tool.link).toBe("flange");
    await expectArmWorks(harness);
    await expectGripperTravel(harness);
  });

  it("makes a ROS package's URDF work, and reports missing geometry", async () => {
    const { harness, source, printed } = await initAndStart(REACH_URDF);

    expect(source.envelope.targets.lift.vel_max).toBe(0.5);
    expect(printed).toMatch(/excluded from contact: \[base_link, turret\], \[forearm, wrist\]/);
    expect(printed).toMatch(/no shapes, .*: knuckle\n/);
    expect(printed).toMatch(/could not be read.*: base\.dae/);
    await expectArmWorks(harness);
    await expectGripperTravel(harness);
  });

  it("allows a contact that the arm rests in", async () => {
    const { harness, source, printed } = await initAndStart(writeLeverModel({ height: 0.0199 }));

    expect(source.envelope.contacts.allowed).toEqual([["bar", "floor"]]);
    expect(source).not.toHaveProperty("exclude");
    expect(printed).not.toContain("Warning");
    await expectVerified(harness, { command: "set_position_target", target: "tilt", value: 0.5, unit: "rad" });
  });

  it("starts from a keyframe where the default pose breaks a limit, and takes a control range of (0, 0) as none", async () => {
    const { harness, source } = await initAndStart(
      writeLeverModel({ range: "0.5 2", extraXml: '<keyframe><key qpos="1"/></keyframe>' }),
    );

    expect(source.envelope.targets.tilt).toMatchObject({ pos_min: 0.52, pos_max: 1.98 });
    expect((await getObservation(harness)).entities[0].pos).toBeCloseTo(1, 3);
    await expectJointMoves(harness, 0.5);
  });

  it("works with a finger that rests 1 nm outside its range, and lets it pick up a loose part", async () => {
    const arm = readFileSync("models/arm6.xml", "utf8")
      .replace("0 0.04 0.04", "0 0.040000001 0.040000001")
      .replace(
        "</worldbody>",
        '<geom name="bench" type="box" pos="0.5 0.1 0.1" size="0.1 0.1 0.1"/>' +
          '<body name="cube" pos="0.5 0.1 0.22"><freejoint/><geom type="box" size="0.02 0.02 0.02"/></body>$&',
      );
    const { harness, source } = await initAndStart(writeFiles({ "arm.xml": arm }));
    const buildLineMove = (z: number) => ({ command: "move_to_pose", position: [0.5, 0.1, z], path: "line" });

    expect(source.envelope.contacts.allowed).toEqual([
      ["bench", "cube"],
      ["gripper", "cube"],
    ]);
    await expectVerified(harness, {
      steps: [
        buildLineMove(0.3),
        buildLineMove(0.225),
        { command: "set_gripper", value: 0, unit: "m" },
        buildLineMove(0.3),
      ],
    });
    expect((await getObservation(harness)).held).toBe("cube");
  });

  it("writes a cell that only observes, for a model with nothing to move", async () => {
    const { path } = await initCell(
      writeFiles({ "still.xml": '<mujoco><worldbody><geom size="1"/></worldbody></mujoco>' }),
    );

    expect(readCell(path).sources[0].policy.capability).toBe("observe");
  });
});

describe("check", () => {
  async function checkEditedCell(model: string, edit: (text: string) => string) {
    const { path } = await initCell(model);
    writeFileSync(path, edit(readFileSync(path, "utf8")));
    return captureStdout(() => checkCell(path, {}));
  }

  it("reports what init found", async () => {
    expect(await checkEditedCell(REACH_URDF, (text) => text)).toMatch(
      /is valid.*Gripper: gripper, from 0 to 0\.07 m.*Tool point: tool.*no shapes, .*: knuckle.*`exclude` names them: \[turret, base_link\]/s,
    );
  });

  it("refuses a cell whose links start jammed, and suggests the `exclude` entry", async () => {
    await expect(checkEditedCell(REACH_URDF, (text) => text.replace(/^ *exclude:.*$/m, ""))).rejects.toThrow(
      /cell\.yaml:\d+: .* touches .*Add `exclude: \[\["base_link","turret"\]/,
    );
  });

  it("refuses a zone that the arm starts in", async () => {
    const zone = "zones: { cage: { keep: out, sphere: { center: [0.3, 0, 1], radius: 0.1 } } }";
    await expect(checkEditedCell(writeLeverModel({}), (text) => text.replace("# zones:", zone))).rejects.toThrow(
      /zones\.cage` excludes the starting pose, where bar is/,
    );
  });

  it("refuses a range wider than the joint's, naming the joint", async () => {
    await expect(
      checkEditedCell(writeLeverModel({}), (text) => text.replace("pos_max: 0.98", "pos_max: 45")),
    ).rejects.toThrow(/targets\.tilt\.pos_max` is beyond what the joint tilt and its servo allow, -1 to 1 rad/);
  });

  it("refuses a torque motor listed as a servo, naming the joint", async () => {
    await expect(
      checkEditedCell(getTestModelPath("motors/arm.xml"), (text) => text.replace(" elbow: {},", "")),
    ).rejects.toThrow(/the joint elbow is driven by an actuator that is not a position servo/);
  });

  it("accepts the examples that init leaves as comments", async () => {
    const uncommentExamples = (text: string) =>
      text.replaceAll(/# (objects:|zones:|clearance:| {2}(table|part|operator):)/g, "$1");

    expect(await checkEditedCell("arm6", uncommentExamples)).toMatch(/is valid.*Loose objects: part/s);
  });
});
