import { describe, expect, it } from "vitest";
import { RestDetector } from "../../../src/envelope/rest.js";
import { buildWideLimits, openMujocoModel } from "../../support/arms.js";
import { AGENT, ANA, BridgeHarness, expectOk, expectRefusal } from "../../support/bridge-harness.js";
import {
  buildGantryOptions,
  buildPoseArgs,
  buildSlideArgs,
  createGantry,
  PART,
  PART_POSITION,
} from "../../support/gantry.js";
import { writeFiles } from "../../support/models.js";

async function startModelHarness(body: string, actuator: string, envelope: object = {}) {
  const xml = `<mujoco><compiler angle="radian"/><option integrator="implicitfast"/>
    <worldbody>${body}</worldbody><actuator>${actuator}</actuator></mujoco>`;
  const opened = await openMujocoModel(writeFiles({ "model.xml": xml }));
  return BridgeHarness.start({ opened, envelope: { ...buildWideLimits(opened, { force_max: 4000 }), ...envelope } });
}

/** A trolley on the slide `x`, with a load 2 m below `joint`. */
function startCrane(joint: string) {
  const body = `<body name="trolley" pos="0 0 3"><joint name="x" type="slide" axis="1 0 0" range="-2 2"/>
    <geom type="box" size=".1 .1 .05" mass="50"/>
    <body name="hook">${joint}<geom type="sphere" pos="0 0 -2" size=".05" mass="1"/></body></body>`;
  return startModelHarness(body, '<position joint="x" kp="2e5" kv="6000" forcerange="-5000 5000"/>', {
    allowed_commands: ["set_position_target"],
  });
}

const getRefusal = async (harness: BridgeHarness, args: object) =>
  expectRefusal(await harness.callGate("propose", AGENT, args));

describe.each([
  ["a hinge", 'name="swing" axis="0 1 0"', "swing"],
  ["a ball joint", 'name="swing" type="ball"', "hook"],
])("a load on %s", (_, attributes, part) => {
  // After the shorter move, the load is slow enough at its turning points to pass a check of speed or travel alone.
  it.each([0.5, 0.02])("is not at rest while it swings after a move of %s m", async (distanceM) => {
    const harness = await startCrane(`<joint ${attributes}/>`);
    const refusal = await getRefusal(harness, buildSlideArgs("x", distanceM));
    expect(refusal).toMatchObject({ code: "no_rest", part, message: expect.stringContaining(`still moving: ${part}`) });
  });

  it("is awaited before the next step, if it is damped", async () => {
    const harness = await startCrane(`<joint ${attributes} damping="12"/>`);
    const steps = [buildSlideArgs("x", 0.5), buildSlideArgs("x", 0)];
    expect(await harness.runMove({ steps })).toMatchObject({ state: "verified" });
    expect(harness.getEvents("proposed")[0].preview.arrivals[0].after_s).toBeGreaterThan(2);
  });
});

it("a real motion fails if a disturbance leaves a load swinging", async () => {
  const harness = await startCrane('<joint name="swing" axis="0 1 0"/>');
  expectOk(await harness.callGate("disturb", ANA, { joint: "swing", torque: 2, duration_s: 0.1 }));
  expect(await harness.runMove(buildSlideArgs("x", 0))).toMatchObject({
    state: "failed",
    message: expect.stringContaining("still moving: swing"),
  });
});

it.each([
  ["creeps at 0.8 mm/s", (timeS: number) => 0.0008 * timeS, []],
  ["chatters by 0.3 mm", (timeS: number) => 0.0003 * (Math.round(timeS * 100) % 3 === 0 ? 1 : 0), []],
  ["slides at 6 mm/s", (timeS: number) => 0.006 * timeS, ["part"]],
  ["swings by 2 cm", (timeS: number) => 0.02 * Math.cos(2.2 * timeS), ["part"]],
])("a loose object that %s", (_, getOffsetM, expectedIds) => {
  const { device, description } = createGantry();
  const simulator = device.createSimulator();
  simulator.step();
  const detector = new RestDetector(description, simulator, { kind: "motion" });
  const [x, y, z] = PART_POSITION;

  let isAtRest = false;
  for (let step = 1; step <= 500 && !isAtRest; step++) {
    simulator.scene.moveBodies([PART, [x + getOffsetM(step * description.step_s), y, z]]);
    isAtRest = detector.update(step);
  }
  expect([isAtRest, detector.listMovingIds()]).toEqual([expectedIds.length === 0, expectedIds]);
});

describe("a tool that hangs level from a passive joint", () => {
  const body = `<body name="link" pos="0 0 1"><joint name="a" axis="0 1 0" range="-2 2" armature=".1"/>
    <geom type="capsule" fromto="0 0 0 .4 0 0" size=".02"/><body name="cup" pos=".5 0 0">
    <joint name="gimbal" axis="0 1 0" damping=".05"/><geom type="sphere" pos="0 0 -.05" size=".03" mass=".5"/>
    <site name="tool"/></body></body>`;
  const startArm = (envelope?: object) => startModelHarness(body, '<position joint="a" kp="2000" kv="80"/>', envelope);
  const buildTilt = (angle: number, sign = 1) =>
    buildPoseArgs([0.5 * Math.cos(angle), 0, 1 - 0.5 * Math.sin(angle)], {
      orientation: [sign * Math.cos(angle / 2), 0, sign * Math.sin(angle / 2), 0],
    });

  it("misses a requested orientation by its measured angle, in any step", async () => {
    const harness = await startArm();
    expect(await getRefusal(harness, { steps: [buildTilt(0.04), buildTilt(0)] })).toMatchObject({
      code: "outcome_miss",
      in_step: 1,
      unit: "rad",
      limit: 0.03,
      value: expect.closeTo(0.04, 2),
    });
    expect(await harness.runMove(buildTilt(0.02, -1))).toMatchObject({ state: "verified" });
  });

  it("arrives if no orientation is requested, or within tool_orientation_tolerance", async () => {
    const harness = await startArm({ tool_orientation_tolerance: 0.2 });
    expect(await harness.runMove(buildTilt(0.15))).toMatchObject({ state: "verified" });
    await harness.advanceClock(1000);
    expect(await harness.runMove(buildPoseArgs(buildTilt(0.8).position))).toMatchObject({ state: "verified" });
  });
});

it("an expected_object beside the steps and one on the last step are both checked", async () => {
  const harness = await BridgeHarness.start(buildGantryOptions());
  const [met, missed] = [PART_POSITION, [0, 0, 1]].map((position) => ({ object: "part", position, tolerance: 0.01 }));
  const buildArgs = (own: object, shared: object) => ({
    steps: [buildSlideArgs("x", -0.1, { expected_object: own })],
    expected_object: shared,
  });

  expect(await getRefusal(harness, buildArgs(missed, met))).toMatchObject({ code: "outcome_miss", part: "part" });
  expect(await getRefusal(harness, buildArgs(met, missed))).toMatchObject({ code: "outcome_miss", part: "part" });
  expect(await getRefusal(harness, buildArgs(met, { ...met, object: "bolt" }))).toMatchObject({ part: "bolt" });
  expect(await harness.runMove(buildArgs(met, met))).toMatchObject({ state: "verified" });
});
