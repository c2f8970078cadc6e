import { ModelError } from "../../../src/device/model.js";
import type { Range } from "../ranges.js";
import { findChild, formatElement, type XmlElement } from "../xml.js";
import { parseNumber, parseNumbers } from "./numbers.js";

/** A mimic joint needs armature, or a grasp would deflect it from its leader. */
const MOVING_JOINT_TYPES = new Map([
  ["revolute", { type: "hinge", followerArmature: 0.002 }],
  ["continuous", { type: "hinge", followerArmature: 0.002 }],
  ["prismatic", { type: "slide", followerArmature: 0.2 }],
]);

export function isMoving({ attributes: { name, type = "" }, location }: XmlElement): boolean {
  if (type === "fixed" || MOVING_JOINT_TYPES.has(type)) return type !== "fixed";
  throw new ModelError(
    `${location}: the joint ${name} is "${type}", but must be revolute, continuous, prismatic or fixed`,
  );
}

/** `joints` are all moving joints, which include the leader of a mimic joint. */
export function formatJoint(joint: XmlElement, joints: XmlElement[]): string {
  const kind = MOVING_JOINT_TYPES.get(joint.attributes.type as string);
  const axis = findChild(joint, "axis");
  const dynamics = findChild(joint, "dynamics");
  const effort = Math.abs(parseNumber(findChild(joint, "limit"), "effort", 0));
  const mimic = parseMimic(joint, joints);

  // A mimic joint's own limits often contradict its multiplier, and would block the leader.
  const { leader, multiplier, offset } = resolveLeader(joint, joints);
  const range = parseRange(leader)
    ?.map((end) => offset + multiplier * end)
    .sort((a, b) => a - b);

  return formatElement("joint", {
    name: joint.attributes.name,
    type: kind?.type,
    axis: axis ? parseNumbers(axis, "xyz", 3, [1, 0, 0]) : [1, 0, 0],
    range: range?.[0] === range?.[1] ? undefined : range,
    actuatorfrcrange: effort > 0 ? [-effort, effort] : undefined,
    damping: parseNumber(dynamics, "damping", 0),
    frictionloss: parseNumber(dynamics, "friction", 0),
    armature: mimic && kind?.followerArmature,
  });
}

export function formatEqualities(joints: XmlElement[]): string[] {
  return joints.flatMap((joint) => {
    const mimic = parseMimic(joint, joints);
    if (!mimic) return [];

    const names = { joint1: joint.attributes.name, joint2: mimic.leader.attributes.name };
    const solverParameters = { solref: [0.005, 1], solimp: [0.95, 0.99, 0.001] };
    return formatElement("joint", {
      ...names,
      polycoef: [mimic.offset, mimic.multiplier, 0, 0, 0],
      ...solverParameters,
    });
  });
}

/** Follows a chain of mimic joints to its driven joint: position of `joint` = offset + multiplier × that of `leader`. */
export function resolveLeader(joint: XmlElement, joints: XmlElement[]) {
  let [leader, multiplier, offset] = [joint, 1, 0];
  for (const _link of joints) {
    const mimic = parseMimic(leader, joints);
    if (!mimic) return { leader, multiplier, offset };
    [leader, multiplier, offset] = [mimic.leader, multiplier * mimic.multiplier, offset + multiplier * mimic.offset];
  }
  throw new ModelError(`${joint.location}: the <mimic> of the joint ${joint.attributes.name} leads into a cycle`);
}

/** CAD exporters write 0 to 0 for unspecified limits. A reversed range is none. */
export function parseLimitRange(joint: XmlElement): Range | undefined {
  const [lower, upper] = parseLimitEnds(joint);
  return lower < upper ? [lower, upper] : undefined;
}

function parseRange(joint: XmlElement): Range | undefined {
  if (joint.attributes.type === "continuous" || parseLimitEnds(joint).every((end) => end === 0)) return undefined;

  const range = parseLimitRange(joint);
  if (range) return range;
  throw new ModelError(
    `${findChild(joint, "limit")?.location}: the joint ${joint.attributes.name} must have its lower limit below its upper`,
  );
}

function parseLimitEnds(joint: XmlElement): Range {
  return ["lower", "upper"].map((name) => parseNumber(findChild(joint, "limit"), name, 0)) as Range;
}

function parseMimic(joint: XmlElement, joints: XmlElement[]) {
  const mimic = findChild(joint, "mimic");
  if (!mimic) return undefined;

  const leader = joints.find((each) => each !== joint && each.attributes.name === mimic.attributes.joint);
  if (!leader)
    throw new ModelError(`${mimic.location}: there is no other moving joint ${mimic.attributes.joint} to mimic`);
  return { leader, multiplier: parseNumber(mimic, "multiplier", 1), offset: parseNumber(mimic, "offset", 0) };
}
