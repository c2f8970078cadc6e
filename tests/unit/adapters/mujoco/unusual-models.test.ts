import { describe, expect, it } from "vitest";
import { validateEnvelope } from "../../../../src/envelope/validation.js";
import { OBSERVE_ONLY } from "../../../../src/events/envelope.js";
import { describeDevice, takeSnapshot } from "../../../../src/runner/snapshots.js";
import { buildPoseCommand, buildWideLimits, openMujocoModel } from "../../../support/arms.js";
import { AGENT, ANA, BridgeHarness, expectRefusal } from "../../../support/bridge-harness.js";
import { writeFiles } from "../../../support/models.js";

async function startHarness(mjcf: string, envelope: object = {}): Promise<BridgeHarness> {
  const opened = await openMujocoModel(writeFiles({ "odd.xml": `<mujoco><compiler angle="radian"/>${mjcf}</mujoco>` }));
  return BridgeHarness.start({ opened, envelope: { ...buildWideLimits(opened), ...envelope } });
}

const buildSwingCommand = (value: number) => ({ command: "set_position_target", target: "swing", value, unit: "rad" });

/** A bar that hits the post at about 0.67 rad. Collision bits filter its overlap with its pedestal. */
const buildBarAndPostMjcf = ({
  flags = "",
  post = "",
  contact = "",
}) => `<option><flag ${flags}/></option><contact>${contact}</contact>
  <worldbody><geom name="post" type="cylinder" pos="0.3 0.3 1" size="0.03 0.3" ${post}/>
    <body name="pedestal" pos="0 0 1"><geom size="0.05" contype="4" conaffinity="4"/>
      <body name="bar"><joint name="swing" range="-2 2" damping="1"/>
        <geom name="rod" type="capsule" fromto="0 0 0 0.5 0 0" size="0.02"/><site name="tip" pos="0.5 0 0"/></body></body>
  </worldbody><actuator><position joint="swing" kp="50" kv="5"/></actuator>`;

describe("a model that would let the arm pass through an obstacle", () => {
  it.each([
    ["with contacts turned off", { flags: 'contact="disable"' }],
    ["with constraints turned off", { flags: 'constraint="disable"' }],
    ["by its collision bits", { post: 'contype="2" conaffinity="2"' }],
    ["by a margin below zero", { post: 'margin="-1"' }],
    ["by a gap", { post: 'gap="1"' }],
    [
      "by an exclusion of its own",
      { contact: '<exclude body1="world" body2="bar"/><exclude body1="world" body2="pedestal"/>' },
    ],
    ["by a declared pair", { contact: '<pair geom1="post" geom2="rod" margin="-1"/>' }],
  ])("%s is still refused the contact", async (_, model) => {
    const harness = await startHarness(buildBarAndPostMjcf(model));

    expect(expectRefusal(await harness.callGate("propose", AGENT, buildSwingCommand(1)))).toMatchObject({
      code: "contact",
      bodies: ["bar", "post"],
    });
    expect(await harness.runMove(buildSwingCommand(0.4))).toMatchObject({ state: "verified" });
  });
});

it("a door that hangs from a motion-capture body is an object, whose pose is tracked", async () => {
  const door = `<body mocap="true" pos="2 0 1"><body name="door"><joint axis="0 1 0"/><geom pos="0.2 0 0" size="0.05"/></body></body>`;
  const mjcf = buildBarAndPostMjcf({}).replace("</worldbody>", `${door}</worldbody>`);
  const { device } = await openMujocoModel(
    writeFiles({ "odd.xml": `<mujoco><compiler angle="radian"/>${mjcf}</mujoco>` }),
  );

  expect(device.description.scene.bodies).toContainEqual(expect.objectContaining({ id: "door", role: "object" }));
});

it("a model with a deformable body, whose contacts no limit would see, can only be observed", async () => {
  const cloth =
    '<flexcomp name="cloth" type="grid" dim="2" count="2 2 1" spacing=".1 .1 .1" pos="2 0 1"><pin id="0 1 2 3"/></flexcomp>';
  const mjcf = buildBarAndPostMjcf({}).replace("</worldbody>", `${cloth}</worldbody>`);
  const opened = await openMujocoModel(writeFiles({ "odd.xml": `<mujoco><compiler angle="radian"/>${mjcf}</mujoco>` }));
  const { readings } = takeSnapshot(opened.device.createSimulator(), 0);
  const description = describeDevice(opened.device, opened.hashed);
  const getIssues = (envelope) => validateEnvelope(envelope, description, readings);

  expect(getIssues(buildWideLimits(opened))).toMatchObject([{ message: expect.stringContaining("deformable") }]);
  expect(getIssues(OBSERVE_ONLY)).toEqual([]);
});

describe("a command that has no joint to move is refused, and the source stays available", () => {
  it("a pose, when no servo carries the tool", async () => {
    const harness = await startHarness(`<worldbody><body name="stand" pos="0 0 1">
      <body name="bob" pos="0.5 0 0"><joint name="hang" axis="0 1 0" damping="1"/><geom pos="0 0 -0.2" size="0.05"/>
        <site name="tool" pos="0 0 -0.2"/>
        <body name="bar"><joint name="swing" range="-2 2" damping="1" armature="0.1"/><geom size="0.05"/></body></body></body>
      </worldbody><actuator><position joint="swing" kp="50" kv="5"/></actuator>`);

    expect(expectRefusal(await harness.callGate("propose", AGENT, buildPoseCommand(0.5, 0, 0.8))).code).toBe(
      "command_not_allowed",
    );
    expect(await harness.runMove(buildSwingCommand(0.4))).toMatchObject({ state: "verified" });
  });

  it("a recovery, on a gripper with no arm", async () => {
    const buildFingerMjcf = (name: string, side: number) => `<body name="${name}" pos="0 ${0.02 * side} 0">
      <joint name="${name}" type="slide" axis="0 ${side} 0" range="0 0.04" damping="5"/><geom size="0.01" mass="0.1"/></body>`;
    const harness = await startHarness(
      `<worldbody><body name="hand">${buildFingerMjcf("left_finger", 1)}${buildFingerMjcf("right_finger", -1)}</body></worldbody>
      <equality><joint joint1="left_finger" joint2="right_finger"/></equality>
      <actuator><position joint="left_finger" kp="100"/></actuator>`,
      { allowed_commands: ["set_gripper"] },
    );

    expect(expectRefusal(await harness.callGate("recover", ANA, {}))).toMatchObject({
      code: "command_not_allowed",
      message: expect.stringContaining("`targets`"),
    });
    expect(await harness.runMove({ command: "set_gripper", value: 0.03, unit: "m" })).toMatchObject({
      state: "verified",
    });
  });
});
