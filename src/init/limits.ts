import type { Simulator } from "../device/device.js";
import { RANGE_SLACK } from "../envelope/limits/joint.js";
import type { Description, Joint, Snapshot } from "../events/description.js";
import type { Envelope, JointLimits } from "../events/envelope.js";
import { isDriven } from "../events/joints.js";
import { getJointLimits } from "../events/target-limits.js";
import { secondsToSteps } from "../planning/timing.js";
import { takeSnapshot } from "../runner/snapshots.js";
import { getJointSpan } from "./poses.js";
import { narrowRanges, type RatedLimits } from "./rated-limits.js";
import { findRestingContacts } from "./resting-contacts.js";
import { type BlockedMove, TrialMoves } from "./trials.js";

/** `inset` is the distance kept from each end of the joint range. */
const JOINT_DEFAULTS = {
  hinge: { vel_max: 1, acc_max: 25, inset: 0.02 },
  slide: { vel_max: 0.25, acc_max: 5, inset: 0.002 },
};
const TOOL_SPEED_M_PER_S = 1;
const OBJECT_SPEED_M_PER_S = 1;
const CONTACT_FORCE_N = 100;
const WORKSPACE_PADDING_M = 0.1;
const EPISODE_S = 3600;
/** A servo saturates at its rated force, so force_max is this fraction of it. */
const RATED_FORCE_RATIO = 0.9;
/** Multi-joint moves and other poses need more force and acceleration than the trials. */
const HEADROOM = 3;
const TOLERANCE_HEADROOM = 1.2;
const UNBOUNDED = 1e12;

export interface LimitEstimate {
  envelope: Envelope;
  home: Snapshot;
  /** Joints that did not follow their trial moves. */
  unstableJoints: Joint[];
  blockedMoves: BlockedMove[];
}

/** Runs trial moves from the starting pose, and returns limits that allow them. */
export function estimateLimits(
  twin: Simulator,
  description: Description,
  ratedLimits: Map<string, RatedLimits>,
): LimitEstimate {
  const home = takeSnapshot(twin, 0);
  const allowed = findRestingContacts(twin, description);
  const draft = buildDraftEnvelope(description, home, ratedLimits);
  const fullRange: [number, number] = [-UNBOUNDED, UNBOUNDED];
  const unbounded = {
    ...draft,
    workspace: { x: fullRange, y: fullRange, z: fullRange },
    contacts: { allowed, force_max: UNBOUNDED },
  };
  const trials = new TrialMoves(twin, description, unbounded, home);

  const targets = description.joints.flatMap((joint, index) => {
    const limits = getJointLimits(draft, joint.id);
    return limits
      ? [
          [
            joint.id,
            fitJointLimits(joint, limits, trials, home.readings.force[index] as number, ratedLimits.get(joint.id)),
          ] as const,
        ]
      : [];
  });
  const force_max = Math.max(CONTACT_FORCE_N, Math.ceil(2 * trials.getPeak("contact_force", "contacts")));

  const envelope: Envelope = {
    ...draft,
    targets: Object.fromEntries(targets),
    workspace: estimateWorkspace(description, home, trials),
    contacts: { allowed, force_max },
  };
  return { envelope, home, unstableJoints: trials.findUnstableJoints(), blockedMoves: trials.blockedMoves };
}

function buildDraftEnvelope(description: Description, home: Snapshot, ratedLimits: Map<string, RatedLimits>): Envelope {
  const { joints, tool, points, step_s } = description;
  const hasDrive = (expected: Joint["drive"]) => joints.some(({ drive }) => drive === expected);

  const targets = narrowRanges(joints, ratedLimits).flatMap((joint, index) => {
    const rated = ratedLimits.get(joint.id);
    const { vel_max, acc_max } = JOINT_DEFAULTS[joint.kind];
    const limits: JointLimits = {
      ...estimateRange(joint, home.readings.pos[index] as number),
      vel_max: Math.min(vel_max, roundRating(rated?.vel_max)),
      // Grippers get no acc_max, because fingers stop abruptly on contact.
      ...(joint.drive === "servo" && { acc_max: Math.min(acc_max, roundRating(rated?.acc_max)) }),
      force_max: UNBOUNDED,
    };
    return isDriven(joint) ? [[joint.id, limits] as const] : [];
  });

  const canMoveTool = tool?.chain.some(({ joint }) => joints[joint]?.drive === "servo");
  return {
    envelope_version: 0,
    on_violation: "reject",
    allowed_commands: [
      "set_position_target",
      ...(canMoveTool ? (["move_to_pose"] as const) : []),
      ...(hasDrive("gripper") ? (["set_gripper"] as const) : []),
    ],
    targets: Object.fromEntries(targets),
    ...(points.length > 0 && { tool_speed_max: TOOL_SPEED_M_PER_S }),
    object_speed_max: OBJECT_SPEED_M_PER_S,
    rate: { max_commands_per_s: 20 },
    episode: { max_sim_time_s: EPISODE_S, max_steps: secondsToSteps(EPISODE_S, step_s) },
  };
}

/** The joint's range minus the inset, widened to include `home`. A gripper keeps its full range. */
function estimateRange(joint: Joint, home: number): { pos_min: number; pos_max: number } {
  const [low, high] = getJointSpan(joint, home);
  const inset = joint.drive === "gripper" ? -0.95 * RANGE_SLACK : JOINT_DEFAULTS[joint.kind].inset;
  const scale = joint.drive === "gripper" ? 1e4 : joint.kind === "slide" ? 1000 : 100;

  return {
    pos_min: Math.min(roundUp(low + inset, scale), roundDown(home - RANGE_SLACK / 4, 1e4)),
    pos_max: Math.max(roundDown(high - inset, scale), roundUp(home + RANGE_SLACK / 4, 1e4)),
  };
}

function fitJointLimits(
  joint: Joint,
  limits: JointLimits,
  trials: TrialMoves,
  restingForce: number,
  rated?: RatedLimits,
): JointLimits {
  const needed = Math.max(Math.abs(restingForce), trials.getPeak("force", joint.id));
  const positionError = trials.getMaxPositionError(joint);

  return {
    ...limits,
    acc_max:
      limits.acc_max &&
      Math.min(
        roundRating(rated?.acc_max),
        Math.max(limits.acc_max, Math.ceil(HEADROOM * trials.getPeak("acc", joint.id))),
      ),
    force_max: estimateForceLimit(joint, needed),
    tolerance: positionError > 0 ? roundUp(TOLERANCE_HEADROOM * positionError, 1000) : undefined,
  };
}

/** A gripper saturates while it grasps, so it is allowed its full rated force. */
function estimateForceLimit({ drive, force_limit: rated }: Joint, needed: number): number {
  if (rated === null) return Math.ceil(HEADROOM * needed + (drive === "gripper" ? CONTACT_FORCE_N : 1));
  return drive === "gripper" || needed >= RATED_FORCE_RATIO * rated
    ? roundUp(rated * 1.001)
    : roundUp(RATED_FORCE_RATIO * rated);
}

function estimateWorkspace({ points }: Description, home: Snapshot, trials: TrialMoves): Envelope["workspace"] {
  const estimateAxisRange = (axis: string, offset: number): [number, number] => {
    const values = points.flatMap((point, index) => [
      home.readings.points[3 * index + offset] as number,
      ...trials.getObservedExtremes("workspace", `${point}_${axis}`),
    ]);
    return [roundDown(Math.min(...values) - WORKSPACE_PADDING_M), roundUp(Math.max(...values) + WORKSPACE_PADDING_M)];
  };
  return points.length > 0
    ? { x: estimateAxisRange("x", 0), y: estimateAxisRange("y", 1), z: estimateAxisRange("z", 2) }
    : undefined;
}

function roundRating(value = Infinity): number {
  return roundDown(value, 1e6);
}

function roundUp(value: number, scale = 100): number {
  return Math.ceil(value * scale - 1e-9) / scale + 0;
}

function roundDown(value: number, scale = 100): number {
  return Math.floor(value * scale + 1e-9) / scale + 0;
}
