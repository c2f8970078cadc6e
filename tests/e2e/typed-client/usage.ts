/** Compiled by ../typed-client.test.ts, and never run. */
import { AgentClient, type Arguments, OperatorClient, type Refusal } from "holdpoint/client";

declare const refusal: Required<Refusal>;
declare const numbers: number[];
declare const isPreview: boolean;

const agent = new AgentClient();
const operator = new OperatorClient();
const position = [0.5, 0.2, 0.16] as const;
const widenedMove = { command: "move_to_pose", position: [0.5, 0.2, 0.16] };
const annotatedMove: Arguments<"propose"> = { steps: [{ command: "set_gripper", value: 0, unit: "m" }] };

(await agent.propose({ command: "move_to_pose", position, orientation: [0, 1, 0, 0] })).proposal.proposal_id;
await agent.propose({ command: "move_to_pose", position: numbers, orientation: numbers });
await agent.propose({ command: "move_to_pose", position: numbers.map((each) => each + 0.1) });
await agent.propose({ command: "move_to_pose", position: [...numbers] });
await agent.propose({ command: "move_to_pose", position: [...numbers.slice(0, 2), 0.2] });
await agent.propose(widenedMove);
await agent.propose(annotatedMove);
await agent.propose(refusal.suggestion);
await agent.propose({ steps: [widenedMove, { command: "set_gripper", value: 0, unit: "m" }] });
await agent.propose({
  steps: [
    { command: "move_to_pose", position, speed: null },
    { command: "set_gripper", value: 0 },
  ],
});
await agent.propose({ ...widenedMove, speed: null, reason: null, steps: null, preview_only: isPreview });
await agent.observe({ source: null, wait_s: null });
await operator.disturb({ force: [0, 1, 0], link: null });
await operator.recover({ position });

// @ts-expect-error
await agent.propose({ command: "move_to_poze", position });
// @ts-expect-error
await operator.propose({ command: "move_to_poze", position });
// @ts-expect-error
await agent.propose({ steps: [{ command: "move_to_pose", position }, { command: "set_griper" }] });
// @ts-expect-error
await agent.propose({ command: "move_to_pose", position: [0.5, 0.2] });
// @ts-expect-error
await agent.propose({ command: "move_to_pose", position: [0.5, 0.2, 0.1, 1] });
// @ts-expect-error
await agent.propose({ command: "move_to_pose", position, orientation: [0, 1, 0] });
// @ts-expect-error
await agent.propose({ steps: [{ command: "move_to_pose", position: [0.5, 0.2] }] });
// @ts-expect-error
await agent.propose({ ...widenedMove, expected_object: { object: "part", position: [0, 0], tolerance: 0.1 } });
// @ts-expect-error
await agent.propose({ command: "move_to_pose", position, degrees: true });
// @ts-expect-error
await agent.propose({ targets: [{ target: "elbow", value: null, unit: "rad" }] });
// @ts-expect-error
await operator.recover({ position: [0.5, 0.2] });
// @ts-expect-error
await operator.disturb({ force: [0, 1] });
// @ts-expect-error
(await agent.propose({ ...widenedMove, preview_only: true })).proposal.proposal_id;
// @ts-expect-error
export const misspeltMove: Arguments<"propose"> = { command: "move_to_poze" };
