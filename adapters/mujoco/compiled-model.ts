import type { MainModule, MjModel } from "@mujoco/mujoco";
import { toIdentifier } from "../../src/events/values.js";

export interface CompiledModel {
  mujoco: MainModule;
  /** The model that is stepped. */
  model: MjModel;
  /** The same bodies with the shapes that the monitor checks, where those differ from the ones that collide. */
  checkedModel?: MjModel | undefined;
  /** By body: the names of the geoms that do not collide. */
  visualGeoms?: readonly string[][];
  /** The bodies that `checkedModel` gives those geoms. */
  visualOnlyBodies?: readonly number[];
  /** The pair signatures of the cell's `exclude`. */
  cellExclusions?: readonly number[];
}

export type StepFunction = MainModule["mj_step"];

const NAME_TABLES = {
  link: "body",
  joint: "jnt",
  keyframe: "key",
  site: "site",
  geom: "geom",
  actuator: "actuator",
  sensor: "sensor",
} as const;

/** Reads the name table directly, because `mj_id2name` returns garbage for an unnamed object. */
export function readNames(model: MjModel, kind: keyof typeof NAME_TABLES): string[] {
  const table = Buffer.from(model.names as Int8Array);
  const readName = (start: number) => table.toString("utf8", start, table.indexOf(0, start));
  const addresses: number[] = [...model[`name_${NAME_TABLES[kind]}adr`]];
  return addDefaultNames(kind, addresses.map(readName));
}

export function addDefaultNames(kind: string, names: string[]): string[] {
  return names.map((name, index) => name || getDefaultName(kind, index));
}

/** Returns the index of the element that a cell refers to by its name, its id or its id without a suffix, or -1. */
export function findByReference(names: string[], ids: string[], reference: string): number {
  if (reference === "") return -1;
  const index = ids.indexOf(ids[names.indexOf(reference)] ?? toIdentifier(reference));
  return index >= 0 ? index : names.map(toIdentifier).indexOf(reference);
}

/** The space becomes `_` in the id. It makes an element that is named `joint_1` win that id over an unnamed one. */
function getDefaultName(kind: string, index: number): string {
  if (kind === "link") return `body ${index}`;
  return kind === "joint" ? `joint ${index + 1}` : "";
}

/** Returns undefined for a ball or free joint. */
export function getJointKind({ mujoco, model }: CompiledModel, joint: number): "hinge" | "slide" | undefined {
  if (model.jnt_type[joint] === mujoco.mjtJoint.mjJNT_HINGE.value) return "hinge";
  return model.jnt_type[joint] === mujoco.mjtJoint.mjJNT_SLIDE.value ? "slide" : undefined;
}

/** Returns the keyframe `home`, or else 0, which is the default pose in a model with no keyframes. */
export function getStartKeyframe({ model }: CompiledModel): number {
  return Math.max(0, readNames(model, "keyframe").indexOf("home"));
}
