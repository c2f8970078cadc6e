import { type CompiledModel, getJointKind, readNames } from "./compiled-model.js";
import { readCouplings } from "./couplings.js";
import { type Closure, findClosure } from "./finger-motion.js";
import {
  type Actuator,
  buildFingerDrive,
  buildGripper,
  type FingerDrive,
  findDrivenJoints,
  GRIPPER_NAME,
  type Gripper,
  getAllJoints,
  MAX_DRIVES,
  readPositionActuators,
} from "./grippers.js";
import { getAncestry, listIndices } from "./tree.js";

/** A drive that closes fingers, and the body that they are mounted on. */
interface ClosingDrive extends FingerDrive {
  hand: number;
  closure: Closure;
}

/** Matches the bodies of fingers, none of which is a default for the tool point. */
export function buildFingerPredicate(compiled: CompiledModel): (body: number) => boolean {
  const { model } = compiled;
  const getMount = (joint: number): number => model.body_weldid[model.body_parentid[model.jnt_bodyid[joint]]];
  const jointsByMount = Map.groupBy(listIndices(model.njnt), getMount);
  // The fingers of a hand whose joints are commanded individually.
  const handJoints = readNames(model, "joint").flatMap((name, joint) =>
    /finger/i.test(name) && jointsByMount.get(getMount(joint))?.length !== 1 ? [joint] : [],
  );

  const joints = [...findClosingDrives(compiled).flatMap(getAllJoints), ...handJoints];
  const fingers = new Set(joints.map((joint) => model.jnt_bodyid[joint]));
  return (body) => getAncestry(compiled, body).some((each) => fingers.has(each));
}

/** Returns the first gripper whose fingers are distal to the last joint that moves `toolSite`. */
export function findGripper(compiled: CompiledModel, toolSite?: number): Gripper | undefined {
  const { model } = compiled;
  const toolAncestry = toolSite === undefined ? [] : getAncestry(compiled, model.site_bodyid[toolSite]);
  const wrist: number = model.body_weldid[toolAncestry[0] ?? 0];
  const isDistalToWrist = (body: number) =>
    !toolAncestry.includes(body) && (wrist === 0 || getAncestry(compiled, body).includes(wrist));

  const candidates = findClosingDrives(compiled).filter(({ joints }) =>
    joints.every(({ joint }) => isDistalToWrist(model.jnt_bodyid[joint])),
  );
  const drives = candidates.filter(({ hand }) => hand === candidates[0]?.hand);
  if (drives.length === 0 || drives.length > MAX_DRIVES) return undefined;

  const travels = new Map(drives.flatMap(({ closure }) => closure.travels));
  const [first = 0, second = 0] = [...travels.values()].sort((a, b) => b - a);
  const gripper = buildGripper(compiled, drives, first + second);
  return { ...gripper, bodies: gripper.bodies.difference(findOtherChains(compiled, gripper)) };
}

/** Returns the bodies of the actuated chains that are mounted on the hand and carry no finger, such as a second arm. */
function findOtherChains(compiled: CompiledModel, { joints, bodies }: Gripper): Set<number> {
  const { jnt_bodyid, nactuator } = compiled.model;
  const fingerAncestors = new Set(joints.flatMap((joint) => getAncestry(compiled, jnt_bodyid[joint])));
  const roots = listIndices(nactuator)
    .flatMap((actuator) => findDrivenJoints(compiled, actuator))
    .map(({ joint }): number => jnt_bodyid[joint])
    .filter((body) => !fingerAncestors.has(body));
  return new Set([...bodies].filter((body) => getAncestry(compiled, body).some((each) => roots.includes(each))));
}

/** Returns the position actuators at the end of a chain that close a finger on another, or on a fixed jaw. */
function findClosingDrives(compiled: CompiledModel): ClosingDrive[] {
  const { model } = compiled;
  const isBelow = (joint: number, body: number) => getAncestry(compiled, model.jnt_bodyid[joint]).includes(body);
  const drivenJoints = listIndices(model.nactuator).flatMap((actuator) =>
    findDrivenJoints(compiled, actuator).map(({ joint }) => joint),
  );
  const endsChain = (joints: number[]) =>
    drivenJoints.every(
      (other) => joints.includes(other) || !joints.some((joint) => isBelow(other, model.jnt_bodyid[joint])),
    );

  return readPositionActuators(compiled).flatMap((directlyCoupled) => {
    const actuator = addIndirectFollowers(compiled, directlyCoupled);
    const joints = getAllJoints(actuator);
    const drive = buildFingerDrive(compiled, actuator);
    if (!drive || !endsChain(joints) || !joints.every((joint) => getJointKind(compiled, joint))) return [];

    const parent: number = model.body_parentid[model.jnt_bodyid[Math.min(...joints)]];
    const hand: number = model.body_weldid[parent] || parent;
    const fingerJoints = listIndices(model.njnt).filter((joint) => {
      const isOnHand = model.jnt_bodyid[joint] !== hand && (hand === 0 || isBelow(joint, hand));
      return isOnHand && getJointKind(compiled, joint) && (joints.includes(joint) || endsChain([joint]));
    });

    const closure = findClosure(compiled, drive, hand, fingerJoints);
    // On a fixed base, one moving part is as likely to be an arm beside another arm or a post.
    const isAmbiguous = closure?.resemblesArms || (model.body_weldid[hand] === 0 && closure?.travels.length === 1);
    if (!closure || (isAmbiguous && !hasGripperName(compiled, actuator))) return [];
    return { ...(buildFingerDrive(compiled, actuator, () => closure.closesWithLength) as FingerDrive), hand, closure };
  });
}

function addIndirectFollowers(compiled: CompiledModel, actuator: Actuator): Actuator {
  const couplings = readCouplings(compiled);
  const joints = new Set(getAllJoints(actuator));
  // A set's iterator also visits what is added.
  for (const joint of joints) {
    for (const { follower, leader } of couplings)
      if (follower === joint || leader === joint) joints.add(follower).add(leader);
  }
  return {
    ...actuator,
    followers: [...joints].filter((joint) => !actuator.joints.some((each) => each.joint === joint)),
  };
}

function hasGripperName({ model }: CompiledModel, { index, joints }: Actuator): boolean {
  const [jointNames, bodyNames] = [readNames(model, "joint"), readNames(model, "link")];
  const names = joints.flatMap(({ joint }) => [jointNames[joint], bodyNames[model.jnt_bodyid[joint]]]);
  return GRIPPER_NAME.test([readNames(model, "actuator")[index], ...names].join());
}
