import { describe, expect, test } from "vitest";
import { buildBoom, previewTurn, type SceneOptions } from "../../support/monitored-model.js";

const FILTERED = 'contype="1" conaffinity="0"';
const ARM = buildBoom("arm", "0 0 1");
const SLOW_LIMITS = { pos_min: -1, pos_max: 1, vel_max: 0.02, force_max: 5000, tolerance: 0.005 };

const getVerdict = async (worldbody: string, value: number, options?: SceneOptions) =>
  (await previewTurn(worldbody, "arm", value, options)).verdict;

describe("an object that the arm pushes", () => {
  const contacts = { allowed: [["arm", "part"]], force_max: 1000 };
  const floor = '<geom type="plane" pos="0 0 .95" size="2 2 .1" friction=".3"/>';
  const part = `<body name="part" pos=".4 .15 1"><freejoint/>
    <geom type="box" size=".05 .05 .05" mass=".2" friction=".3"/></body>`;

  test("may turn on a hinge in its frame", async () => {
    const door = `<body name="frame" pos=".8 .1 1"><geom type="cylinder" size=".01 .05"/><body name="part">
      <joint axis="0 0 1" damping="2"/><geom type="box" pos="-.2 0 0" size=".18 .01 .03" mass=".5"/></body></body>`;

    expect(await getVerdict(ARM + door, 0.2, { envelope: { contacts } })).toBe("accepted");
  });

  test("may slide on a height field", async () => {
    const header = '<asset><hfield name="ground" nrow="5" ncol="5" size="1 1 .01 .1"/></asset>';
    const ground = '<geom name="ground" type="hfield" hfield="ground" pos="0 0 .95"/>';

    expect(await getVerdict(ARM + ground + part, 0.4, { header, envelope: { contacts } })).toBe("accepted");
  });

  test("may slide on an unnamed floor, but not into an unnamed wall", async () => {
    const worldbody = `${ARM}${floor}${part}<geom type="box" pos=".4 .26 1" size=".5 .01 .1"/>`;
    const envelope = { contacts, targets: { arm: { ...SLOW_LIMITS, vel_max: 0.3 } } };

    expect(await getVerdict(worldbody, 0.22, { envelope })).toBe("accepted");
    expect(await getVerdict(worldbody, 0.4, { envelope })).toBe("contact part world");
  });

  test("has its true speed in the step in which it first counts as moved", async () => {
    const envelope = { contacts, object_speed_max: 0.04, targets: { arm: SLOW_LIMITS } };
    const header = '<option timestep=".001"/>';

    expect(await getVerdict(buildBoom("arm", "0 .075 1") + floor + part, 0.02, { header, envelope })).toBe("accepted");
  });
});

test("the first link keeps its clearance from a wall of its base, but not from its pedestal", async () => {
  const worldbody = `<body name="cell"><geom type="cylinder" pos="0 0 .485" size=".05 .485"/>
    <geom type="box" pos="0 .56 1" size="1 .02 1"/>${ARM}</body>`;
  const options = { envelope: { clearance: { min: 0.1 } } };

  expect(await getVerdict(worldbody, 0.5, options)).toBe("accepted");
  expect(await getVerdict(worldbody, 1.5, options)).toBe("clearance arm cell");
});

test("a weld that the equality flag disables does not make two arms adjacent", async () => {
  const header = '<option><flag equality="disable"/></option><equality><weld body1="arm" body2="other"/></equality>';
  const worldbody = buildBoom("arm", "0 0 1", FILTERED) + buildBoom("other", "0 .4 1", FILTERED);

  expect(await getVerdict(worldbody, 1.5, { header })).toBe("contact arm other");
});

test("an arm that is mounted beside the fingers is not part of the gripper", async () => {
  const buildFinger = (name: string, side: number) => `<body name="${name}" pos="0 ${0.05 * side} -.15">
    <joint name="${name}" type="slide" axis="0 ${-side} 0" range="0 .04" damping="5"/>
    <geom type="box" size=".01 .01 .05" mass=".1" ${FILTERED}/></body>`;
  const worldbody = `<body name="hand" pos="0 0 1"><joint name="turn" axis="0 0 1" range="-1 1" armature=".1"/>
    <geom type="box" size=".05 .05 .02"/><site name="tool" pos="0 0 -.15"/>
    ${buildFinger("left", 1)}${buildFinger("right", -1)}${buildBoom("arm", "-.3 -.3 -.15", FILTERED)}</body>`;
  const header = `<equality><joint joint1="right" joint2="left"/></equality>
    <actuator><position joint="left" kp="200" ctrlrange="0 .04"/></actuator>`;

  expect(await getVerdict(worldbody, 0.3, { header })).toBe("accepted");
  expect(await getVerdict(worldbody, 1.5, { header })).toMatch(/^contact (arm right|right arm)$/);
});
