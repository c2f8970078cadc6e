import { describe, expect, it } from "vitest";
import { toDistinctIdentifiers } from "../../../../src/device/identifiers.js";
import { buildLinkMjcf, buildServosMjcf, describeMjcf } from "../../../support/mjcf.js";

const listIds = (items: { id: string }[]) => items.map(({ id }) => id);

const buildSlideFinger = (name: string, side: number, range = "0 .04") =>
  `<body name="${name}" pos=".35 ${0.005 * side} 0"><joint name="${name}" type="slide" axis="0 ${side} 0" range="${range}" armature=".2"/>
    <geom type="box" size=".025 .004 .01"/></body>`;
const SLIDE_FINGERS = buildSlideFinger("p", 1) + buildSlideFinger("q", -1);
const buildCoupling = (follower: string, leader: string, multiplier = 1) =>
  `<equality><joint joint1="${follower}" joint2="${leader}" polycoef="0 ${multiplier} 0 0 0"/></equality>`;

describe("names that reduce to one identifier", () => {
  it("give joints, bodies, sites and sensors distinct ids, which additions accept", async () => {
    const ids = toDistinctIdentifiers(["肩", "肘"]);
    const forearm = buildLinkMjcf("肘", ".3 0 .1", '<site name="肘"/>');
    const { joints, scene, points, sensors, tool } = await describeMjcf(
      buildLinkMjcf("肩", "0 0 1", `<site name="肩"/>${forearm}`),
      '<sensor><jointpos name="肩" joint="肩"/><jointpos name="肘" joint="肘"/></sensor>',
      { servos: { [ids[1]]: {} }, tool: "肩", exclude: [[ids[0], ids[1]]] },
    );

    expect([listIds(joints), listIds(scene.bodies), points, listIds(sensors)]).toEqual([ids, ids, ids, ids]);
    expect(joints.map(({ drive }) => drive)).toEqual(["none", "servo"]);
    expect(tool.point).toBe(0);
  });

  it("leave `joint_1` to the joint of that name, after an unnamed first joint", async () => {
    const arm = `<body><joint/><geom size=".1"/>${buildLinkMjcf("joint_1", "0 0 1")}</body>`;
    const { joints } = await describeMjcf(arm, "", { servos: { joint_1: {} } });

    expect(joints).toMatchObject([{ id: expect.stringMatching(/^joint_1\./) }, { id: "joint_1", drive: "servo" }]);
  });

  it("do not let a body outside the gripper share the group's name", async () => {
    const { scene } = await describeMjcf(
      `${buildLinkMjcf("a", "0 0 1", SLIDE_FINGERS)}<body name="gripper"><geom size=".1"/></body>`,
      buildServosMjcf("a", "p") + buildCoupling("q", "p"),
    );

    expect(scene.bodies.at(-1)).toMatchObject({ id: "gripper.body", role: "fixed" });
  });
});

describe("a jointed tree beside an arm, under the same fixed body", () => {
  const FIXED_TENDON = '<tendon><fixed name="t"><joint joint="b" coef="1"/></fixed></tendon>';

  it.each([
    ["object", "nothing", ""],
    ["object", "an inactive equality", '<equality><joint joint1="b" joint2="a" active="false"/></equality>'],
    ["link", "an equality", buildCoupling("b", "a")],
    ["link", "a fixed tendon", `${FIXED_TENDON}<actuator><motor tendon="t"/></actuator>`],
    ["link", "a site actuator", '<actuator><motor site="s" gear="1 0 0 0 0 0"/></actuator>'],
    [
      "link",
      "a cable from the arm",
      '<tendon><spatial range="0 3"><site site="r"/><site site="s"/></spatial></tendon>',
    ],
  ])("has the role %s when %s drives it", async (role, _, sections) => {
    const trees = buildLinkMjcf("a", "0 0 1", '<site name="r"/>') + buildLinkMjcf("b", "0 1 1", '<site name="s"/>');
    const { scene } = await describeMjcf(`<body name="cell">${trees}</body>`, buildServosMjcf("a") + sections);

    expect(scene.bodies).toMatchObject([{ role: "link" }, { id: "b", role }]);
  });
});

describe("a gripper", () => {
  async function findGripper(children: string, servos: string[], couplings = "") {
    const { joints } = await describeMjcf(
      buildLinkMjcf("a", "0 0 1", children),
      buildServosMjcf("a", ...servos) + couplings,
    );
    return joints.find(({ drive }) => drive === "gripper");
  }
  const buildHingeFinger = (name: string, side: number) =>
    `<body pos=".33 ${0.01 * side} 0"><joint name="${name}" axis="0 0 ${side}" range="0 1" armature=".1"/>
      <geom type="box" pos=".04 0 0" size=".04 .004 .01"/></body>`;
  const FIXED_JAW = '<geom type="box" pos=".37 -.005 0" size=".04 .004 .01"/>';
  const DRIVER =
    '<body pos=".2 0 .05"><joint name="d" type="slide" axis="0 1 0" range="0 .08" armature=".2"/><geom size=".01"/></body>';

  it.each([
    ["coupled slides", SLIDE_FINGERS, ["p"], buildCoupling("q", "p"), 0.08],
    ["slides with an actuator each", SLIDE_FINGERS, ["p", "q"], "", 0.08],
    [
      "slides that follow a driver at 0.5",
      DRIVER + SLIDE_FINGERS,
      ["d"],
      buildCoupling("p", "d", 0.5) + buildCoupling("q", "d", 0.5),
      0.08,
    ],
    [
      "slides in a chain of couplings",
      DRIVER + SLIDE_FINGERS,
      ["d"],
      buildCoupling("p", "d", 0.5) + buildCoupling("q", "p"),
      0.08,
    ],
    ["a slide on a fixed jaw", buildSlideFinger("p", 1) + FIXED_JAW, ["p"], "", 0.04],
    ["coupled hinges", buildHingeFinger("p", 1) + buildHingeFinger("q", -1), ["p"], buildCoupling("q", "p"), 1],
    ["a hinge on a fixed jaw", buildHingeFinger("p", 1) + FIXED_JAW, ["p"], "", 1],
  ])("is found in %s, without a name", async (_, children, servos, couplings, opening) => {
    expect((await findGripper(children, servos, couplings))?.range).toEqual([0, opening]);
  });

  const buildLastLink = (joint: string, geom: string) =>
    `<body name="gripper" pos=".33 0 0"><joint name="gripper" armature=".1" ${joint}/><geom ${geom}/></body>`;

  it.each([
    ["an elbow that folds", buildLinkMjcf("gripper", ".3 0 0"), ""],
    ["a roll joint", buildLastLink('axis="1 0 0" range="-3 3"', 'type="box" size=".01 .04 .02"'), ""],
    ["a pitch joint", buildLastLink('range="0 2"', 'type="box" pos=".04 0 0" size=".04 .01 .01"'), ""],
    ["a quill", buildLastLink('type="slide" range="-.2 0"', 'type="box" size=".01 .01 .1"'), ""],
    [
      "slides that move the same way",
      buildSlideFinger("gripper", 1) + buildSlideFinger("q", -1, "-.04 0"),
      buildCoupling("q", "gripper", -1),
    ],
    [
      "a link with a balancing cylinder",
      buildLinkMjcf("gripper", ".3 0 .1") + buildLinkMjcf("cylinder", ".2 0 .2"),
      buildCoupling("cylinder", "gripper", -0.25),
    ],
  ])("is not found in %s that is named `gripper`", async (_, children, couplings) => {
    expect(await findGripper(children, ["gripper"], couplings)).toBeUndefined();
  });

  it("is not found in two one-joint arms on a torso", async () => {
    const arms = buildHingeFinger("p", 1) + buildHingeFinger("q", -1);
    const mirroredArms = buildLinkMjcf("p", ".3 .1 .1") + buildLinkMjcf("q", ".3 -.1 .1");

    expect(await findGripper(arms, ["p", "q"])).toBeUndefined();
    expect(await findGripper(mirroredArms, ["p"], buildCoupling("q", "p", -1))).toBeUndefined();
  });

  it("is found in hinges with an actuator each, if they are named as fingers", async () => {
    const fingers = buildHingeFinger("finger_p", 1) + buildHingeFinger("finger_q", -1);

    expect((await findGripper(fingers, ["finger_p", "finger_q"]))?.range).toEqual([0, 1]);
  });

  it("does not include the roll joint that carries its fingers", async () => {
    const hand = `<body><joint name="gripper_roll" axis="1 0 0" range="-3 3" armature=".1"/><geom size=".01"/>
      <site name="tip" pos=".36 0 0"/>${SLIDE_FINGERS}</body>`;
    const { joints, points, tool } = await describeMjcf(
      buildLinkMjcf("a", "0 0 1", `<site name="wrist"/>${hand}`),
      buildServosMjcf("a", "gripper_roll", "p") + buildCoupling("q", "p"),
    );

    expect(joints[1]).toMatchObject({ id: "gripper_roll", drive: "servo" });
    expect(joints.at(-1)).toMatchObject({ drive: "gripper", range: [0, 0.08] });
    expect(points[tool.point]).toBe("tip");
  });
});
