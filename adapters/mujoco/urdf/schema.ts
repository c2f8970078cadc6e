import { ModelError } from "../../../src/device/model.js";
import type { XmlElement } from "../xml.js";

const LATEST_VERSION = 1.2;

interface ElementSchema {
  attributes: string[];
  children: string[];
  /** True if other attributes are vendor data, unless they resemble a URDF name. */
  isOpen: boolean;
}

const defineSchema = (attributes: string, children = "", isOpen = false): ElementSchema => ({
  attributes: attributes.split(" "),
  children: children.split(" "),
  isOpen,
});

/** The elements that bear on geometry or limits. A listed child without an entry is harmless, and is not inspected. */
const SCHEMAS = new Map(
  Object.entries({
    robot: defineSchema("name version", "link joint", true),
    link: defineSchema(
      "name type",
      "inertial visual collision material contact gazebo sensor self_collision_checking collision_checking selfCollide",
      true,
    ),
    inertial: defineSchema("name", "origin mass inertia"),
    mass: defineSchema("value"),
    inertia: defineSchema("ixx ixy ixz iyy iyz izz iyx izx izy"),
    visual: defineSchema("name group", "origin geometry material color cast_shadows", true),
    collision: defineSchema("name group", "origin geometry material contact surface max_contacts verbose", true),
    origin: defineSchema("xyz rpy quat_xyzw"),
    geometry: defineSchema("name", "box sphere cylinder capsule mesh material"),
    box: defineSchema("size"),
    sphere: defineSchema("radius"),
    cylinder: defineSchema("radius length"),
    capsule: defineSchema("radius length"),
    mesh: defineSchema("name filename scale convex"),
    joint: defineSchema(
      "name type",
      "origin parent child axis limit mimic safety_controller dynamics calibration joint_properties gazebo hardware",
      true,
    ),
    parent: defineSchema("link"),
    child: defineSchema("link"),
    axis: defineSchema("xyz"),
    limit: defineSchema(
      "lower upper effort velocity acceleration deceleration jerk current command_effort gear_velocity",
    ),
    mimic: defineSchema("joint multiplier offset"),
    safety_controller: defineSchema("soft_lower_limit soft_upper_limit k_position k_velocity"),
    dynamics: defineSchema("damping friction", "", true),
  }),
);

const REPEATABLE_ELEMENTS = ["link", "joint", "visual", "collision"];
const GEOMETRY_ATTRIBUTES = "xyz rpy quat quat_xyzw pos pose scale size origin axis offset lower upper".split(" ");
/** Every other unknown child of `<robot>` is another tool's extension, such as `gazebo` or `ros2_control`. */
const STRUCTURAL_ELEMENTS = "link joint loop_joint constraint include origin collision mimic limit".split(" ");

/** Returns the `version` of `robot` as major.minor. */
export function parseVersion({ attributes: { version = "1.0" }, location }: XmlElement): number {
  const [major = 1, minor = 0] = version.split(".").map(Number);
  if (major > 1 || (major === 1 && minor > 2))
    throw new ModelError(`${location}: version is ${version}; expected at most ${LATEST_VERSION}`);
  return major + minor / 10;
}

/** Throws, naming it, on anything under `element` that may change geometry or limits and that is not converted. */
export function validateElement(element: XmlElement, version: number): void {
  const schema = SCHEMAS.get(element.name) as ElementSchema;
  const createError = ({ location }: XmlElement, subject: string, expected: string[]) =>
    new ModelError(
      `${location}: ${subject} is not understood, and may change geometry or limits. ` +
        `Expected ${expected.filter(Boolean).join(", ") || "none"}`,
    );

  for (const [name, value] of Object.entries(element.attributes)) {
    if (schema.attributes.includes(name) || isExtension(name) || isZeroOffset([name, value])) continue;
    if (schema.isOpen && !GEOMETRY_ATTRIBUTES.includes(name) && !resemblesAny(name, schema.attributes)) continue;
    throw createError(element, `the attribute ${name} of <${element.name}>`, schema.attributes);
  }
  if (element.attributes.quat_xyzw !== undefined && !(version >= 1.1))
    throw new ModelError(`${element.location}: quat_xyzw needs version="1.1" on <robot>; ROS ignores it otherwise`);

  for (const child of element.children) {
    if (!schema.children.includes(child.name)) {
      if (isHarmlessChild(child, element)) continue;
      throw createError(child, `the element <${child.name}> in <${element.name}>`, schema.children);
    }
    if (!SCHEMAS.has(child.name)) continue;
    validateElement(child, version);
    if (!REPEATABLE_ELEMENTS.includes(child.name)) validateSingleChild(child, element);
  }
}

function isHarmlessChild({ name, attributes }: XmlElement, parent: XmlElement): boolean {
  if (parent.name === "robot") return !resemblesAny(name, STRUCTURAL_ELEMENTS);
  if (name === "origin") return Object.entries(attributes).every(isZeroOffset);
  return isExtension(name) && parent.name !== "geometry";
}

/** Only the first is converted, so a different second one would be lost. All shapes count as one kind. */
function validateSingleChild(child: XmlElement, parent: XmlElement): void {
  const first = parent.children.find(({ name }) => parent.name === "geometry" || name === child.name);
  const serialize = (element?: XmlElement) => JSON.stringify(element, (key, value) => (key === "location" ? 0 : value));
  if (serialize(first) !== serialize(child))
    throw new ModelError(
      `${child.location}: <${parent.name}> has <${child.name}> after <${first?.name}>; expected one`,
    );
}

/** True for a name in another tool's namespace, such as `drake:declare_convex`. */
function isExtension(name: string): boolean {
  return name.includes(":") || name === "xmlns";
}

/** Exporters write zero offsets where URDF has none, such as `<axis rpy="0 0 0">`. */
function isZeroOffset([name, value]: [string, string]): boolean {
  return ["xyz", "rpy"].includes(name) && value.split(/\s+/).every((token) => Number(token) === 0);
}

/** True if, ignoring case, deleting at most one character from each makes `name` equal to one of `names`. */
function resemblesAny(name: string, names: string[]): boolean {
  const listDeletions = (text: string) => [text, ...[...text].map((_, i) => text.slice(0, i) + text.slice(i + 1))];
  const variants = listDeletions(name.toLowerCase().slice(0, 64));
  return names.flatMap(listDeletions).some((variant) => variants.includes(variant));
}
