import { expect, it } from "vitest";
import { buildLinkMjcf, writeMjcf } from "../../../support/mjcf.js";
import { compileTestModel } from "../../../support/models.js";

const TENDON = '<tendon><fixed name="t"><joint joint="a" coef="0.5"/></fixed></tendon>';
const DC_MOTOR = 'dcmotor joint="a" motorconst="0.05" resistance="2"';

function compileWithServo(actuators: string, gains = {}) {
  const path = writeMjcf(buildLinkMjcf("a", "0 0 1"), `${TENDON}<actuator>${actuators}</actuator>`);
  return compileTestModel(path, { servos: { a: gains } });
}

it.each([
  [`<${DC_MOTOR} ctrlrange="-12 12"/>`, -0.3, 0.3],
  [`<${DC_MOTOR} ctrlrange="-12 12" saturation="0.1"/>`, -0.1, 0.1],
  [`<${DC_MOTOR} input="ff" ctrlrange="-2 2"/>`, -2, 2],
  [`<${DC_MOTOR} input="pos" controller="10 0 0 0 0 6"/>`, -0.15, 0.15],
  ['<motor joint="a" ctrlrange="-0.1 20"/>', -0.1, 20],
  ['<motor joint="a" ctrlrange="-0.1 20" gear="-2"/>', -40, 0.2],
  ['<motor joint="a" ctrlrange="-1 1" ctrllimited="false" forcerange="-7 7"/>', -7, 7],
  ['<motor joint="a" ctrlrange="-5 5" forcerange="-1 1" forcelimited="false"/>', -5, 5],
  ['<motor joint="a" ctrlrange="-1 1"/><motor joint="a" ctrlrange="-2 3"/>', -3, 4],
  ['<motor joint="a" ctrlrange="-1 1"/><damper joint="a" kv="5" ctrlrange="0 1"/>', -1, 1],
  ['<velocity joint="a" kv="3" ctrlrange="-2 2"/>', -6, 6],
  ['<position joint="a" kp="9" ctrlrange="-1 1" forcerange="-4 30"/>', -4, 30],
  ['<motor tendon="t" ctrlrange="-8 8"/>', -4, 4],
])("a servo in place of %s exerts %d to %d", async (actuators, low, high) => {
  const { model } = await compileWithServo(actuators);

  expect([...model.actuator_forcerange.subarray(-2)]).toEqual([expect.closeTo(low, 9), expect.closeTo(high, 9)]);
});

it("a servo in place of a motor with no active limit has none", async () => {
  const { model } = await compileWithServo('<motor joint="a" ctrlrange="-1 1" ctrllimited="false"/>');

  expect([...model.actuator_forcerange]).toEqual([0, 0]);
});

it("a servo in place of a muscle needs a force_limit", async () => {
  const muscle = '<muscle joint="a" lengthrange="-3 3"/>';

  await expect(compileWithServo(muscle)).rejects.toThrow("`servos.a` needs a force_limit");
  expect([...(await compileWithServo(muscle, { force_limit: 2 })).model.actuator_forcerange]).toEqual([-2, 2]);
});
