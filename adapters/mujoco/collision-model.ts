import type {
  BodyKinematics,
  BodyPair,
  CollisionModel,
  CollisionShape,
  Coordinate,
} from "../../src/geometry/collision-scene.js";
import type { BodyIndex } from "./bodies.js";
import { listCollidingGeoms } from "./checked-geoms.js";
import type { CompiledModel } from "./compiled-model.js";
import { isEqualityActive } from "./couplings.js";
import { readGeomShapes } from "./shapes.js";
import { canMove, computeWorldFrames, getAncestry, listIndices, readVector, type WorldFrames } from "./tree.js";

/** The parts of a model that its collision model refers to, by MuJoCo's indices. */
interface IndexedParts {
  /** The tracked sites. */
  sites: readonly number[];
  /** The `qpos` addresses of the joints that position servos drive. */
  servoAddresses: readonly number[];
}

/** Reads the shapes and the kinematic tree. `home` is empty until the model has settled. */
export function buildCollisionModel(
  compiled: CompiledModel,
  bodyIndex: BodyIndex,
  { sites, servoAddresses }: IndexedParts,
): CollisionModel {
  const { model, cellExclusions = [] } = compiled;
  const findPairs = (signatures: Iterable<number>) =>
    [...signatures]
      .map((signature): BodyPair => [bodyIndex.findOwner(signature >> 16), bodyIndex.findOwner(signature & 0xffff)])
      .filter((pair) => !pair.includes(-1));

  const coordinates = readCoordinates(compiled, servoAddresses);
  return {
    shapes: readShapes(compiled, bodyIndex, sites),
    coordinates,
    bodies: readKinematics(compiled, bodyIndex, coordinates),
    pointBodies: sites.map((site) => bodyIndex.findOwner(model.site_bodyid[site])),
    cellExclusions: findPairs(cellExclusions),
    modelExclusions: findPairs(model.exclude_signature),
    home: { placedPoses: new Float64Array(), poses: new Float64Array(), contacts: [] },
  };
}

/** A moving body with no geom at all is represented by its origin and its tracked sites. */
function readShapes(compiled: CompiledModel, bodyIndex: BodyIndex, sites: readonly number[]): CollisionShape[] {
  const { mujoco, model, checkedModel = model } = compiled;
  const { descriptions, frames } = bodyIndex;
  const checked = { mujoco, model: checkedModel };
  const [worldFrames] = computeWorldFrames(checked, [new Map()]) as [WorldFrames];

  const solidLinks = new Set(listCollidingGeoms(model).map((geom) => model.body_weldid[model.geom_bodyid[geom]]));
  const solidBodies = new Set(bodyIndex.owners);
  const findGeomOwner = bodyIndex.buildGeomLookup(checkedModel);

  const geomShapes = listCollidingGeoms(checkedModel).flatMap((geom) => {
    const body = findGeomOwner(geom);
    const frame = frames[body] as number;
    // A visual geom on a link that has collision shapes elsewhere, such as a marker, stands for no surface.
    const isMarker = !solidBodies.has(body) && solidLinks.has(model.body_weldid[frame]);
    return readGeomShapes(checked, worldFrames, geom, frame).map((shape) => ({
      body,
      ...shape,
      ...(isMarker && { isProxy: true }),
    }));
  });

  const shapedBodies = new Set(geomShapes.map(({ body }) => body));
  const pointShapes = descriptions.flatMap(({ role }, body) => {
    if (role === "fixed" || shapedBodies.has(body)) return [];
    const points = sites
      .filter((site) => model.site_bodyid[site] === frames[body])
      .map((site) => readVector(model.site_pos, site));
    return [[0, 0, 0], ...points].map((point) => ({
      body,
      vertices: Float64Array.from(point),
      radius: 0,
      disc: 0,
      isProxy: true,
    }));
  });
  return [...geomShapes, ...pointShapes];
}

/** Returns one coordinate for each element of `qpos`. */
function readCoordinates({ mujoco, model }: CompiledModel, servoAddresses: readonly number[]): Coordinate[] {
  const { mjJNT_HINGE, mjJNT_SLIDE, mjJNT_BALL, mjJNT_FREE } = mujoco.mjtJoint;
  const ball = new Array<Coordinate["kind"]>(4).fill("ball");
  const kindsByType: Record<number, Coordinate["kind"][]> = {
    [mjJNT_HINGE.value]: ["hinge"],
    [mjJNT_SLIDE.value]: ["slide"],
    [mjJNT_BALL.value]: ball,
    [mjJNT_FREE.value]: ["slide", "slide", "slide", ...ball],
  };

  return listIndices(model.njnt).flatMap((joint) => {
    const isServo = servoAddresses.includes(model.jnt_qposadr[joint]);
    return (kindsByType[model.jnt_type[joint]] ?? []).map((kind) => ({ kind, joint, isServo }));
  });
}

function readKinematics(compiled: CompiledModel, bodyIndex: BodyIndex, coordinates: Coordinate[]): BodyKinematics[] {
  const { model } = compiled;
  const { jnt_bodyid, body_weldid, body_parentid } = model;
  const getLink = (body: number): number => (canMove(compiled, body) ? body_weldid[body] : 0);
  const getTree = (body: number) => getAncestry(compiled, body).findLast((each) => getLink(each) !== 0) ?? 0;
  const coordinatesByBody = Map.groupBy(
    coordinates.keys(),
    (index): number => jnt_bodyid[coordinates[index]?.joint ?? -1],
  );

  const constraints = readConstraints(compiled).filter(({ bodies }) => bodies.every((body) => getLink(body) !== 0));
  const jointedBodies = [...coordinatesByBody.keys()];
  const adjacentPairs = [
    ...jointedBodies.map((body) => [body, body_parentid[body]]),
    ...constraints.filter(({ isAttachment }) => isAttachment).map(({ bodies }) => bodies),
  ].map((pair) => pair.map(getLink));

  const mechanisms = new Map(jointedBodies.map((body) => [getTree(body), getTree(body)]));
  for (const { bodies } of constraints) {
    const [kept = 0, merged] = bodies.map((body) => mechanisms.get(getTree(body)));
    for (const [tree, mechanism] of mechanisms) if (mechanism === merged) mechanisms.set(tree, kept);
  }

  return bodyIndex.frames.map((frame) => {
    const ancestry = getAncestry(compiled, frame);
    const link = getLink(frame);
    return {
      coordinates: ancestry.toReversed().flatMap((body) => coordinatesByBody.get(body) ?? []),
      link,
      adjacentLinks: link === 0 ? [] : adjacentPairs.filter((pair) => pair.includes(link)).flat(),
      mechanism: mechanisms.get(getTree(frame)) ?? 0,
      bases:
        link === 0
          ? []
          : ancestry
              .filter((body) => getLink(body) === 0)
              .map(bodyIndex.findOwner)
              .filter((base) => base >= 0),
      hasUnrelatedShapes: frame === 0,
    };
  });
}

/** Returns the active equality constraints between two bodies. An attachment joins them at a point or rigidly. */
function readConstraints(compiled: CompiledModel): { bodies: number[]; isAttachment: boolean }[] {
  const { mujoco, model } = compiled;
  const { mjEQ_CONNECT, mjEQ_WELD, mjEQ_JOINT } = mujoco.mjtEq;

  return listIndices(model.neq).flatMap((equality) => {
    const type = model.eq_type[equality];
    const objects: number[] = [model.eq_obj1id[equality], model.eq_obj2id[equality]];
    if (!isEqualityActive(compiled, equality) || objects.includes(-1)) return [];
    if (type === mjEQ_JOINT.value)
      return { bodies: objects.map((joint) => model.jnt_bodyid[joint]), isAttachment: false };
    if (type !== mjEQ_CONNECT.value && type !== mjEQ_WELD.value) return [];

    const isBySite = model.eq_objtype[equality] === mujoco.mjtObj.mjOBJ_SITE.value;
    return { bodies: objects.map((object) => (isBySite ? model.site_bodyid[object] : object)), isAttachment: true };
  });
}
