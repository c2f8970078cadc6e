import { Exemptions } from "./exemptions.js";
import type { Limits, OriginalModel, ZoneLimit } from "./inputs.js";
import type { Convex, HalfSpace, Scene, Shape } from "./scene.js";
import type { Joint } from "./tree.js";
import { AXES, add, computeNorm, normalize, scale, subtract, type Vector } from "./vector.js";

/** Bounding spheres stand in for two shapes while they are this much further apart than the threshold. */
const FAR_M = 0.1;
const DIRECTIONS = [-1, 0, 1]
  .flatMap((x) => [-1, 0, 1].flatMap((y) => [-1, 0, 1].map((z): Vector => [x, y, z])))
  .filter((direction) => computeNorm(direction) > 0);

/** A distance that must stay at or above `minimumM`. */
export interface Constraint {
  /** The code and the part of the gate's margin for it. `allowed` is a pair that may touch, and binds nothing. */
  code: "contact" | "zone" | "clearance" | "workspace" | "allowed";
  part: string;
  shape: Shape<Convex>;
  other?: Shape;
  minimumM: number;
  /** The joints that change the distance, each by at most `leverM` for a unit of its travel. */
  levers: { joint: Joint; leverM: number }[];
  /** Returns the distance at the scene's pose. Above `thresholdM`, it may return a lower bound. */
  measure: Measure;
}

type Measure = (thresholdM: number) => number;

/** Lists every distance that `limits` bound. `scene` must be at the home pose. */
export function listConstraints(scene: Scene, original: OriginalModel, limits: Limits): Constraint[] {
  const exemptions = new Exemptions(scene, original, limits);
  const movingShapes = scene.shapes.filter(
    (shape): shape is Shape<Convex> => shape.body.role !== "fixed" && !("normal" in shape.geometry),
  );
  const constraints: Constraint[] = [];
  const addConstraint = (fields: Omit<Constraint, "levers" | "minimumM">, minimumM = 0) =>
    constraints.push({ other: undefined, ...fields, minimumM, levers: listLevers(fields.shape, fields.other) });

  // Links come first, so that the `shape` of a pair is a loose object only if no link is in it.
  const orderedShapes = movingShapes.toSorted(
    (a, b) => Number(a.body.role === "object") - Number(b.body.role === "object"),
  );
  const listed = new Set<Shape>();
  for (const shape of orderedShapes) {
    listed.add(shape);
    for (const other of scene.shapes.filter((each) => !listed.has(each))) {
      const pair = { shape, other, measure: createMeasure(scene, shape.geometry, other.geometry) };
      if (exemptions.isExemptFromContact(shape, other)) continue;

      addConstraint({ code: exemptions.isAllowed(shape, other) ? "allowed" : "contact", part: other.id, ...pair });
      if (exemptions.needsClearance(shape, other))
        addConstraint({ code: "clearance", part: "clearance", ...pair }, limits.clearance?.min);
    }

    for (const [part, zone] of Object.entries(limits.zones ?? {})) {
      if (exemptions.isListed(shape, zone.exempt)) continue;
      for (const measure of listZoneMeasures(scene, shape.geometry, zone))
        addConstraint({ code: "zone", part, shape, measure });
    }
  }

  for (const shape of scene.points) {
    for (const [name, range] of Object.entries(limits.workspace ?? {})) {
      for (const wall of listWalls(AXES["xyz".indexOf(name)] as Vector, range)) {
        const measure = createMeasure(scene, shape.geometry, wall);
        addConstraint({ code: "workspace", part: `${shape.id}_${name}`, shape, measure });
      }
    }
  }
  return constraints;
}

/** A joint that moves both shapes leaves their distance as it is. */
export function listLevers(shape: Shape, other?: Shape): Constraint["levers"] {
  const listOwnLevers = ({ body, extentM }: Shape, opposite?: Shape) =>
    body.chain
      .filter(({ joint }) => !opposite?.body.chain.some((link) => link.joint === joint))
      .map(({ joint, radiusM }) => ({
        joint,
        leverM: joint.type === "hinge" || joint.type === "ball" ? radiusM + extentM : 1,
      }));
  return [...listOwnLevers(shape, other), ...(other ? listOwnLevers(other, shape) : [])];
}

function createMeasure(scene: Scene, a: Convex, b: Convex | HalfSpace): Measure {
  if ("normal" in b) return (thresholdM) => scene.measureDistance(a, b, thresholdM);
  return (thresholdM) => {
    const lowerBoundM = computeNorm(subtract(a.getCenter(), b.getCenter())) - a.radiusM - b.radiusM;
    return lowerBoundM > thresholdM + FAR_M ? lowerBoundM : scene.measureDistance(a, b, thresholdM);
  };
}

/** Returns the half-spaces below `low` and above `high` along `axis`. */
function listWalls(axis: Vector, [low, high]: [number, number]): HalfSpace[] {
  return [
    { point: scale(axis, low), normal: axis },
    { point: scale(axis, high), normal: scale(axis, -1) },
  ];
}

function listZoneMeasures(scene: Scene, solid: Convex, { keep, box, sphere, plane }: ZoneLimit): Measure[] {
  const forbidden: (Convex | HalfSpace)[] = [];
  if (plane) forbidden.push({ point: plane.point, normal: scale(normalize(plane.normal), keep === "in" ? 1 : -1) });
  if (box && keep === "in")
    forbidden.push(...([0, 1, 2] as const).flatMap((axis) => listWalls(AXES[axis], [box.min[axis], box.max[axis]])));
  if (box && keep === "out")
    forbidden.push(
      scene.createZoneSolid("box", scale(add(box.min, box.max), 0.5), scale(subtract(box.max, box.min), 0.5)),
    );
  if (sphere && keep === "out") forbidden.push(scene.createZoneSolid("sphere", sphere.center, [sphere.radius, 0, 0]));
  if (!sphere || keep === "out") return forbidden.map((region) => createMeasure(scene, solid, region));

  return [
    (thresholdM) => {
      const lowerBoundM = sphere.radius - computeNorm(subtract(solid.getCenter(), sphere.center)) - solid.radiusM;
      return lowerBoundM > thresholdM + FAR_M
        ? lowerBoundM
        : sphere.radius - findFurthestDistance(solid, sphere.center);
    },
  ];
}

/** Returns the distance from `center` to the furthest point of `solid`, by ascent from its furthest support point. */
function findFurthestDistance(solid: Convex, center: Vector): number {
  const findOffset = (direction: Vector) => subtract(solid.findSupport(direction), center);
  let offset = DIRECTIONS.map(findOffset).reduce((a, b) => (computeNorm(a) > computeNorm(b) ? a : b));
  for (let iteration = 0; iteration < 4; iteration++) offset = findOffset(offset);
  return computeNorm(offset);
}
