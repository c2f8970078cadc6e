import { expect, it } from "vitest";
import {
  expectCartesianMoves,
  expectGripperTravel,
  expectJointMoves,
  initCell,
  startCellHarness,
} from "../../support/init.js";
import { describeShared, resolveSharedPath } from "../../support/shared.js";

const ARM_COMMANDS = ["set_position_target", "move_to_pose"];
const ARM_AND_GRIPPER_COMMANDS = [...ARM_COMMANDS, "set_gripper"];

describeShared("init, with no edits, on published models", () => {
  it.each([
    ["ur5e/scene.xml", ARM_COMMANDS],
    ["ur5e/ur5e.xml", ARM_COMMANDS],
    ["panda/scene.xml", ARM_AND_GRIPPER_COMMANDS],
    ["panda/panda.xml", ARM_AND_GRIPPER_COMMANDS],
    ["panda/panda_nohand.xml", ARM_COMMANDS],
    ["panda/hand.xml", ["set_position_target", "set_gripper"]],
    ["so100_urdf/so100.urdf", ARM_AND_GRIPPER_COMMANDS],
    ["so101/scene.xml", ARM_AND_GRIPPER_COMMANDS],
    ["so101/so101_new_calib.xml", ARM_AND_GRIPPER_COMMANDS],
    ["so101/so101_old_calib.xml", ARM_AND_GRIPPER_COMMANDS],
    ["so101/so101_new_calib.urdf", ARM_AND_GRIPPER_COMMANDS],
    ["so101/so101_old_calib.urdf", ARM_AND_GRIPPER_COMMANDS],
  ])("gives %s a cell in which every command verifies", async (model, commands) => {
    const harness = await startCellHarness((await initCell(resolveSharedPath(`robots/${model}`))).path);
    expect(harness.state.setup.envelope.allowed_commands).toEqual(commands);

    await expectJointMoves(harness, model.startsWith("so") ? 0.3 : 0.5);
    if (commands.includes("move_to_pose")) await expectCartesianMoves(harness);
    if (commands.includes("set_gripper")) await expectGripperTravel(harness);
  });
});
