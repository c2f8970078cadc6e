import type { MjsBody, MjsExclude, MjsGeom, MjsSite } from "@mujoco/mujoco";
import { type Additions, getSortedEntries, type SceneObject } from "../../../src/device/additions.js";
import { toIdentifier } from "../../../src/events/values.js";
import { IDENTITY_QUATERNION } from "../../../src/geometry/vector.js";
import { AdditionError, type Spec } from "./spec.js";

/** An object collides with every collidable geom, whichever `contype` bits the model uses. */
const ALL_COLLISION_BITS = 0x7fffffff;
const COLORS = { fixed: "#9aa3ad", free: "#e08a2e" };
const SHAPES = {
  box: "mjGEOM_BOX",
  sphere: "mjGEOM_SPHERE",
  cylinder: "mjGEOM_CYLINDER",
  plane: "mjGEOM_PLANE",
} as const;

/** Appends objects after the model's bodies, so its keyframes stay valid: MuJoCo pads them. */
export function addObjects(spec: Spec, objects: Additions["objects"]): void {
  const linkIds = new Set(spec.listElements("link").map((link) => toIdentifier(spec.getName(link))));

  for (const [name, object] of getSortedEntries(objects)) {
    if (linkIds.has(name)) throw new AdditionError(["objects", name], "has the name of one of the model's links");
    addObject(spec, name, object);
  }
}

function addObject({ mujoco, raw, defaults }: Spec, name: string, object: SceneObject): void {
  const { free = false, mass = undefined } = object.shape === "plane" ? {} : object;

  const body = mujoco.mjs_addBody(mujoco.mjs_findBody(raw, "world") as MjsBody, defaults) as MjsBody;
  mujoco.mjs_setName(body.element, name);
  body.pos.set(object.position);
  body.quat.set(object.orientation ?? IDENTITY_QUATERNION);
  if (free) mujoco.mjs_addFreeJoint(body);

  const geom = mujoco.mjs_addGeom(body, defaults) as MjsGeom;
  geom.type = mujoco.mjtGeom[SHAPES[object.shape]];
  geom.size.set(getGeomSize(object));
  geom.contype = ALL_COLLISION_BITS;
  geom.conaffinity = ALL_COLLISION_BITS;
  if (mass !== undefined) geom.mass = mass;
  if (object.friction !== undefined) geom.friction[0] = object.friction;

  const color = object.color ?? COLORS[free ? "free" : "fixed"];
  geom.rgba.set([...Buffer.from(color.slice(1), "hex")].map((channel) => channel / 255));
}

/** MuJoCo sizes are half-extents. A plane's size affects only rendering. */
function getGeomSize(object: SceneObject): number[] {
  switch (object.shape) {
    case "box":
      return object.size.map((edge) => edge / 2);
    case "sphere":
      return [object.radius];
    case "cylinder":
      return [object.radius, object.height / 2];
    case "plane":
      return [2, 2, 0.1];
  }
}

/** Returns the engine's body names for each pair. */
export function addExclusions(spec: Spec, pairs: Additions["exclude"] = []): [string, string][] {
  return pairs.map((pair, index) => {
    const names = pair.map((id) => spec.getName(spec.requireElement("link", id, ["exclude", String(index)])));
    const exclusion = spec.mujoco.mjs_addExclude(spec.raw) as MjsExclude;
    exclusion.bodyname1 = names[0] as string;
    exclusion.bodyname2 = names[1] as string;
    return names as [string, string];
  });
}

/** A tool point on a link replaces the site `tool`. */
export function addTool(spec: Spec, tool: Additions["tool"]): void {
  if (tool === undefined) return;
  if (typeof tool === "string") return void spec.requireElement("site", tool, ["tool"]);

  const { mujoco, raw } = spec;
  const link = mujoco.mjs_asBody(spec.requireElement("link", tool.link, ["tool", "link"])) as MjsBody;
  const existingSite = spec.findByName("site", "tool");
  if (existingSite) mujoco.mjs_delete(raw, existingSite);

  const site = mujoco.mjs_addSite(link, spec.defaults) as MjsSite;
  mujoco.mjs_setName(site.element, "tool");
  site.pos.set(tool.offset ?? [0, 0, 0]);
  site.quat.set(tool.orientation ?? IDENTITY_QUATERNION);
}
