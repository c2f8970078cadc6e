import { isMachineBody } from "../events/bodies.js";
import type { Body } from "../events/scene.js";
import type { CollisionScene } from "../geometry/collision-scene.js";
import { getPosedBodies, type PosedBody } from "../geometry/posed-bodies.js";
import { restsOn } from "./scene-tracker.js";

/** Returns each loose object with each body outside the machine that it rests on or against. */
export function listRestingPairs(bodies: readonly Body[], scene: CollisionScene): [object: number, support: number][] {
  scene.updatePoses();
  const posedBodies = getPosedBodies(scene.model, scene.poses);

  return scene.objects.flatMap((object) =>
    [...bodies.keys()]
      .filter((other) => other !== object && !isMachineBody(bodies[other] as Body))
      .filter((other) => restsOn(posedBodies[object] as PosedBody, posedBodies[other] as PosedBody))
      .map((other): [number, number] => [object, other]),
  );
}
