import type { MjModel } from "@mujoco/mujoco";
import { toDistinctIdentifiers } from "../../src/device/identifiers.js";
import type { Model } from "../../src/device/model.js";
import type { VisualScene } from "../../src/device/visual-scene.js";
import { filterObjects } from "../../src/events/bodies.js";
import type { Readings } from "../../src/events/description.js";

import type { Vector } from "../../src/events/values.js";
import type { Geometry, Shape } from "../../src/protocol/visual-geometry.js";
import { type CompiledModel, readNames } from "./compiled-model.js";
import { compileModel } from "./engine.js";
import { buildModelIndex, type ModelIndex } from "./model-index.js";
import { canMove, listIndices } from "./tree.js";
import { VERSION_1 } from "./version-1.js";

/** MuJoCo viewers hide this group and higher ones, where models put collision geoms. */
const FIRST_HIDDEN_GROUP = 3;

/** Compiles `source` again with the visual meshes that the simulator discards. */
export async function openVisualScene(source: Model): Promise<VisualScene> {
  const compiled = await compileModel(source, { visuals: true });
  const { mujoco, model } = compiled;
  const modelIndex = buildModelIndex(compiled, source.options);
  const data = new mujoco.MjData(model);

  // Readings of another length were recorded with adapter version 1.
  let version1Index: ModelIndex | undefined;
  const getModelIndex = ({ pos, scene }: Readings) => {
    const objectCount = filterObjects(modelIndex.scene.descriptions).length;
    if (pos.length === modelIndex.qpos.length && (scene?.objects.length ?? objectCount) === objectCount)
      return modelIndex;
    version1Index ??= buildModelIndex(compiled, source.options, VERSION_1);
    return version1Index;
  };

  return {
    geometry: readVisualGeometry(compiled, modelIndex),

    computePoses(state, laterReadings) {
      // A saved state starts with `time`, then `qpos`.
      const qpos: Float64Array = data.qpos;
      qpos.set(new Float64Array(Uint8Array.from(state).buffer, Float64Array.BYTES_PER_ELEMENT, model.nq));
      if (laterReadings) applyReadings(laterReadings, model, getModelIndex(laterReadings), qpos);
      mujoco.mj_kinematics(model, data);

      const { xpos, xquat } = data;
      return listIndices(model.nbody).flatMap((body) => [...readRow(xpos, 3, body), ...readRow(xquat, 4, body)]);
    },
  };
}

function applyReadings({ pos, scene }: Readings, model: MjModel, modelIndex: ModelIndex, qpos: Float64Array): void {
  for (const [joint, address] of modelIndex.qpos.entries()) {
    // The gripper's opening is last and shares a finger joint's address. Use the finger's reading.
    if (modelIndex.qpos.indexOf(address) === joint) qpos[address] = pos[joint] ?? (qpos[address] as number);
  }

  const { descriptions, frames } = modelIndex.scene;
  const objects = frames.filter((_, body) => descriptions[body]?.role === "object");
  for (const [index, { position, orientation }] of (scene?.objects ?? []).entries()) {
    const body = objects[index] as number;
    const isFree = model.body_dofnum[body] === 6 && model.body_jntnum[body] === 1;
    if (isFree) qpos.set([...position, ...orientation], model.jnt_qposadr[model.body_jntadr[body]]);
  }
}

function readVisualGeometry({ mujoco, model }: CompiledModel, { scene }: ModelIndex): Geometry {
  const { mjtGeom } = mujoco;
  const kinds: Record<number, Shape["kind"]> = {
    [mjtGeom.mjGEOM_PLANE.value]: "plane",
    [mjtGeom.mjGEOM_BOX.value]: "box",
    [mjtGeom.mjGEOM_SPHERE.value]: "sphere",
    [mjtGeom.mjGEOM_ELLIPSOID.value]: "ellipsoid",
    [mjtGeom.mjGEOM_CAPSULE.value]: "capsule",
    [mjtGeom.mjGEOM_CYLINDER.value]: "cylinder",
    [mjtGeom.mjGEOM_MESH.value]: "mesh",
  };

  const geoms = findVisibleGeoms(model).filter((geom) => kinds[model.geom_type[geom]]);
  const isMesh = (geom: number) => kinds[model.geom_type[geom]] === "mesh";
  const meshes = [...new Set<number>(geoms.filter(isMesh).map((geom) => model.geom_dataid[geom]))];
  const joints = toDistinctIdentifiers(readNames(model, "joint"));

  return {
    bodies: toDistinctIdentifiers(readNames(model, "link")).map((id, body) => ({
      id: (body > 0 && scene.descriptions[scene.frames.indexOf(body)]?.id) || id,
      joints: joints.filter((_, joint) => model.jnt_bodyid[joint] === body),
      moves: canMove({ mujoco, model }, body),
    })),
    shapes: geoms.map((geom) => ({
      body: model.geom_bodyid[geom],
      kind: kinds[model.geom_type[geom]] as Shape["kind"],
      size: readRow(model.geom_size, 3, geom) as Vector,
      pose: [...readRow(model.geom_pos, 3, geom), ...readRow(model.geom_quat, 4, geom)],
      color: readColor(model, geom),
      ...(isMesh(geom) && { mesh: meshes.indexOf(model.geom_dataid[geom]) }),
    })),
    meshes: meshes.map((mesh) => ({
      vertices: encodeTriples(model.mesh_vert, model.mesh_vertadr[mesh], model.mesh_vertnum[mesh]),
      faces: encodeTriples(model.mesh_face, model.mesh_faceadr[mesh], model.mesh_facenum[mesh]),
    })),
  };
}

/** Returns the geoms that a viewer shows, or all of a body's if it shows none. Mocap markers are omitted. */
function findVisibleGeoms(model: MjModel): number[] {
  const isMarker = (geom: number) =>
    model.body_mocapid[model.geom_bodyid[geom]] >= 0 && !model.geom_contype[geom] && !model.geom_conaffinity[geom];
  const geoms = listIndices(model.ngeom).filter((geom) => !isMarker(geom));

  const isVisible = (geom: number) => model.geom_group[geom] < FIRST_HIDDEN_GROUP;
  const visibleBodies = new Set(geoms.filter(isVisible).map((geom) => model.geom_bodyid[geom]));
  return geoms.filter((geom) => isVisible(geom) || !visibleBodies.has(model.geom_bodyid[geom]));
}

function readColor(model: MjModel, geom: number): number[] {
  const material = model.geom_matid[geom];
  return material >= 0 ? readRow(model.mat_rgba, 4, material) : readRow(model.geom_rgba, 4, geom);
}

function encodeTriples(array: Float32Array | Int32Array, first: number, count: number): string {
  return Buffer.from(array.slice(3 * first, 3 * (first + count)).buffer).toString("base64");
}

function readRow(array: Float64Array | Float32Array, width: number, index: number): number[] {
  return Array.from(array.subarray(width * index, width * (index + 1)));
}
