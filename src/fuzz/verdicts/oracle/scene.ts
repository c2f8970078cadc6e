import type { DoubleBuffer, MjData } from "@mujoco/mujoco";
import {
  computeConvexDistance,
  computeSlabWidth,
  createHullSupport,
  createPrimitiveSupport,
  type Support,
} from "./convex.js";
import type { OriginalModel } from "./inputs.js";
import { type LoadedModel, toId, VISUAL_CONTYPE, ZONE_GEOM } from "./load-model.js";
import { type Body, readNames, Tree } from "./tree.js";
import {
  add,
  computeNorm,
  dot,
  multiplyQuaternions,
  normalize,
  type Quaternion,
  readQuaternion,
  readVector,
  scale,
  subtract,
  type Vector,
} from "./vector.js";

/** By `mjtGeom`. */
const GEOM_TYPES = ["plane", "hfield", "sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh", "sdf"];
const MAX_DISTANCE_M = 1000;
/** `mj_geomDistance` is taken as correct if a slab at most this much narrower or wider lies between the two shapes. */
const AGREEMENT_M = 2e-5;
/** The distance that stands for an overlap of any depth. */
export const OVERLAP_M = -0.001;

/** A convex set at the scene's present pose. */
export interface Convex {
  findSupport: Support;
  getCenter(): Vector;
  /** The radius of a sphere about its center that contains it. */
  radiusM: number;
  /** Returns the geom that has its shape. A point has none. */
  selectGeom?(): number;
}

/** Everything behind a plane. `normal` has length 1 and points out of it. */
export interface HalfSpace {
  point: Vector;
  normal: Vector;
}

export interface Shape<Geometry = Convex | HalfSpace> {
  /** The id of its body, or its own if it is a site or a geom of the world. */
  id: string;
  body: Body;
  geometry: Geometry;
  /** An upper bound on its distance from its body's origin. */
  extentM: number;
}

/** The original model at one pose, with the shapes that a verdict must cover. */
export class Scene implements Disposable {
  readonly tree: Tree;
  readonly shapes: Shape[];
  /** The named sites of the machine. */
  readonly points: Shape<Convex>[];
  /** How often `mj_geomDistance` was called, and how often the second means corrected it. */
  readonly counts = { distances: 0, corrections: 0 };

  private readonly data: MjData;
  private readonly witnesses: DoubleBuffer;
  private readonly zoneGeom: number;
  private readonly toolSite: number;
  private cachedViews: ReturnType<Scene["readViews"]>;

  constructor(
    private readonly loaded: LoadedModel,
    original: OriginalModel,
  ) {
    const { mujoco, model } = loaded;
    this.tree = new Tree(loaded, original);
    this.data = new mujoco.MjData(model);
    this.witnesses = new mujoco.DoubleBuffer(6);
    this.cachedViews = this.readViews();

    const keyframe = readNames(loaded, "key").indexOf(typeof original.home === "string" ? original.home : "home");
    mujoco.mj_resetDataKeyframe(model, this.data, Math.max(0, keyframe));
    mujoco.mj_kinematics(model, this.data);

    const siteIds = readNames(loaded, "site").map(toId);
    this.zoneGeom = readNames(loaded, "geom").indexOf(ZONE_GEOM);
    this.toolSite = siteIds.indexOf(typeof original.tool === "string" ? original.tool : "tool");
    this.points = siteIds.flatMap((id, site) => {
      const body = this.tree.getBody(model.site_bodyid[site]);
      const extentM = computeNorm(readVector(model.site_pos, 3 * site));
      const geometry = createPoint(() => readVector(this.views.site_xpos, 3 * site));
      return id && body.role === "link" ? { id, body, geometry, extentM } : [];
    });
    this.shapes = this.readShapes();
  }

  [Symbol.dispose](): void {
    for (const handle of [this.witnesses, this.data, this.loaded.model]) handle.delete();
  }

  setPositions(positions: Float64Array): void {
    this.views.qpos.set(positions);
    this.loaded.mujoco.mj_kinematics(this.loaded.model, this.data);
  }

  getToolPose(): { position: Vector; orientation: Quaternion } | undefined {
    const { toolSite, data, loaded } = this;
    if (toolSite < 0) return undefined;

    const bodyOrientation = readQuaternion(data.xquat, 4 * loaded.model.site_bodyid[toolSite]);
    return {
      position: readVector(this.views.site_xpos, 3 * toolSite),
      orientation: multiplyQuaternions(bodyOrientation, readQuaternion(loaded.model.site_quat, 4 * toolSite)),
    };
  }

  /** Returns an axis-aligned box, or a sphere of radius `size[0]`, that is no part of the model. */
  createZoneSolid(type: "box" | "sphere", center: Vector, size: Vector): Convex {
    const findLocalSupport = createPrimitiveSupport(type, size) as Support;
    return {
      findSupport: (direction) => add(center, findLocalSupport(direction)),
      getCenter: () => center,
      radiusM: type === "box" ? computeNorm(size) : size[0],
      selectGeom: () => {
        const { views, zoneGeom } = this;
        views.geom_type[zoneGeom] = GEOM_TYPES.indexOf(type);
        views.geom_size.set(size, 3 * zoneGeom);
        views.geom_xpos.set(center, 3 * zoneGeom);
        return zoneGeom;
      },
    };
  }

  /**
   * Returns the distance by `mj_geomDistance`, which is wrong for some convex pairs. So the second means decides when
   * no slab confirms the result, and when the result is below `thresholdM`.
   */
  measureDistance(a: Convex, b: Convex | HalfSpace, thresholdM: number): number {
    if ("normal" in b) return dot(subtract(a.findSupport(scale(b.normal, -1)), b.point), b.normal);
    const computeSecondDistance = () => computeConvexDistance(a.findSupport, b.findSupport) || OVERLAP_M;
    if (!a.selectGeom || !b.selectGeom) return computeSecondDistance();

    const { mujoco, model } = this.loaded;
    const { data, witnesses, counts } = this;
    const distanceM = mujoco.mj_geomDistance(model, data, a.selectGeom(), b.selectGeom(), MAX_DISTANCE_M, witnesses);
    counts.distances++;
    if (distanceM > Math.max(0, thresholdM)) {
      const { fromto } = this.views;
      const direction = normalize(subtract(readVector(fromto, 3), readVector(fromto, 0)));
      if (Math.abs(computeSlabWidth(a.findSupport, b.findSupport, direction) - distanceM) < AGREEMENT_M)
        return distanceM;
    }

    const secondDistanceM = computeSecondDistance();
    if (Math.abs(Math.max(0, secondDistanceM) - Math.max(0, distanceM)) > AGREEMENT_M) counts.corrections++;
    return secondDistanceM;
  }

  /** The bindings allocate a view on each access, and views detach when the engine's memory grows. */
  private get views() {
    if (this.cachedViews.fromto.length === 0) this.cachedViews = this.readViews();
    return this.cachedViews;
  }

  private readViews() {
    const { qpos, xpos, geom_xpos, geom_xmat, site_xpos } = this.data;
    const { geom_type, geom_size } = this.loaded.model;
    const views = { qpos, xpos, geom_xpos, geom_xmat, site_xpos, geom_size, fromto: this.witnesses.GetView() };
    return { ...(views as Record<keyof typeof views, Float64Array>), geom_type: geom_type as Int32Array };
  }

  /** A moving body with no collision geom has its visual geoms; with neither, its origin and its named sites. */
  private readShapes(): Shape[] {
    const { geom_bodyid, geom_contype, geom_pos, geom_rbound, pair_geom1, pair_geom2 } = this.loaded.model;
    const pairedGeoms = new Set<number>([...pair_geom1, ...pair_geom2]);
    const geoms = readNames(this.loaded, "geom").flatMap((name, geom) => {
      const body = this.tree.getBody(geom_bodyid[geom]);
      const isVisual = geom_contype[geom] === VISUAL_CONTYPE && !pairedGeoms.has(geom);
      return geom === this.zoneGeom ? [] : { geom, body, isVisual, id: body.parent ? body.id : toId(name) || "world" };
    });

    const solidIds = new Set(geoms.filter(({ isVisual }) => !isVisual).map(({ id }) => id));
    const checkedGeoms = geoms.filter(
      ({ isVisual, id, body }) => !isVisual || (body.role !== "fixed" && !solidIds.has(id)),
    );
    const geomShapes = checkedGeoms.flatMap(({ geom, body, id }) => {
      const geometry = this.readGeometry(geom);
      const extentM = computeNorm(readVector(geom_pos, 3 * geom)) + geom_rbound[geom];
      return geometry ? { id, body, geometry, extentM } : [];
    });

    const pointShapes = this.tree.bodies
      .filter(({ role, id }) => role !== "fixed" && !checkedGeoms.some((geom) => geom.id === id))
      .filter(({ role, index, rigidGroup }) => role === "link" || index === rigidGroup)
      .flatMap((body) => [
        { id: body.id, body, geometry: createPoint(() => readVector(this.views.xpos, 3 * body.index)), extentM: 0 },
        ...this.points.filter((point) => point.body === body).map((point) => ({ ...point, id: body.id })),
      ]);
    return [...geomShapes, ...pointShapes];
  }

  /** Returns undefined for a height field or a signed distance field, which are not convex. */
  private readGeometry(geom: number): Convex | HalfSpace | undefined {
    const { model } = this.loaded;
    const type = GEOM_TYPES[this.views.geom_type[geom] as number] as string;
    const getCenter = () => readVector(this.views.geom_xpos, 3 * geom);
    if (type === "plane") {
      const normal = [2, 5, 8].map((element) => this.views.geom_xmat[9 * geom + element]) as Vector;
      return { point: getCenter(), normal };
    }

    const findLocalSupport =
      type === "mesh"
        ? createHullSupport(this.readVertices(model.geom_dataid[geom]))
        : createPrimitiveSupport(type, readVector(this.views.geom_size, 3 * geom));
    if (!findLocalSupport) return undefined;

    const findSupport: Support = (direction) => {
      const { geom_xmat } = this.views;
      const x = readVector(geom_xmat, 9 * geom);
      const y = readVector(geom_xmat, 9 * geom + 3);
      const z = readVector(geom_xmat, 9 * geom + 6);
      const local = findLocalSupport(add(add(scale(x, direction[0]), scale(y, direction[1])), scale(z, direction[2])));
      return add(getCenter(), [dot(x, local), dot(y, local), dot(z, local)]);
    };
    return { findSupport, getCenter, radiusM: model.geom_rbound[geom], selectGeom: () => geom };
  }

  private readVertices(mesh: number): Vector[] {
    const { mesh_vert, mesh_vertadr, mesh_vertnum } = this.loaded.model;
    return Array.from({ length: mesh_vertnum[mesh] }, (_, vertex) =>
      readVector(mesh_vert, 3 * (mesh_vertadr[mesh] + vertex)),
    );
  }
}

function createPoint(getCenter: () => Vector): Convex {
  return { findSupport: getCenter, getCenter, radiusM: 0 };
}
