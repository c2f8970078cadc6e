import { readFileSync } from "node:fs";
import { z } from "zod";
import { CommandArguments } from "../events/commands.js";
import type { Vector } from "../events/values.js";

const STEPS_FILE = new URL("examples/pick-and-place/steps.json", import.meta.resolve("holdpoint/package.json"));

export const MOVE_INTO_KEEP_OUT_ZONE = {
  command: "move_to_pose",
  position: [0.5, 0.55, 0.3],
  reason: "Hand the part to the operator",
};

/** The example's steps, which put the demo cell's part on its fixture. */
export function readPickAndPlaceSteps(): CommandArguments[] {
  return z.array(CommandArguments).parse(JSON.parse(readFileSync(STEPS_FILE, "utf8")));
}

/** Returns the part to the table. Takes its observed position, because it slips slightly in each grasp. */
export function buildPutBackSteps([x, y]: Vector): CommandArguments[] {
  const buildLineMove = (...position: number[]) => ({ command: "move_to_pose", position, path: "line" as const });
  const buildGripperMove = (value: number) => ({ command: "set_gripper", value, unit: "m" });
  const expected_object = { object: "part", position: [0.5, 0.2, 0.02], tolerance: 0.003 };

  return [
    buildLineMove(x, y, 0.2),
    buildLineMove(x, y, 0.085),
    buildGripperMove(0),
    buildLineMove(x, y, 0.2),
    buildLineMove(0.5, 0.2, 0.2),
    buildLineMove(0.5, 0.2, 0.026),
    buildGripperMove(0.08),
    { ...buildLineMove(0.5, 0.2, 0.25), expected_object },
  ];
}
