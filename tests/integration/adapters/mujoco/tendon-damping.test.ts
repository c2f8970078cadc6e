import { expect, test } from "vitest";
import { ENGINE_VERSIONS } from "../../../../adapters/mujoco/engine.js";
import { compileTestModel, writeFiles } from "../../../support/models.js";

const buildFinger = (name, sign) =>
  `<body><joint name="${name}" type="slide" axis="0 ${sign} 0"/><geom size=".01" mass=".02" contype="0"/></body>`;

/** Integrated explicitly, this damping would be unstable: timestep × damping / mass is 2.4. */
const GRIPPER_MJCF = `<mujoco><option integrator="implicitfast" gravity="0 0 0"/><worldbody>
  <body><joint/><geom size=".1" contype="0"/>${buildFinger("left", 1)}${buildFinger("right", -1)}</body></worldbody>
  <tendon><fixed name="opening"><joint joint="left" coef="1"/><joint joint="right" coef="1"/></fixed></tendon>
  <actuator><position tendon="opening" kp="200" kv="12"/></actuator></mujoco>`;

test.each(ENGINE_VERSIONS)("a stiff tendon gripper settles on MuJoCo %s", async (engineVersion) => {
  const { mujoco, model, data } = await compileTestModel(
    writeFiles({ "hand.xml": GRIPPER_MJCF }),
    {},
    { engineVersion },
  );
  data.ctrl[0] = 0.04;
  for (let step = 0; step < 500; step++) mujoco.mj_step(model, data);

  expect(data.qpos[1]).toBeCloseTo(0.02, 5);
  expect(data.qvel[1]).toBeCloseTo(0, 5);
});
