import type { Joint } from "../../src/events/description.js";
import { type CompiledModel, getJointKind } from "./compiled-model.js";
import { readCouplings } from "./couplings.js";
import { getMagnitude, intersectRanges, type Range, readPair, sortRange } from "./ranges.js";
import { hasAffineBias } from "./servos.js";
import { getAncestry, listIndices } from "./tree.js";

export const GRIPPER_NAME = /grip|finger|jaw|claw/i;
/** With more actuators it is a multi-fingered hand, whose joints are commanded individually. */
export const MAX_DRIVES = 3;

/** One actuator of a gripper. Its length and its control are both linear in the opening. */
export interface FingerDrive extends Actuator {
  output: number;
  ctrl: number;
  length: [closed: number, open: number];
  control: [closed: number, open: number];
}

export interface Gripper {
  /** The joint that it replaces in the description, if it has only one. */
  singleJoint: number | undefined;
  joints: number[];
  kind: Joint["kind"];
  /** The gap between sliding fingers in metres, or the angle of a hinged jaw; larger is always more open. */
  range: [closed: number, open: number];
  force_limit: number | null;
  drives: FingerDrive[];
  /** The hand and its descendants. */
  bodies: Set<number>;
}

/** A position actuator whose length is a weighted sum of joint positions. */
export interface Actuator {
  index: number;
  joints: { joint: number; weight: number }[];
  /** Joints that an equality constraint couples to `joints`. */
  followers: number[];
}

/** `slideGap` is the change in the gap between the fingers, in metres, if they slide. */
export function buildGripper(compiled: CompiledModel, drives: FingerDrive[], slideGap: number): Gripper {
  const { model } = compiled;
  const joints = [...new Set(drives.flatMap(getAllJoints))];
  const kind = joints.every((joint) => getJointKind(compiled, joint) === "slide") ? "slide" : "hinge";
  const range: Range =
    kind === "slide" ? [0, Math.round(slideGap * 1e9) / 1e9] : computeAngleRange(drives[0] as FingerDrive);

  const hand = model.body_weldid[model.body_parentid[model.jnt_bodyid[Math.min(...joints)]]];
  const subtreeRoots = hand > 0 ? [hand] : joints.map((joint) => model.jnt_bodyid[joint]);
  const bodies = new Set(
    listIndices(model.nbody).filter((body) => getAncestry(compiled, body).some((each) => subtreeRoots.includes(each))),
  );

  const force_limit = computeForceLimit(compiled, drives, range);
  return { singleJoint: joints.length === 1 ? joints[0] : undefined, joints, kind, range, force_limit, drives, bodies };
}

export function getAllJoints({ joints, followers }: Actuator): number[] {
  return [...joints.map(({ joint }) => joint), ...followers];
}

export function computeTotalWeight({ joints }: Actuator): number {
  return joints.reduce((sum, { weight }) => sum + Math.abs(weight), 0);
}

export function readPositionActuators(compiled: CompiledModel): Actuator[] {
  const { model } = compiled;
  const couplings = readCouplings(compiled).map(({ follower, leader }) => [follower, leader]);

  return listIndices(model.nactuator).flatMap((index) => {
    const isServo =
      hasAffineBias(compiled, index) &&
      model.actuator_gainprm[10 * index] !== 0 &&
      model.actuator_biasprm[10 * index + 1] < 0;
    const joints = isServo ? findDrivenJoints(compiled, index) : [];
    if (joints.length === 0) return [];

    const drivenJoints = joints.map(({ joint }) => joint);
    const coupledJoints = couplings.filter((pair) => pair.some((joint) => drivenJoints.includes(joint))).flat();
    const followers = [...new Set(coupledJoints)].filter((joint) => !drivenJoints.includes(joint));
    return [{ index, joints, followers }];
  });
}

/** Supports joint and fixed-tendon transmissions. */
export function findDrivenJoints({ mujoco, model }: CompiledModel, actuator: number): Actuator["joints"] {
  const target: number = model.actuator_trnid[2 * actuator];
  const gear: number = model.actuator_gear[6 * model.actuator_outadr[actuator]];
  const type = model.actuator_trntype[actuator];
  if (type === mujoco.mjtTrn.mjTRN_JOINT.value) return [{ joint: target, weight: gear }];
  if (type !== mujoco.mjtTrn.mjTRN_TENDON.value) return [];

  const wraps = listIndices(model.tendon_num[target]).map((offset) => model.tendon_adr[target] + offset);
  if (wraps.some((wrap) => model.wrap_type[wrap] !== mujoco.mjtWrap.mjWRAP_JOINT.value)) return [];
  return wraps.map((wrap) => ({ joint: model.wrap_objid[wrap], weight: gear * model.wrap_prm[wrap] }));
}

/** Returns undefined if neither the control nor the joints have a range. `closesWithLength` gets its ends. */
export function buildFingerDrive(
  compiled: CompiledModel,
  actuator: Actuator,
  closesWithLength: (lengths: Range) => boolean = () => false,
): FingerDrive | undefined {
  const { model } = compiled;
  const { index, joints } = actuator;
  const ctrl: number = model.actuator_ctrladr[index];
  const gain: number = model.actuator_gainprm[10 * index];
  const [offset, slope] = [model.actuator_biasprm[10 * index], model.actuator_biasprm[10 * index + 1]];

  // force = gain × control + offset + slope × length, which is zero at rest.
  const computeRestLength = (control: number) => -(gain * control + offset) / slope;
  const controlRange = model.actuator_ctrllimited[ctrl]
    ? sortRange(readPair(model.actuator_ctrlrange, ctrl).map(computeRestLength))
    : null;

  const spans = joints.map(({ joint, weight }) =>
    sortRange(readPair(model.jnt_range, joint).map((end) => end * weight)),
  );
  const jointRange = joints.every(({ joint }) => model.jnt_limited[joint])
    ? spans.reduce((sum, span) => [sum[0] + span[0], sum[1] + span[1]])
    : null;

  const lengthRange = intersectRanges(controlRange, jointRange);
  if (!lengthRange || !(lengthRange[0] < lengthRange[1])) return undefined;

  if (closesWithLength(lengthRange)) lengthRange.reverse();
  const control = lengthRange.map((each) => -(slope * each + offset) / gain) as FingerDrive["control"];
  return { ...actuator, output: model.actuator_outadr[index], ctrl, length: lengthRange, control };
}

function computeAngleRange(drive: FingerDrive): Range {
  const [closed, open] = drive.length.map((each) => each / computeTotalWeight(drive)) as Range;
  return closed < open ? [closed, open] : [0, closed - open];
}

/** Returns the maximum force along the opening, by equal work. */
function computeForceLimit({ model }: CompiledModel, drives: FingerDrive[], range: Range) {
  if (!drives.every(({ index }) => model.actuator_forcelimited[index])) return null;

  const work = drives.map(
    ({ index, length }) => getMagnitude(readPair(model.actuator_forcerange, index)) * Math.abs(length[1] - length[0]),
  );
  return Math.round((work.reduce((sum, each) => sum + each) / (range[1] - range[0])) * 1e6) / 1e6;
}
