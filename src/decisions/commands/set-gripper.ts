import { refuse } from "../../events/refusal.js";
import { getJointLimits } from "../../events/target-limits.js";
import type { MotionCommand } from "./motion-command.js";
import { interpolateTargets, planJointRoute } from "./set-position-target.js";

/** Without `target`, it moves the first gripper that the envelope lists. */
export const setGripper: MotionCommand<{ target: string | undefined; value: number; unit: string }> = {
  parseParams: ({ target, value, unit }) => ({ target, value: value as number, unit: unit as string }),
  planRoute(state, params, from) {
    const gripperIds = state.machine.description.joints
      .filter(({ id, drive }) => drive === "gripper" && getJointLimits(state.setup.envelope, id))
      .map(({ id }) => id);
    const target = params.target ?? gripperIds[0] ?? "gripper";
    if (gripperIds.includes(target)) return planJointRoute(state, [{ ...params, target }], from);
    return refuse("target_kind", `${target} is not a gripper. Grippers: ${gripperIds.join(", ")}.`, { part: target });
  },
  shortenMove: (state, _, step, fraction) => ({ ...interpolateTargets(state, step, fraction)[0] }),
};
