import { toDistinctIdentifiers } from "../../../src/device/identifiers.js";
import { ModelError } from "../../../src/device/model.js";
import { findChild, findChildren, formatElement, type XmlElement, type XmlFile } from "../xml.js";
import { formatInertial } from "./inertia.js";
import { formatEqualities, formatJoint, isMoving } from "./joints.js";
import { MeshAssets, type UrdfSource } from "./meshes.js";
import { parseOrigin } from "./numbers.js";
import { type JointRating, parseRating } from "./ratings.js";
import { parseVersion, validateElement } from "./schema.js";
import { formatGeoms } from "./shapes.js";

const MAX_LINKS = 400;

export interface UrdfMetadata {
  /** The moving joints without `<mimic>`, by id. */
  drivenJoints: Map<string, JointRating>;
  skippedMeshes: string[];
}

/**
 * Converts a URDF to MJCF with the root link fixed to the world. MuJoCo's own importer cannot resolve `package://`, and
 * fails on unsupported visual meshes.
 */
export function convertUrdf(xml: XmlFile, source: UrdfSource): { mjcf: string; metadata: UrdfMetadata } {
  const robot = getRobotElement(xml);
  const version = parseVersion(robot);
  validateElement(robot, version);
  const joints = findChildren(robot, "joint");
  const movingJoints = joints.filter(isMoving);
  const { root, links } = buildLinkTree(robot);

  const materials = xml.elements.filter(({ name }) => name === "material");
  const meshes = new MeshAssets(source, findChild(findChild(robot, "mujoco"), "compiler")?.attributes.meshdir);

  const formatLinkContent = (link: XmlElement, isJointed = false): string[] => [
    ...formatGeoms(link, materials, meshes, isJointed),
    ...joints
      .filter((joint) => getJointLink(joint, "parent") === link.attributes.name)
      .map((joint) => formatBody(links.get(getJointLink(joint, "child")) as XmlElement, joint)),
  ];
  const formatBody = (link: XmlElement, joint?: XmlElement) =>
    formatElement("body", { name: link.attributes.name, ...parseOrigin(joint) }, [
      ...formatInertial(link),
      ...(joint && isMoving(joint) ? [formatJoint(joint, movingJoints)] : []),
      ...formatLinkContent(link, joint && isMoving(joint)),
    ]);
  const world = root.attributes.name === "world" ? formatLinkContent(root) : [formatBody(root)];

  const mjcf = formatElement("mujoco", { model: robot.attributes.name }, [
    formatElement("compiler", {
      angle: "radian",
      eulerseq: "XYZ",
      balanceinertia: true,
      boundmass: 1e-6,
      boundinertia: 1e-9,
    }),
    formatElement("option", { timestep: 0.002, integrator: "implicitfast", cone: "elliptic", impratio: 10 }),
    formatElement("asset", {}, meshes.formatAssets()),
    formatElement("worldbody", {}, world),
    formatElement("equality", {}, formatEqualities(movingJoints)),
  ]);

  const ids = toDistinctIdentifiers(movingJoints.map(requireName));
  const drivenJoints = new Map(
    movingJoints.flatMap((joint, index) =>
      findChild(joint, "mimic") ? [] : [[ids[index] as string, parseRating(joint, movingJoints, version)]],
    ),
  );
  return { mjcf, metadata: { drivenJoints, skippedMeshes: [...meshes.skipped] } };
}

/** Like ROS, tolerates `--` in a comment and a comment before the declaration. Other errors could lose a link. */
function getRobotElement({ elements, errors }: XmlFile): XmlElement {
  const error = errors.find((message) => !/comment|XML declaration|processing instruction/i.test(message));
  if (error) throw new ModelError(`the URDF is not well-formed XML: ${error}`);

  const macro = elements.find(
    ({ name, attributes }) =>
      name.startsWith("xacro:") || Object.values(attributes).some((text) => text.includes("${")),
  );
  if (macro) throw new ModelError(`${macro.location} uses xacro. Expand it first: xacro FILE > robot.urdf`);
  return elements[0] as XmlElement;
}

/** Throws unless the joints connect all links into one tree. */
function buildLinkTree(robot: XmlElement): { root: XmlElement; links: Map<string, XmlElement> } {
  const links = new Map<string, XmlElement>();
  for (const link of findChildren(robot, "link")) {
    if (links.has(requireName(link)))
      throw new ModelError(`${link.location}: there are two links named ${requireName(link)}`);
    links.set(requireName(link), link);
  }
  if (links.size > MAX_LINKS)
    throw new ModelError(`${robot.location}: it has ${links.size} links; the limit is ${MAX_LINKS}`);

  const parents = new Map<string, string>();
  for (const joint of findChildren(robot, "joint")) {
    const [parent, child] = [getJointLink(joint, "parent"), getJointLink(joint, "child")];
    const createError = (cause: string) =>
      new ModelError(`${joint.location}: the joint ${requireName(joint)} ${cause}`);

    const missing = [parent, child].find((name) => !links.has(name));
    if (missing !== undefined) throw createError(`names the link "${missing}", which is not in the file`);
    if (parents.has(child)) throw createError(`gives the link ${child} a second parent`);
    for (let ancestor: string | undefined = parent; ancestor !== undefined; ancestor = parents.get(ancestor)) {
      if (ancestor === child) throw createError("closes a loop, which URDF does not allow");
    }
    parents.set(child, parent);
  }

  const roots = [...links.values()].filter((link) => !parents.has(requireName(link)));
  if (roots.length === 1) return { root: roots[0] as XmlElement, links };
  throw new ModelError(
    `${robot.location}: it must have one root link, but has ${roots.map(requireName).join(", ") || "none"}`,
  );
}

function requireName({ name, attributes, location }: XmlElement): string {
  if (!attributes.name) throw new ModelError(`${location}: <${name}> needs a name`);
  return attributes.name;
}

function getJointLink(joint: XmlElement, end: "parent" | "child"): string {
  return findChild(joint, end)?.attributes.link ?? "";
}
