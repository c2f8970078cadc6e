import type { MjModel } from "@mujoco/mujoco";
import { ModelError } from "../../src/device/model.js";
import { type Body, MAX_BODIES } from "../../src/events/scene.js";
import type { AdapterVersion } from "./adapter-version.js";
import { listCollidingGeoms } from "./checked-geoms.js";
import { type CompiledModel, readNames } from "./compiled-model.js";
import { listIndices } from "./tree.js";

/** The bodies that an envelope can name, and their relation to MuJoCo's bodies and geoms. */
export interface BodyIndex {
  descriptions: Body[];
  /** By description index: the MuJoCo body that gives its frame. */
  frames: number[];
  /** By geom of the stepped model: the index of its body's description, or -1 if it cannot collide. */
  owners: Int32Array;
  /** Returns the index of the description that a MuJoCo body belongs to, or -1. */
  findOwner(body: number): number;
  /** Returns the same for the geoms of `model`, which must have the stepped model's bodies. */
  buildGeomLookup(model: MjModel): (geom: number) => number;
}

/** Welded parts of a loose object form one body. Each named world geom, such as `floor`, is a separate body. */
export function buildBodyIndex(
  { model }: CompiledModel,
  version: AdapterVersion,
  getRole: (body: number) => Body["role"],
): BodyIndex {
  const linkIds = version.assignIds(readNames(model, "link"));
  const getFrame = (body: number): number => (getRole(body) === "object" ? model.body_weldid[body] : body);

  /** A key is a MuJoCo body, or the name of a world geom. */
  const buildKeyLookup = (geomModel: MjModel) => {
    const geomNames = readNames(geomModel, "geom");
    const { geom_bodyid } = geomModel;
    return (geom: number) => (geom_bodyid[geom] === 0 ? (geomNames[geom] as string) : getFrame(geom_bodyid[geom]));
  };

  const collidingGeoms = listCollidingGeoms(model);
  const movingFrames = listIndices(model.nbody)
    .filter((body) => getRole(body) !== "fixed")
    .map(getFrame);
  const keys = [...new Set([...movingFrames, ...collidingGeoms.map(buildKeyLookup(model))])];
  if (keys.length > MAX_BODIES) throw new ModelError(`it has ${keys.length} bodies; the limit is ${MAX_BODIES}`);

  const indicesByKey = new Map(keys.map((key, index) => [key, index]));
  const buildGeomLookup = (geomModel: MjModel) => {
    const getKey = buildKeyLookup(geomModel);
    return (geom: number) => indicesByKey.get(getKey(geom)) ?? -1;
  };

  const frames = keys.map((key) => (typeof key === "number" ? key : 0));
  const names = keys.map((key) => (typeof key === "number" ? (linkIds[key] as string) : key || "world"));
  const roles = frames.map(getRole);
  const ids = version.assignBodyIds(names, (index) => roles.includes("gripper") && roles[index] !== "gripper");
  const descriptions = frames.map((frame, index) => ({
    id: ids[index] as string,
    role: getRole(frame),
    parent: indicesByKey.get(model.body_parentid[frame]) ?? null,
  }));

  const owners = new Int32Array(model.ngeom).fill(-1);
  const findGeomOwner = buildGeomLookup(model);
  for (const geom of collidingGeoms) owners[geom] = findGeomOwner(geom);

  return { descriptions, frames, owners, buildGeomLookup, findOwner: (body) => indicesByKey.get(getFrame(body)) ?? -1 };
}
