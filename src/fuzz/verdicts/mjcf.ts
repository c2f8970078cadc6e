import type { MachineChoices } from "./arbitraries.js";
import { LINK_MASS_KG } from "./arms.js";
import { pickItem } from "./layout.js";
import { MESH_VERTICES, type Part, type PartJoint, type Solid } from "./parts.js";
import { writeElement } from "./xml.js";

/** Rotor inertia dominates each servo, so that its gains are stable with every integrator and time step. */
const SERVO_ARMATURES = { hinge: 2, slide: 20 };
const MAX_SERVO_FREQUENCY_RAD_S = 60;
const SERVO_FREQUENCY_RAD_PER_STEP = 0.4;
const FORCE_LIMIT = 3000;

export function writeMjcf(
  parts: Part[],
  groups: { links: Part[]; obstacles: Part[] },
  choices: MachineChoices,
): string {
  const { stepS, integrator, contactSettings } = choices;
  const { ccd_iterations, ccd_tolerance, maxhullvert, disabledFlag, geoms } = contactSettings;
  const joints = parts.flatMap(({ joint }) => joint ?? []);
  const hasSprings = joints.some(({ drive }) => drive.kind === "passive" && drive.stiffness > 0);
  const meshes: string[] = [];
  let geomCount = 0;

  const writeGeom = (part: Part, solid: Solid) => {
    const { type, halfSize, position, orientation, isVisual } = solid;
    // A loose object keeps the default filter, or it would fall through its shelf.
    const settings = part.isLoose ? undefined : pickItem(geoms, geomCount++);
    const [contype, conaffinity] = isVisual ? [0, 0] : (settings?.bits ?? []);
    const mesh = type === "mesh" ? `mesh_${meshes.length}` : undefined;
    if (mesh)
      meshes.push(writeElement("mesh", { name: mesh, vertex: MESH_VERTICES.flat(), scale: halfSize, maxhullvert }));

    const filter = { contype, conaffinity, margin: settings?.margin, gap: settings?.gap };
    return writeElement("geom", { type, size: getGeomSize(solid), mesh, pos: position, quat: orientation, ...filter });
  };

  const writeBody = (part: Part): string => {
    const { name, position, orientation, joint, lengthM = 0, isMocap } = part;
    const isPendulum = joint?.drive.kind === "passive" && joint.drive.stiffness === 0;
    const gravcomp = hasSprings && lengthM > 0 && !isPendulum ? 1 : undefined;
    const inertial = { pos: [lengthM / 2, 0, 0], mass: LINK_MASS_KG, diaginertia: [5e-4, 5e-4, 5e-4] };
    return writeElement("body", { name, pos: position, quat: orientation, mocap: isMocap, gravcomp }, [
      writeElement("inertial", inertial),
      ...(joint ? [writeJoint(joint)] : part.isLoose ? [writeElement("freejoint")] : []),
      ...part.solids.map((solid) => writeGeom(part, solid)),
      ...parts.filter(({ parent }) => parent === part).map(writeBody),
    ]);
  };
  const bodies = parts.filter(({ parent }) => !parent).map(writeBody);

  const frequencyRadS = Math.min(MAX_SERVO_FREQUENCY_RAD_S, SERVO_FREQUENCY_RAD_PER_STEP / stepS);
  const actuators = joints.flatMap(({ name, type, drive }) => {
    const kv = 1.8 * SERVO_ARMATURES[type] * frequencyRadS;
    const gains = { kp: SERVO_ARMATURES[type] * frequencyRadS * frequencyRadS, kv };
    const forcerange = [-FORCE_LIMIT, FORCE_LIMIT];
    return drive.kind === "servo" ? writeElement("position", { name, joint: name, ...gains, forcerange }) : [];
  });
  const equalities = joints.flatMap(({ name, drive }) => {
    if (drive.kind !== "mimic") return [];
    const polycoef = [0, drive.multiplier, 0, 0, 0];
    return writeElement("joint", { joint1: name, joint2: drive.leader.name, polycoef, solref: [2 * stepS, 1] });
  });

  const flags = disabledFlag ? [writeElement("flag", { [disabledFlag]: "disable" })] : [];
  return `${writeElement("mujoco", { model: "generated" }, [
    writeElement("compiler", { angle: "radian" }),
    writeElement("size", { memory: "1M" }),
    writeElement("option", { timestep: stepS, integrator, ccd_iterations, ccd_tolerance }, flags),
    writeElement("asset", {}, meshes),
    writeElement("worldbody", {}, bodies),
    writeElement("contact", {}, writeExclusions(groups.links, groups.obstacles, choices)),
    writeElement("equality", {}, equalities),
    writeElement("actuator", {}, actuators),
  ])}\n`;
}

function getGeomSize({ type, halfSize }: Solid): number[] | undefined {
  const [radius, , halfLength] = halfSize;
  if (type === "capsule") return [radius, halfLength - radius];
  if (type === "cylinder") return [radius, halfLength];
  return type === "mesh" ? undefined : halfSize;
}

function writeJoint({ name, type, axis, limit, drive }: PartJoint): string {
  const { kind, ...passive } = drive.kind === "passive" ? drive : { kind: drive.kind };
  const armature = SERVO_ARMATURES[type] * (kind === "servo" ? 1 : 0.02);
  return writeElement("joint", { name, type, axis, range: [-limit, limit], armature, ...passive });
}

/** Only an exclusion of two links of one arm is an exemption. One of a link and an obstacle must change nothing. */
function writeExclusions(links: Part[], obstacles: Part[], { arm, contactSettings, isUrdf }: MachineChoices): string[] {
  if (isUrdf) return [];
  const others = [...obstacles, ...links.filter(({ name }) => name.includes("b_link"))];
  const ownLinks = links.filter((link) => !others.includes(link));
  const excluded = others.length > 0 ? contactSettings.excludedObstacles.map((index) => pickItem(others, index)) : [];
  const pairs = excluded.flatMap((other) => ownLinks.map((link) => [link, other]));
  if (arm.excludesOwnLinks && ownLinks.length > 2) pairs.push([ownLinks[0], ownLinks.at(-1)] as Part[]);
  return [...new Set(pairs.map(([one, other]) => writeElement("exclude", { body1: one?.name, body2: other?.name })))];
}
