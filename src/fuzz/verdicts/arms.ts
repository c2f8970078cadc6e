import type { ArmChoices, MachineChoices } from "./arbitraries.js";
import { AXES, computeNorm, normalize, type Vector } from "./oracle/vector.js";
import { buildSolid, convertRpy, ORIGIN, type Part, type PartJoint } from "./parts.js";

export const LINK_MASS_KG = 0.3;
const HEIGHT_M = 0.7;
const JOINT_LIMITS = { hinge: 2.4, slide: 0.25 };
/** A critically damped spring settles in about a third of a second. */
const SPRING = { frequencyRadS: 25, armature: 0.5 };
const GRAVITY = 9.81;

type LinkChoices = ArmChoices["links"][number];

/** Returns the fixed bodies that carry the arms, then the links, with each parent before its children. */
export function buildArms(choices: MachineChoices): Part[] {
  const { root, secondArm, namePrefix } = choices;
  const parts: Part[] = [];
  const addPart = (name: string, fields: Partial<Part>): Part => {
    const part = { ...ORIGIN, solids: [], name: namePrefix + name, ...fields };
    parts.push(part);
    return part;
  };

  let parent = root && addPart("cell", { orientation: convertRpy([0, 0, root.yawRad]), isMocap: root.isMocap });
  if (secondArm?.sharesBaseJoint) {
    const joint = { name: `${namePrefix}turn`, type: "hinge", limit: JOINT_LIMITS.hinge } as const;
    parent = addPart("turret", { parent, joint: { ...joint, axis: [0, 0, 1], drive: { kind: "servo" } } });
  }

  const addArm = (name: string, { links, baseType, pendulum, isPlanar }: ArmChoices, position: Vector) => {
    const baseFrame = { ...ORIGIN, position: [0, 0, -0.09] as Vector };
    const solids = baseType ? [buildSolid(baseType, [0.03, 0.03, 0.03], baseFrame, choices.isUrdf)] : [];
    let previous = addPart(`${name}_base`, { parent, position, solids });
    let leader: PartJoint | undefined;

    for (const [index, linkChoices] of links.entries()) {
      // A level swing reaches a loose object without meeting its shelf.
      const isLevel = isPlanar || (choices.looseObjects && index === 0);
      const link = isLevel ? { ...linkChoices, axis: AXES[2], isSlide: undefined, rpy: undefined } : linkChoices;
      const joint = buildJoint(`${namePrefix}${name}_joint_${index}`, link, leader, choices.isUrdf);
      if (joint && joint.drive.kind !== "passive") leader = joint;
      previous = addPart(`${name}_link_${index}`, {
        parent: previous,
        position: [previous.lengthM ?? 0, 0, 0],
        orientation: convertRpy(link.rpy),
        lengthM: link.lengthM,
        solids: buildLinkSolids(link, choices.isUrdf),
        joint,
      });
    }
    if (pendulum && !choices.isUrdf)
      addPart(`${name}_hook`, buildPendulum(`${namePrefix}${name}_swing`, previous, pendulum));
  };

  addArm("a", choices.arm, [0, 0, HEIGHT_M]);
  if (secondArm) addArm("b", secondArm.arm, [0, secondArm.spacingM, HEIGHT_M + (secondArm.riseM ?? 0)]);
  return parts;
}

/** An arm's first joint has a servo. A URDF has no passive joints. */
function buildJoint(name: string, link: LinkChoices, leader?: PartJoint, isUrdf?: boolean): PartJoint | undefined {
  const type = link.isSlide ? "slide" : "hinge";
  const axis: Vector = computeNorm(link.axis) > 0.1 ? normalize(link.axis) : [1, 0, 0];
  const joint = { name, type, axis, limit: JOINT_LIMITS[type] } as const;
  if (leader && link.drive === "fixed") return undefined;

  if (leader && link.drive === "mimic") {
    const multiplier = (link.multiplier * joint.limit) / leader.limit || 0.1;
    return { ...joint, drive: { kind: "mimic", leader, multiplier } };
  }
  if (!leader || link.drive !== "spring" || isUrdf) return { ...joint, drive: { kind: "servo" } };

  const { frequencyRadS, armature } = SPRING;
  const spring = { stiffness: armature * frequencyRadS * frequencyRadS, damping: 1.5 * armature * frequencyRadS };
  return { ...joint, drive: { kind: "passive", armature, ...spring } };
}

/** Lays the solids end to end along the link, short of both of its ends. */
function buildLinkSolids({ solids, shape, lengthM }: LinkChoices, isUrdf?: boolean): Part["solids"] {
  const halfLengthM = (0.4 * lengthM) / solids.length;
  return (shape === "none" ? [] : solids).map(({ type, width, height, rollRad }, index) => {
    const position: Vector = [0.15 * lengthM + (2 * index + 1) * halfLengthM, 0, 0];
    const frame = { position, orientation: convertRpy([Math.PI / 2, rollRad, Math.PI / 2]) };
    return { ...buildSolid(type, [width, height, halfLengthM], frame, isUrdf), isVisual: shape === "visual" };
  });
}

/** It hangs from the end of `parent`, with its x axis down. */
function buildPendulum(name: string, parent: Part, choices: NonNullable<ArmChoices["pendulum"]>): Partial<Part> {
  const { lengthM, dampingRatio } = choices;
  const armature = 0.001;
  const inertia = armature + (LINK_MASS_KG * lengthM * lengthM) / 4;
  const damping = 2 * dampingRatio * Math.sqrt((inertia * LINK_MASS_KG * GRAVITY * lengthM) / 2);
  return {
    parent,
    lengthM,
    position: [parent.lengthM ?? 0, 0, 0],
    orientation: convertRpy([0, Math.PI / 2, 0]),
    solids: [buildSolid("sphere", [0, 0.015, 0], { ...ORIGIN, position: [lengthM, 0, 0] })],
    joint: {
      name,
      type: "hinge",
      axis: [0, 1, 0],
      limit: 3,
      drive: { kind: "passive", stiffness: 0, damping, armature },
    },
  };
}
