import { expect, test } from "vitest";
import { openMujoco } from "../../../../adapters/mujoco/device.js";
import { packTestModel, writeFiles } from "../../../support/models.js";

const MODEL = `<mujoco><worldbody>
  <body name="stand"><geom size=".05"/><site name="mark"/>
    <body name="boom" pos="0 0 .3"><joint name="turn"/><geom size=".05"/>
      <site name="weld tip" pos=".1 0 0"/><site name="camera" pos=".2 0 0"/>
    </body>
  </body></worldbody>
  <actuator><position joint="turn" kp="10" kv="1"/></actuator></mujoco>`;

async function getToolPointId(tool) {
  const { description } = await openMujoco(packTestModel(writeFiles({ "arm.xml": MODEL }), { tool }).model);
  return description.points[description.tool.point];
}

test.each([
  [undefined, "camera"],
  ["weld tip", "weld_tip"],
  ["weld_tip", "weld_tip"],
])("with the tool %s, the tool point is %s", async (tool, point) => {
  expect(await getToolPointId(tool)).toBe(point);
});

test.each(["mark", { link: "stand" }])("a tool that does not move (%j) is refused, not replaced", async (tool) => {
  await expect(getToolPointId(tool)).rejects.toThrow("`tool` is not on a link that the machine moves");
});
