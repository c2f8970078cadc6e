import type { Simulator } from "../device/device.js";
import { buildAllowedPairPredicate } from "../envelope/allowed-pairs.js";
import { listRestingPairs } from "../envelope/resting-pairs.js";
import { filterObjects, matchesBodyName } from "../events/bodies.js";
import type { Description } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { Body } from "../events/scene.js";
import { getJointLimits } from "../events/target-limits.js";

/** Returns the pairs that touch at rest, and those needed to grasp each loose object. */
export function findRestingContacts({ scene }: Simulator, description: Description): [string, string][] {
  const bodies = description.scene?.bodies;
  if (!scene || !bodies) return [];

  const { count, first, second } = scene.touching;
  const touching = first.slice(0, count).map((body, index) => [body, second[index]]);

  const canGrip = description.joints.some(({ drive }) => drive === "gripper");
  const supports = canGrip ? listRestingPairs(bodies, scene) : [];

  const pairs = [...touching, ...supports]
    .map((pair) => pair.map((body) => bodies[body as number] as Body))
    .filter((pair) => pair.some(({ role }) => role !== "gripper"))
    .map((pair) => pair.map(({ id }) => id).sort());
  const grasps = canGrip ? filterObjects(bodies).map(({ id }) => ["gripper", id]) : [];

  return [...new Map([...pairs, ...grasps].map((pair) => [pair.join(), pair as [string, string]])).values()];
}

/** Returns the pairs without which `envelope` refuses every grasp of some loose object. */
export function findMissingPairs(
  simulator: Simulator,
  description: Description,
  envelope: Envelope,
): [string, string][] {
  const bodies = description.scene?.bodies ?? [];
  if (!description.joints.some(({ id, drive }) => drive === "gripper" && getJointLimits(envelope, id))) return [];

  const isAllowed = buildAllowedPairPredicate(envelope, bodies);
  const findBodies = (name: string) => [...bodies.keys()].filter((body) => matchesBodyName(bodies[body] as Body, name));
  const objectIds = filterObjects(bodies).map(({ id }) => id);

  return findRestingContacts(simulator, description)
    .filter((pair) => pair.some((id) => objectIds.includes(id)))
    .filter(([one, other]) => !findBodies(one).some((a) => findBodies(other).some((b) => isAllowed(a, b))));
}
