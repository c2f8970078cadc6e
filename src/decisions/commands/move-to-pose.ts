import { getTargetRange } from "../../envelope/targets.js";
import type { CommandArguments } from "../../events/commands.js";
import type { Envelope } from "../../events/envelope.js";
import { JOINT_UNITS } from "../../events/joints.js";
import { type Answer, type Refused, refuse, succeed } from "../../events/refusal.js";
import { type Pose, type Quaternion, roundPose } from "../../events/scene.js";
import { getJointLimits } from "../../events/target-limits.js";
import { roundToMillionth, type Vector } from "../../events/values.js";
import { normalizeQuaternion } from "../../geometry/quaternion.js";
import { interpolatePose } from "../../geometry/vector.js";
import { type JointBounds, type PoseTarget, solvePose, solvePoseLocally } from "../../planning/inverse-kinematics.js";
import { type Arm, computeForwardKinematics } from "../../planning/kinematics.js";
import { planStraightLine } from "../../planning/straight-line.js";
import type { Work } from "../../planning/work.js";
import { type MotionCommand, roundSuggestedValue } from "./motion-command.js";

/** A solution stays this far inside each joint's range, to allow for servo overshoot. */
const RANGE_INSET = { hinge: 0.005, slide: 0.0005 };

export type PoseParams = PoseTarget & Pick<CommandArguments, "path" | "unit">;

/** The plan stores the joint waypoints, so a motion never solves inverse kinematics. */
export const moveToPose: MotionCommand<PoseParams> = {
  parseParams: ({ position, orientation, path, unit }) => ({
    position: position as Vector,
    orientation: orientation && normalizeQuaternion(orientation as Quaternion),
    path,
    unit,
  }),

  *planRoute(state, { path = "joint", unit = "m", ...target }, from) {
    const { joints, tool } = state.machine.description;
    if (!tool) return refusePosition("This machine has no tool point");
    if (unit !== "m")
      return refuse("unit", `A position is in m, not "${unit}", and nothing is converted.`, { unit: "m" });

    const arm = { joints, tool };
    const bounds = computeJointBounds(state.setup.envelope, arm);
    if (!bounds.some(Boolean)) return refusePosition("No servo moves this machine's tool point");

    const solved = yield* (path === "line" ? solveLinePath : solveJointPath)(arm, bounds, from, target);
    if (!solved.ok) return solved;

    const roundWaypoint = (waypoint: number[]) =>
      waypoint.map((value, joint) => (bounds[joint] ? roundToMillionth(value) : value));
    const waypoints = [from, ...solved.data.slice(1).map(roundWaypoint)];
    const end = waypoints.at(-1) as number[];

    const targets = joints.flatMap(({ id, kind }, joint) =>
      bounds[joint] ? [{ target: id, value: end[joint] as number, unit: JOINT_UNITS[kind].pos }] : [],
    );
    const orientation = normalizeQuaternion(computeForwardKinematics(arm, end).orientation);
    const pose = { ...roundPose({ ...target, orientation }), position: target.position };
    return succeed({ targets, pose, path, waypoints, orientation: target.orientation });
  },

  shortenMove({ machine }, params, step, fraction) {
    const start = computeForwardKinematics(machine.description as Arm, machine.snapshot.setpoints);
    const { position, orientation } = interpolatePose(start, step.pose as Pose, fraction);
    return {
      position: position.map(roundSuggestedValue),
      orientation: params.orientation && orientation.map(roundSuggestedValue),
      path: params.path,
    };
  },
};

function computeJointBounds(envelope: Envelope, { joints, tool }: Arm): JointBounds {
  return joints.map((joint, index) => {
    const limits = getJointLimits(envelope, joint.id);
    if (!limits || !tool.chain.some((link) => link.joint === index)) return undefined;

    const [lo, hi] = getTargetRange(limits, joint);
    const inset = Math.min(RANGE_INSET[joint.kind], (hi - lo) / 4);
    return [lo + inset, hi - inset];
  });
}

/** A target without an orientation is first tried with the orientation at `from`. */
function fillOrientation(arm: Arm, from: number[], target: PoseTarget): PoseTarget {
  return { ...target, orientation: target.orientation ?? computeForwardKinematics(arm, from).orientation };
}

function* solveJointPath(arm: Arm, bounds: JointBounds, from: number[], target: PoseTarget): Work<Answer<number[][]>> {
  const local = yield* solvePoseLocally(arm, bounds, from, fillOrientation(arm, from, target));
  const solution = local.solved ? local : yield* solvePose(arm, bounds, from, target);
  if (solution.solved) return succeed([from, solution.positions]);

  const angle = target.orientation ? ` and about ${solution.orientationErrorRad.toFixed(3)} rad` : "";
  const advice = target.orientation ? " Leaving out `orientation` may help." : "";
  const distance = roundToMillionth(solution.positionErrorM);
  const cause = `the nearest that was found inside the joint limits is ${distance} m${angle} away.${advice}`;
  return refuseUnreachable(target, cause, solution.positionErrorM);
}

function* solveLinePath(arm: Arm, bounds: JointBounds, from: number[], target: PoseTarget): Work<Answer<number[][]>> {
  const oriented = yield* planStraightLine(arm, bounds, from, fillOrientation(arm, from, target));
  const line =
    Array.isArray(oriented) || target.orientation ? oriented : yield* planStraightLine(arm, bounds, from, target);
  if (Array.isArray(line)) return succeed(line);

  const percent = Math.floor(line.reachedFraction * 100);
  const cause = `a straight line meets a joint limit, a singularity or the arm's reach after ${percent}%. Try path "joint".`;
  return refuseUnreachable(target, cause);
}

function refusePosition(cause: string): Refused {
  return refuse("command_not_allowed", `${cause}, so it cannot be given a position.`);
}

function refuseUnreachable({ position }: PoseTarget, cause: string, value?: number): Refused {
  return refuse("unreachable", `The tool cannot reach (${position.join(", ")}): ${cause}`, { value, unit: "m" });
}
