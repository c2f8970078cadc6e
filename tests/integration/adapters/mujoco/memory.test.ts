import loadMujoco from "@mujoco/mujoco";
import { describe, expect, onTestFinished, test } from "vitest";
import { compileModel, ENGINE_VERSIONS } from "../../../../adapters/mujoco/engine.js";
import { CONTACT, DataMemory, OFFSETS } from "../../../../adapters/mujoco/memory.js";
import { packTestModel } from "../../../support/models.js";

const mujoco = await loadMujoco({ print: () => {}, printErr: () => {} });
const WARNING_KINDS = [0, 1, 2, 3, 4, 5, 6];

function createBoxOnFloor() {
  const model = mujoco.MjModel.from_xml_string(`<mujoco><worldbody><geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.09"><joint name="lift" type="slide" axis="0 0 1"/><geom type="box" size=".1 .1 .1"/></body>
    </worldbody><actuator><motor joint="lift"/></actuator></mujoco>`);
  model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET.value;
  const data = new mujoco.MjData(model);
  return { model, data, memory: new DataMemory(data) };
}

test("counts contacts as the bindings do, also once the engine's memory has grown", () => {
  const { model, data, memory } = createBoxOnFloor();
  expect(memory.contactCount).toBe(0);

  const { doubles } = memory;
  while (doubles.length > 0) new mujoco.MjData(model);
  mujoco.mj_forward(model, data);

  expect([memory.contactCount, data.ncon]).toEqual([4, 4]);
  expect(memory.doubles.buffer).toBe(data.qpos.buffer);
});

test.each([
  ["qpos", 3],
  ["qvel", 4],
  ["ctrl", 6],
])("counts warnings as the bindings do, after a NaN in %s", (array, kind) => {
  const { model, data, memory } = createBoxOnFloor();
  expect(mujoco.mjtWarning.mjNWARNING.value).toBe(WARNING_KINDS.length);

  data[array][0] = Number.NaN;
  mujoco.mj_step(model, data);

  expect(memory.getWarningCount(kind)).toBeGreaterThan(0);
  expect(WARNING_KINDS.map((each) => memory.getWarningCount(each))).toEqual(
    WARNING_KINDS.map((each) => data.warning.get(each).number),
  );
});

describe.each(ENGINE_VERSIONS)("loading MuJoCo %s", (engineVersion) => {
  const loadModel = () => compileModel(packTestModel("joint1").model, { engineVersion });

  test("accepts the struct offsets", async () => {
    expect((await loadModel()).mujoco.mj_versionString()).toBe(engineVersion);
  });

  const fields = [OFFSETS, CONTACT].flatMap((table) => Object.keys(table).map((field) => ({ table, field })));
  test.each(fields)("refuses a wrong offset for $field", async ({ table, field }) => {
    const offset = table[field];
    onTestFinished(() => void Object.assign(table, { [field]: offset }));

    for (const error of [-1, 1]) {
      table[field] = offset + error;
      await expect(loadModel()).rejects.toThrow(/^wrong offset for mj.*: read .*; expected /);
    }
  });
});
