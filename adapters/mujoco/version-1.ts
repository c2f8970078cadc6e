/** Adapter version 1, which replays the logs of engine 4.1.0. Its results must never change. */
import type { MjsActuator, MjsJoint } from "@mujoco/mujoco";
import { toIdentifier } from "../../src/events/values.js";
import { subtractVectors } from "../../src/geometry/vector.js";
import type { Spec } from "./additions/spec.js";
import { type CompiledModel, getJointKind, readNames } from "./compiled-model.js";
import {
  type Actuator,
  buildFingerDrive,
  buildGripper,
  computeTotalWeight,
  GRIPPER_NAME,
  getAllJoints,
  MAX_DRIVES,
  readPositionActuators,
} from "./grippers.js";
import { getMagnitude, type Range } from "./ranges.js";
import { canMove, computeWorldFrames, getAncestry, listIndices, readVector } from "./tree.js";

export const VERSION_1 = {
  name: "1",
  assignIds: (names: string[]) => names.map(toIdentifier),
  assignBodyIds: (names: string[]) =>
    names.map(toIdentifier).map((id, index, ids) => (ids.indexOf(id) === index ? id : `${id.slice(0, 56)}.${index}`)),
  prepareFile: (_name: string, bytes: Uint8Array) => bytes,
  computeJointForceRange,
  findMachineBodies,
  buildFingerPredicate,
  findGripper,
};

function computeJointForceRange(_spec: Spec, joint: MjsJoint, actuators: MjsActuator[]): Range {
  const limit = Math.min(getLimit(joint.actfrcrange), ...actuators.slice(0, 1).map(computeForceLimit));
  return [-limit, limit];
}

/** A motor's control is its force, so `ctrlrange` also limits it. */
function computeForceLimit({ gear, gainprm, biasprm, ctrlrange, forcerange }: MjsActuator): number {
  const isMotor = biasprm[1] === 0 && biasprm[2] === 0;
  const controlLimit = isMotor ? getLimit(ctrlrange) * Math.abs(gainprm[0]) : Number.POSITIVE_INFINITY;
  return Math.abs(gear[0]) * Math.min(controlLimit, getLimit(forcerange)) || Number.POSITIVE_INFINITY;
}

/** A range of (0, 0) means no limit. */
function getLimit(range: Range): number {
  return getMagnitude(range) || Number.POSITIVE_INFINITY;
}

/** Returns the movable bodies of each actuated tree or, with no actuators, of each tree with a non-free joint. */
function findMachineBodies(compiled: CompiledModel): Set<number> {
  const { mujoco, model } = compiled;
  const { mjTRN_JOINT, mjTRN_JOINTINPARENT } = mujoco.mjtTrn;

  const actuatedJoints = listIndices(model.nactuator)
    .filter((actuator) => [mjTRN_JOINT.value, mjTRN_JOINTINPARENT.value].includes(model.actuator_trntype[actuator]))
    .map((actuator): number => model.actuator_trnid[2 * actuator]);
  const isNonFree = (joint: number) => model.jnt_type[joint] !== mujoco.mjtJoint.mjJNT_FREE.value;
  const joints = actuatedJoints.length > 0 ? actuatedJoints : listIndices(model.njnt).filter(isNonFree);
  const roots = new Set(joints.map((joint) => model.body_rootid[model.jnt_bodyid[joint]]));

  const isInMachine = (body: number) => roots.has(model.body_rootid[body]) && canMove(compiled, body);
  return new Set(listIndices(model.nbody).filter(isInMachine));
}

function isGripperLike({ model }: CompiledModel, actuator: Actuator): boolean {
  const jointNames = readNames(model, "joint");
  const names = [
    readNames(model, "actuator")[actuator.index],
    ...actuator.joints.map(({ joint }) => jointNames[joint]),
  ];
  return GRIPPER_NAME.test(names.join()) || getAllJoints(actuator).length > 1;
}

function buildFingerPredicate(compiled: CompiledModel): (body: number) => boolean {
  const actuators = readPositionActuators(compiled).filter((actuator) => isGripperLike(compiled, actuator));
  const fingers = new Set(actuators.flatMap(getAllJoints).map((joint) => compiled.model.jnt_bodyid[joint]));
  return (body) => getAncestry(compiled, body).some((each) => fingers.has(each));
}

function findGripper(compiled: CompiledModel, toolSite?: number) {
  const { model } = compiled;
  const bodyNames = readNames(model, "link");
  const toolAncestry = toolSite === undefined ? [] : getAncestry(compiled, model.site_bodyid[toolSite]);
  const wrist = model.body_weldid[toolAncestry[0] ?? 0];

  const actuators = readPositionActuators(compiled).filter((actuator) =>
    actuator.joints.every(({ joint }) => {
      const body = model.jnt_bodyid[joint];
      if (toolSite === undefined) return isGripperLike(compiled, actuator);

      const isFinger = getJointKind(compiled, joint) === "slide" || GRIPPER_NAME.test(bodyNames[body] as string);
      const isDistalToWrist = !toolAncestry.includes(body) && getAncestry(compiled, body).includes(wrist);
      return isDistalToWrist && (isFinger || isGripperLike(compiled, actuator));
    }),
  );
  const drives = actuators.flatMap(
    (actuator) =>
      buildFingerDrive(compiled, actuator, (lengths) => closesWithLength(compiled, actuator, lengths, toolSite)) ?? [],
  );
  if (drives.length === 0 || drives.length !== actuators.length || drives.length > MAX_DRIVES) return undefined;

  const gaps = drives.map((drive) => {
    const otherJoints = drives.flatMap((other) => (other === drive ? [] : other.joints.map(({ joint }) => joint)));
    const [closed, open] = drive.length.map((each) => each / computeTotalWeight(drive)) as Range;
    return Math.abs(open - closed) * getAllJoints(drive).filter((joint) => !otherJoints.includes(joint)).length;
  });
  return buildGripper(
    compiled,
    drives,
    gaps.reduce((sum, gap) => sum + gap),
  );
}

/** True if the finger is nearer to `toolSite` at the greater length. False without a `toolSite`. */
function closesWithLength(compiled: CompiledModel, actuator: Actuator, lengths: number[], toolSite?: number): boolean {
  const { model } = compiled;
  const [{ joint, weight }] = actuator.joints as [Actuator["joints"][0]];
  const geoms = listIndices(model.ngeom).filter((geom) =>
    getAncestry(compiled, model.geom_bodyid[geom]).includes(model.jnt_bodyid[joint]),
  );
  if (toolSite === undefined || geoms.length === 0) return false;

  const totalWeight = computeTotalWeight(actuator);
  const poses = lengths.map((length) => new Map([[joint, (Math.sign(weight) * length) / totalWeight]]));
  const [shortDistance, longDistance] = computeWorldFrames(compiled, poses).map(({ geom_xpos, site_xpos }) => {
    const tool = readVector(site_xpos, toolSite);
    const offsets = geoms.flatMap((geom) => subtractVectors(readVector(geom_xpos, geom), tool));
    return offsets.reduce((sum, offset) => sum + offset * offset, 0);
  });
  return (longDistance as number) < (shortDistance as number);
}
