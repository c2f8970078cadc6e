import { isMachineBody } from "../events/bodies.js";
import type { Body } from "../events/scene.js";
import { type CollisionScene, POSE_SIZE } from "../geometry/collision-scene.js";
import { getPosedBodies, isBodyNear, type PosedBody } from "../geometry/posed-bodies.js";
import { PosedSolid } from "../geometry/posed-solid.js";
import { scaleVector } from "../geometry/vector.js";

/** An object is embedded in a body if it still overlaps it at this fraction of its size. */
const CORE_SCALE = 0.5;

/**
 * Returns a loose object that the model places inside a solid outside the machine, with that solid's body. The engine
 * would eject it to either side. A half-space has one side only, so it does not count.
 */
export function findEmbeddedObject(
  bodies: readonly Body[],
  { model, objects }: CollisionScene,
): [Body, Body] | undefined {
  const { placedPoses } = model.home;
  const posedBodies = getPosedBodies(model, placedPoses);

  for (const object of objects) {
    const posed = posedBodies[object] as PosedBody;
    const core = { ...posed, solids: posed.solids.map((solid) => shrinkSolid(solid, placedPoses, object)) };
    const other = bodies.find(
      (body, index) =>
        index !== object &&
        !isMachineBody(body) &&
        model.bodies[index]?.mechanism !== model.bodies[object]?.mechanism &&
        !model.bodies[object]?.bases.includes(index) &&
        !model.cellExclusions.some((pair) => pair.includes(object) && pair.includes(index)) &&
        posedBodies[index]?.solids.some((solid) => !solid.solid.isProxy && isBodyNear(core, solid, 0)),
    );
    if (other) return [bodies[object] as Body, other];
  }
  return undefined;
}

function shrinkSolid({ solid, localCenter }: PosedSolid, poses: Float64Array, body: number): PosedSolid {
  const shrunk = {
    vertices: solid.vertices.map(
      (value, index) => CORE_SCALE * value + (1 - CORE_SCALE) * (localCenter[index % 3] as number),
    ),
    radius: CORE_SCALE * solid.radius,
    disc: CORE_SCALE * solid.disc,
    semiAxes: solid.semiAxes?.map((semiAxis) => scaleVector(semiAxis, CORE_SCALE)),
  };
  return new PosedSolid(shrunk, poses, POSE_SIZE * body);
}
