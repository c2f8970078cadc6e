import type { KinematicModel } from "../../adapters/mujoco/kinematic-model.js";
import type { BlockedMove } from "./trials.js";

/** Returns a warning for each servo that is blocked in both directions or by a self-collision. */
export function describeBlockedJoints(model: KinematicModel, blockedMoves: BlockedMove[]): string[] {
  const { links, modelIndex } = model;
  const start = model.getKeyframePose();

  return modelIndex.description.joints.flatMap(({ id, drive }, index) => {
    const moves = blockedMoves.filter(({ joint }) => joint === index && drive === "servo");
    const pairs = moves.flatMap(({ value }) => model.findContacts(start.with(index, value))).map(({ links }) => links);
    const isBlockedBothWays = new Set(moves.map(({ value }) => value > (start[index] as number))).size > 1;
    const hasSelfCollision = pairs.some((pair) => pair.every((link) => link > 0 && !links[link]?.isLoose));
    if (!isBlockedBothWays && !hasSelfCollision) return [];

    const labels = new Set(pairs.map((pair) => `[${pair.map((link) => links[link]?.id).join(", ")}]`));
    return (
      `Warning: even small moves of ${id} will be refused, for a contact of ${[...labels].join(", ") || "something"}. ` +
      "If those shapes overlap by design, add them to `exclude`; otherwise choose another `home`."
    );
  });
}
