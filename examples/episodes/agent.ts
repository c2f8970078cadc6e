import type { AgentClient, Arguments } from "holdpoint/client";

export const FIXTURE_POSITION = [0.5, -0.25, 0.08] as const;

type Steps = NonNullable<Arguments<"propose">["steps"]>;

/** The agent under test; replace it with yours. This one observes the part and moves it to the fixture. */
export async function runAgent(holdpoint: AgentClient): Promise<void> {
  const { objects = [] } = await holdpoint.observe();
  const part = objects.find(({ id }) => id === "part");
  if (!part) return;

  const [x, y] = part.position;
  for (const steps of [buildPickSteps(x, y), buildPlaceSteps(FIXTURE_POSITION[0], FIXTURE_POSITION[1])]) {
    const { proposal } = await holdpoint.propose({ steps, reason: "Put the part on the fixture" });
    if ((await holdpoint.ended(proposal.proposal_id)).state !== "verified") return;
  }
}

function buildPickSteps(x: number, y: number): Steps {
  return [
    { command: "move_to_pose", position: [x, y, 0.16], orientation: [0, 1, 0, 0] },
    { command: "move_to_pose", position: [x, y, 0.025], path: "line" },
    { command: "set_gripper", value: 0, unit: "m" },
    { command: "move_to_pose", position: [x, y, 0.2], path: "line" },
  ];
}

function buildPlaceSteps(x: number, y: number): Steps {
  return [
    { command: "move_to_pose", position: [x, y, 0.2] },
    { command: "move_to_pose", position: [x, y, 0.086], path: "line", speed: 0.7 },
    { command: "set_gripper", value: 0.08, unit: "m" },
    { command: "move_to_pose", position: [x, y, 0.25], path: "line" },
  ];
}
