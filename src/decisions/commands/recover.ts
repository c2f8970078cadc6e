import type { TargetArguments } from "../../events/commands.js";
import { JOINT_UNITS } from "../../events/joints.js";
import { refuse } from "../../events/refusal.js";
import { roundToMillionth } from "../../events/values.js";
import type { PlanningState } from "../planning-state.js";
import type { MotionCommand } from "./motion-command.js";
import { moveToPose, type PoseParams } from "./move-to-pose.js";
import { planJointRoute } from "./set-position-target.js";

export const MAX_RECOVERY_SPEED = 0.25;

/** Moves back into the envelope: to `pose`, to `targets`, or by default to the start of the last stopped move. */
export const recover: MotionCommand<{ pose: PoseParams | undefined; targets: TargetArguments[] | undefined }> = {
  parseParams: (args) => ({ pose: args.position && moveToPose.parseParams(args), targets: args.targets }),
  planRoute(state, { pose, targets = getRetreatTargets(state) }, from) {
    if (pose) return moveToPose.planRoute(state, pose, from);
    if (targets.length > 0) return planJointRoute(state, targets, from);
    const message = "This machine has no arm to move back. Give the gripper's opening as `targets`.";
    return refuse("command_not_allowed", message);
  },
};

function getRetreatTargets({ machine }: PlanningState): TargetArguments[] {
  const setpoints = machine.retreat ?? machine.home.setpoints;
  return machine.description.joints.flatMap(({ id, kind, drive }, index) => {
    const value = roundToMillionth(setpoints[index] as number);
    return drive === "servo" ? [{ target: id, value, unit: JOINT_UNITS[kind].pos }] : [];
  });
}
