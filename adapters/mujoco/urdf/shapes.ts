import { ModelError } from "../../../src/device/model.js";
import { type Attributes, findChild, findChildren, formatElement, type XmlElement } from "../xml.js";
import type { MeshAssets } from "./meshes.js";
import { parseNumber, parseNumbers, parseOrigin } from "./numbers.js";

/** MuJoCo viewers show groups 0 to 2. */
const VISIBLE_GROUP = 2;
const HIDDEN_GROUP = 3;
const DEFAULT_RGBA = [0.7, 0.72, 0.76, 1];

/** If a visual mesh cannot be loaded, the link's collision geoms are made visible instead. */
export function formatGeoms(
  link: XmlElement,
  materials: XmlElement[],
  meshes: MeshAssets,
  isJointed: boolean,
): string[] {
  const isCheckedByVisuals = isJointed && !findChild(link, "collision");
  const visuals = findChildren(link, "visual");
  const visualGeoms = visuals.flatMap((visual) => {
    const shape = parseShape(visual, (mesh) => meshes.addVisualMesh(mesh, isCheckedByVisuals));
    const appearance = {
      rgba: parseColor(visual, materials),
      group: VISIBLE_GROUP,
      contype: 0,
      conaffinity: 0,
      density: 0,
    };
    return shape ? formatElement("geom", { ...shape, ...parseOrigin(visual), ...appearance }) : [];
  });

  const group = visualGeoms.length > 0 && visualGeoms.length === visuals.length ? HIDDEN_GROUP : VISIBLE_GROUP;
  const collisionGeoms = findChildren(link, "collision").map((collision) => {
    const shape = parseShape(collision, (mesh) => meshes.addCollisionMesh(mesh));
    return formatElement("geom", {
      ...shape,
      ...parseOrigin(collision),
      rgba: parseColor(visuals[0], materials),
      group,
    });
  });
  return [...collisionGeoms, ...visualGeoms];
}

function parseShape(parent: XmlElement, addMesh: (mesh: XmlElement) => string | undefined): Attributes | undefined {
  const shape = findChild(parent, "geometry")?.children[0];

  switch (shape?.name) {
    case "box":
      return { type: "box", size: parseNumbers(shape, "size", 3).map((edge) => edge / 2) };
    case "sphere":
      return { type: "sphere", size: parseNumber(shape, "radius") };
    case "cylinder":
    case "capsule":
      return { type: shape.name, size: [parseNumber(shape, "radius"), parseNumber(shape, "length") / 2] };
    case "mesh": {
      const mesh = addMesh(shape);
      return mesh === undefined ? undefined : { type: "mesh", mesh };
    }
    default:
      if (parent.name === "visual") return undefined;
      throw new ModelError(
        `${parent.location}: <collision> needs a <geometry> with a box, cylinder, capsule, sphere or mesh`,
      );
  }
}

/** The colour is inline, or in another material of the same name. */
function parseColor(visual: XmlElement | undefined, materials: XmlElement[]): number[] {
  const inlineMaterial = findChild(visual, "material");
  const namedMaterials = materials.filter(
    ({ attributes }) => inlineMaterial && attributes.name === inlineMaterial.attributes.name,
  );
  const color = [inlineMaterial, ...namedMaterials].map((material) => findChild(material, "color")).find(Boolean);
  return color ? parseNumbers(color, "rgba", 4, DEFAULT_RGBA) : DEFAULT_RGBA;
}
