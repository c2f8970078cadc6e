import { filterObjects } from "../../events/bodies.js";
import type { Description, Readings } from "../../events/description.js";
import type { Proposal, Target } from "../../events/proposal.js";
import { getJointLimits } from "../../events/target-limits.js";
import { findViolation } from "./bounds.js";
import { computeDistance } from "./geometry.js";
import type { ReferenceModel } from "./reference-model.js";

const REST_SPEED = 0.01;
const TOOL_TOLERANCE_M = 0.005;
const TOLERANCE = 1e-6;

/** Describes the first missed target. With `isGrasping`, a gripper may stop short of closing. */
export function findMissedTarget(
  { description, setup }: ReferenceModel,
  targets: Target[],
  getReached: (target: string) => number | null | undefined,
  isGrasping: boolean,
): string | undefined {
  for (const { target, value } of targets) {
    const reached = getReached(target) ?? NaN;
    const tolerance = getJointLimits(setup.envelope, target)?.tolerance ?? description.tolerance;

    const isBlocked = isGrasping && reached > value && isGripper(description.joints, target);
    if (!isBlocked && !(Math.abs(reached - value) <= tolerance + TOLERANCE))
      return `${target} ends at ${reached}; expected ${value}`;
  }
  return undefined;
}

export function findArrivalError(
  state: ReferenceModel,
  proposal: Proposal,
  start: Readings,
  end: Readings,
): string | undefined {
  const { joints, tools = [] } = state.description;
  const [graspedBefore, grasped] = [start.scene?.held ?? null, end.scene?.held ?? null];
  const getReached = (target: string) =>
    tools.includes(target)
      ? end.offsets?.[tools.indexOf(target)]
      : end.pos[joints.findIndex(({ id }) => id === target)];

  const moving = joints.find((_, joint) => !(Math.abs(end.vel[joint] ?? 1) <= REST_SPEED));
  if (moving) return `${moving.id} is still moving`;

  const mayRelease = proposal.targets.some(({ target }) => isGripper(joints, target));
  if (graspedBefore !== null && grasped !== graspedBefore && !mayRelease) return "the gripper lost its object";

  return (
    findMissedTarget(state, proposal.targets, getReached, grasped !== null) ??
    findPositionError(state, proposal, end) ??
    findViolation(state.bounds, end)
  );
}

function findPositionError({ description, setup }: ReferenceModel, { steps }: Proposal, end: Readings) {
  const { pose, expected_object, final_expected_object } = steps?.at(-1) ?? {};

  const tool = end.points.slice(3 * (description.tool?.point ?? 0));
  const toolError = pose ? computeDistance(tool, pose.position) : 0;
  if (!(toolError <= (setup.envelope.tool_tolerance ?? TOOL_TOLERANCE_M) + TOLERANCE))
    return `the tool is ${toolError} m from its target`;

  for (const expected of [expected_object, final_expected_object].filter((each) => each !== undefined)) {
    const index = filterObjects(description.scene?.bodies).findIndex(({ id }) => id === expected.object);
    const distance = computeDistance(end.scene?.objects[index]?.position ?? [], expected.position);
    if (!(distance <= expected.tolerance + TOLERANCE)) return `${expected.object} is ${distance} m from its target`;
  }
  return undefined;
}

function isGripper(joints: Description["joints"], target: string): boolean {
  return joints.some(({ id, drive }) => id === target && drive === "gripper");
}
