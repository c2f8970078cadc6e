import { matchesBodyName } from "../events/bodies.js";
import type { Envelope } from "../events/envelope.js";
import type { Body } from "../events/scene.js";
import { getPairKey } from "../geometry/collision-scene.js";

export type PairPredicate = (a: number, b: number) => boolean;

/** Returns whether two bodies may touch. The links of a gripper always may. */
export function buildAllowedPairPredicate({ contacts }: Envelope, bodies: readonly Body[]): PairPredicate {
  const findBodies = (name: string) => bodies.flatMap((body, index) => (matchesBodyName(body, name) ? [index] : []));
  const allowed = new Set<number>();

  for (const [one, other] of contacts?.allowed ?? []) {
    for (const a of findBodies(one)) for (const b of findBodies(other)) allowed.add(getPairKey(a, b));
  }
  return (a, b) => allowed.has(getPairKey(a, b)) || (bodies[a]?.role === "gripper" && bodies[b]?.role === "gripper");
}
