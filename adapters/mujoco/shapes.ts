import type { MjModel } from "@mujoco/mujoco";
import type { HalfSpace, Solid } from "../../src/geometry/collision-scene.js";
import { addVectors, dot, subtractVectors, type Vector } from "../../src/geometry/vector.js";
import type { CompiledModel } from "./compiled-model.js";
import { listIndices, readVector, type WorldFrames } from "./tree.js";

/** Below this count MuJoCo collides all vertices of a mesh, and lists no hull that can be relied on. */
const MIN_HULL_VERTICES = 10;
/** A height field becomes at most this many columns along each side. */
const MAX_TERRAIN_COLUMNS = 48;

type LocalSolid = Omit<Solid, "vertices"> & { corners: Vector[] };

/** Returns a geom's shapes: a half-space in world axes, or solids in the frame of the body `frame`. */
export function readGeomShapes(
  compiled: CompiledModel,
  worldFrames: WorldFrames,
  geom: number,
  frame: number,
): (Solid | HalfSpace)[] {
  const { mujoco, model } = compiled;
  const readRows = (matrices: Float64Array, index: number) =>
    [0, 1, 2].map((row) => readVector(matrices, 3 * index + row));
  const multiply = (rows: Vector[], vector: Vector) => rows.map((row) => dot(row, vector)) as Vector;

  const geomRotation = readRows(worldFrames.geom_xmat, geom);
  const geomOrigin = readVector(worldFrames.geom_xpos, geom);
  if (model.geom_type[geom] === mujoco.mjtGeom.mjGEOM_PLANE.value) {
    return [{ point: geomOrigin, normal: multiply(geomRotation, [0, 0, 1]) }];
  }

  const frameRotation = readRows(worldFrames.xmat, frame);
  const inverseRotation = [0, 1, 2].map((column) => frameRotation.map((row) => row[column]) as Vector);
  const rotate = (vector: Vector) => multiply(inverseRotation, multiply(geomRotation, vector));
  const offset = multiply(inverseRotation, subtractVectors(geomOrigin, readVector(worldFrames.xpos, frame)));

  return readLocalSolids(compiled, geom).map(({ corners, semiAxes, ...sweep }) => ({
    vertices: Float64Array.from(corners.flatMap((corner) => addVectors(offset, rotate(corner)))),
    ...sweep,
    semiAxes: semiAxes?.map(rotate),
  }));
}

/** Returns the solids in the geom's own frame. */
function readLocalSolids({ mujoco, model }: CompiledModel, geom: number): LocalSolid[] {
  const types = mujoco.mjtGeom;
  const size = readVector(model.geom_size, geom);
  const ends = [-size[1], size[1]].map((z): Vector => [0, 0, z]);

  switch (model.geom_type[geom]) {
    case types.mjGEOM_SPHERE.value:
      return [{ corners: [[0, 0, 0]], radius: size[0], disc: 0 }];
    case types.mjGEOM_CAPSULE.value:
      return [{ corners: ends, radius: size[0], disc: 0 }];
    case types.mjGEOM_CYLINDER.value:
      return [{ corners: ends, radius: 0, disc: size[0] }];
    case types.mjGEOM_ELLIPSOID.value:
      return [
        {
          corners: [[0, 0, 0]],
          radius: 0,
          disc: 0,
          semiAxes: size.map((length, axis) => [0, 0, 0].with(axis, length) as Vector),
        },
      ];
    case types.mjGEOM_MESH.value:
      return [{ corners: readHullVertices(model, model.geom_dataid[geom]), radius: 0, disc: 0 }];
    case types.mjGEOM_HFIELD.value:
      return readTerrainColumns(model, model.geom_dataid[geom]);
    default: {
      const [center, halfSize] = [readVector(model.geom_aabb, 2 * geom), readVector(model.geom_aabb, 2 * geom + 1)];
      const box = createBox(subtractVectors(center, halfSize), addVectors(center, halfSize));
      return [{ ...box, isProxy: model.geom_type[geom] !== types.mjGEOM_BOX.value }];
    }
  }
}

function createBox(min: Vector, max: Vector): LocalSolid {
  const corners = listIndices(8).map(
    (bits) => min.map((low, axis) => ((bits >> axis) & 1 ? max[axis] : low)) as Vector,
  );
  return { corners, radius: 0, disc: 0 };
}

/** `mesh_graph` holds two counts, an edge address per hull vertex, then the hull's vertex indices. */
function readHullVertices(model: MjModel, mesh: number): Vector[] {
  const { mesh_graph: graph, mesh_vert: vertices } = model;
  const start: number = model.mesh_vertnum[mesh] < MIN_HULL_VERTICES ? -1 : model.mesh_graphadr[mesh];
  const first: number = model.mesh_vertadr[mesh];

  const count: number = start < 0 ? model.mesh_vertnum[mesh] : graph[start];
  return listIndices(count).map((index) =>
    readVector(vertices, first + (start < 0 ? index : graph[start + 2 + count + index])),
  );
}

/** Covers a height field with boxes, each as high as the highest sample of its cells. */
function readTerrainColumns(model: MjModel, field: number): LocalSolid[] {
  const [radiusX = 0, radiusY = 0, elevation = 0, baseDepth = 0] = model.hfield_size.subarray(4 * field, 4 * field + 4);
  const [rowCount, columnCount] = [model.hfield_nrow[field], model.hfield_ncol[field]] as [number, number];
  const heights: Float32Array = model.hfield_data.subarray(model.hfield_adr[field]);

  const splitSamples = (count: number, radius: number) => {
    const stride = Math.max(1, Math.ceil((count - 1) / MAX_TERRAIN_COLUMNS));
    const toPosition = (sample: number) => radius * ((2 * sample) / (count - 1) - 1);
    return listIndices(Math.ceil((count - 1) / stride)).map((index) => {
      const [first, last] = [index * stride, Math.min(count - 1, (index + 1) * stride)];
      return { first, last, min: toPosition(first), max: toPosition(last) };
    });
  };

  return splitSamples(rowCount, radiusY).flatMap((rows) =>
    splitSamples(columnCount, radiusX).map((columns) => {
      let height = 0;
      for (let row = rows.first; row <= rows.last; row++) {
        const start = row * columnCount;
        height = Math.max(height, ...heights.subarray(start + columns.first, start + columns.last + 1));
      }
      const box = createBox([columns.min, rows.min, -baseDepth], [columns.max, rows.max, height * elevation]);
      return { ...box, isProxy: true };
    }),
  );
}
