import { expect, test } from "vitest";
import { readCell } from "../../../src/cell/cell.js";
import { checkCell } from "../../../src/cli/commands/check.js";
import { readRepositoryFile } from "../../support/docs.js";
import { captureStdout, initCell } from "../../support/init.js";
import { writeFiles } from "../../support/models.js";

const ARM6 = readRepositoryFile("models/arm6.xml");
const DEMO = readRepositoryFile("cells/demo.yaml");

const checkDemo = (editCell: (text: string) => string) =>
  captureStdout(() => checkCell(writeFiles({ "cell.yaml": editCell(DEMO) }), {}));

test("a loose object that a trial move strikes does not loosen the limits that init writes", async () => {
  const deriveTargets = async (objects: string) => {
    const model = writeFiles({ "arm.xml": ARM6.replace("</worldbody>", `${objects}</worldbody>`) });
    return readCell((await initCell(model)).path).sources[0].envelope.targets;
  };
  const floor = '<geom name="floor" type="plane" size="2 2 .1" pos="0 0 -.01"/>';
  const crate = '<body name="crate" pos=".45 .3 .19"><freejoint/><geom type="box" size=".05 .05 .2" mass="3"/></body>';

  expect(await deriveTargets(floor + crate)).toEqual(await deriveTargets(floor));
});

test("check names the pairs that a grasp needs and the envelope lacks", async () => {
  expect(await checkDemo((text) => text)).not.toContain("cannot be picked up");
  expect(await checkDemo((text) => text.replace("[part, table], ", ""))).toMatch(
    /cannot be picked up.*: \[part, table\]$/m,
  );
});

test("check lists exempt pairs with their reasons, and shapes that are only drawn", async () => {
  const output = await checkDemo((text) =>
    text.replace("    objects:", "    exclude: [[forearm, fixture]]\n    objects:"),
  );

  expect(output).toContain("because the cell's `exclude` names them: [forearm, fixture]");
  expect(output).toContain("because both are links of the gripper: [left_finger, right_finger]");
  expect(output).toMatch(/Shapes that are drawn and not checked: base \(2 unnamed\)/);
});

test("a free object inside a solid is refused with both names, and one that only dips into it is not", async () => {
  const placePart = (position: string) => checkDemo((text) => text.replace("[0.5, 0.2, 0.02]", position));

  await expect(placePart("[0.5, -0.25, 0.04]")).rejects.toThrow("the free object part is placed inside fixture");
  expect(await placePart("[0.5, 0.2, 0.015]")).toContain("is valid");
});
