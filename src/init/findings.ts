import { posix } from "node:path";
import type { KinematicModel } from "../../adapters/mujoco/kinematic-model.js";
import type { PackedModel } from "../../adapters/mujoco/pack.js";
import { Additions } from "../device/additions.js";
import { filterObjects } from "../events/bodies.js";
import type { Description } from "../events/description.js";
import { JOINT_UNITS } from "../events/joints.js";
import { roundToMillionth, sanitizeText } from "../events/values.js";
import { findShapelessLinks } from "./overlaps.js";

const MAX_LISTED_ITEMS = 12;

/** Model properties that a person should review. The keys are in the output of `check --json`. */
export interface Findings {
  /** Overlapping link pairs that the cell excludes from contact, and those that it does not. */
  excluded: [string, string][];
  overlapping: [string, string][];
  shapeless: string[];
  unread_meshes: string[];
}

export function collectFindings(
  model: KinematicModel,
  packed: PackedModel,
  overlapping: Findings["overlapping"],
): Findings {
  return {
    excluded: Additions.parse(packed.model.options).exclude ?? [],
    overlapping,
    shapeless: findShapelessLinks(model),
    unread_meshes: packed.urdf?.skippedMeshes ?? [],
  };
}

/** Lists the parts that commands can address. */
export function listParts({ joints, tool, points, scene }: Description) {
  const gripper = joints.find(({ drive }) => drive === "gripper");
  return {
    servos: joints.filter(({ drive }) => drive === "servo").map(({ id }) => id),
    gripper: gripper
      ? { id: gripper.id, range: gripper.range?.map(roundToMillionth), unit: JOINT_UNITS[gripper.kind].pos }
      : null,
    tool: points[tool?.point ?? -1] ?? null,
    objects: filterObjects(scene?.bodies).map(({ id }) => id),
  };
}

export function describeParts({ servos, gripper, tool, objects }: ReturnType<typeof listParts>): string[] {
  return [
    ...formatList("Servos", servos),
    ...(gripper ? [`Gripper: ${gripper.id}, from ${gripper.range?.join(" to ")} ${gripper.unit} (open)`] : []),
    ...(tool ? [`Tool point: ${tool}`] : []),
    ...formatList("Loose objects", objects),
  ];
}

export function describeFindings({ excluded, overlapping, shapeless, unread_meshes }: Findings): string[] {
  const formatPairs = (list: string[][]) => list.map((pair) => `[${pair.join(", ")}]`);
  const meshes = unread_meshes.map((name) => sanitizeText(posix.basename(name)));
  return [
    ...formatList("Links that overlap, excluded from contact", formatPairs(excluded)),
    ...formatList(
      "Warning: links that overlap will jam their joints unless `exclude` lists them",
      formatPairs(overlapping),
    ),
    ...formatList("Warning: links with no shapes, checked only by their origins and tracked points", shapeless),
    ...formatList("Visual meshes that could not be read, which change no motion", meshes),
  ];
}

function formatList(label: string, items: string[]): string[] {
  const suffix = items.length > MAX_LISTED_ITEMS ? ` and ${items.length - MAX_LISTED_ITEMS} more` : "";
  return items.length > 0 ? [`${label}: ${items.slice(0, MAX_LISTED_ITEMS).join(", ")}${suffix}`] : [];
}
