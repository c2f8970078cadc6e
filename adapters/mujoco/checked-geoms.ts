import type { MjModel, MjsBody, MjsElement, MjsGeom, MjsMesh, MjsPair } from "@mujoco/mujoco";
import type { Spec } from "./additions/spec.js";
import type { CompiledModel } from "./compiled-model.js";
import { canMove, listIndices } from "./tree.js";

/** What compilation discards from a spec and the monitor may need. */
export interface DiscardedGeometry {
  /** By body: the names of its geoms that have no collision bits and are in no `<pair>`. */
  visualGeoms: string[][];
  /** True if a mesh's `maxhullvert` may make the engine's hull smaller than the mesh. */
  hasReducedHulls: boolean;
}

/** Returns the geoms that the engine can collide: those with a collision bit, and those that a `<pair>` names. */
export function listCollidingGeoms(model: MjModel): number[] {
  const paired = new Set<number>([...model.pair_geom1, ...model.pair_geom2]);
  const { geom_contype, geom_conaffinity } = model;
  return listIndices(model.ngeom).filter((geom) => geom_contype[geom] || geom_conaffinity[geom] || paired.has(geom));
}

/** Must be called before `spec` is compiled. */
export function readDiscardedGeometry(spec: Spec): DiscardedGeometry {
  const pairs = spec.listElements("pair").map((element) => spec.mujoco.mjs_asPair(element) as MjsPair);
  const pairedNames = new Set(pairs.flatMap(({ geomname1, geomname2 }) => [geomname1, geomname2]));
  return {
    visualGeoms: spec.listElements("link").map((body) =>
      listVisualGeoms(spec, body)
        .map(({ element }) => spec.getName(element))
        .filter((name) => !pairedNames.has(name)),
    ),
    hasReducedHulls: listMeshes(spec).some(({ maxhullvert }) => maxhullvert >= 0),
  };
}

/** Returns the moving bodies that have visual geoms and no colliding ones. An object's welded parts count as one. */
export function findVisualOnlyBodies(
  compiled: CompiledModel,
  machineBodies: Set<number>,
  { visualGeoms }: DiscardedGeometry,
): number[] {
  const { body_weldid, geom_bodyid } = compiled.model;
  const getOwner = (body: number): number => (machineBodies.has(body) ? body : body_weldid[body]);
  const solidOwners = new Set(listCollidingGeoms(compiled.model).map((geom) => getOwner(geom_bodyid[geom])));

  return [...visualGeoms.keys()].filter(
    (body) => visualGeoms[body]?.length && canMove(compiled, body) && !solidOwners.has(getOwner(body)),
  );
}

/** Makes `spec` compile to the shapes that the monitor checks: whole hulls, and the visual geoms of `bodies`. */
export function restoreCheckedGeometry(spec: Spec, bodies: readonly number[]): void {
  const elements = spec.listElements("link");
  for (const body of bodies) {
    for (const geom of listVisualGeoms(spec, elements[body] as MjsElement)) geom.contype = 1;
  }
  for (const mesh of listMeshes(spec)) mesh.maxhullvert = -1;
}

function listVisualGeoms({ mujoco }: Spec, element: MjsElement): MjsGeom[] {
  const body = mujoco.mjs_asBody(element) as MjsBody;
  const geoms: MjsGeom[] = [];
  let child = mujoco.mjs_firstChild(body, mujoco.mjtObj.mjOBJ_GEOM, 0);
  for (; child; child = mujoco.mjs_nextChild(body, child, 0)) geoms.push(mujoco.mjs_asGeom(child) as MjsGeom);
  return geoms.filter(({ contype, conaffinity }) => !contype && !conaffinity);
}

function listMeshes(spec: Spec): MjsMesh[] {
  return spec.listElements("mesh").map((element) => spec.mujoco.mjs_asMesh(element) as MjsMesh);
}
