import { isAgent } from "../events/actors.js";
import { type RefusalCode, type Refused, refuse } from "../events/refusal.js";
import { type Capability, includesCapability, type Policy } from "../events/setup.js";
import type { Identity } from "../events/values.js";
import { type ApprovalObstacle, findRoleObstacle } from "../projections/approval-rules.js";

const OBSTACLE_REFUSALS: Record<ApprovalObstacle, [code: RefusalCode, text: string]> = {
  script: ["forbidden", "is a script. Scripts act only on a source with `unattended: true`."],
  agent: ["forbidden", "is an agent. Agents can only observe and propose, through the MCP tools."],
  viewer: ["forbidden", "is a viewer. Viewers can look and stop; ask an approver."],
  requester: ["self_approval", "made this proposal, so someone else must approve it."],
  already_approved: ["approval", "has approved it already. The second approval must come from someone else."],
};

export function refuseActor({ id }: Identity, obstacle: ApprovalObstacle): Refused {
  const [code, text] = OBSTACLE_REFUSALS[obstacle];
  return refuse(code, `${id} ${text}`);
}

export function requireNonAgent(by: Identity): Refused | undefined {
  return isAgent(by) ? refuseActor(by, "agent") : undefined;
}

export function requireNonViewer(by: Identity): Refused | undefined {
  return by.role === "viewer" ? refuseActor(by, "viewer") : undefined;
}

export function authorizeStop(by: Identity, policy: Policy): Refused | undefined {
  const obstacle = findRoleObstacle(by, policy.unattended);
  return obstacle && obstacle !== "viewer" ? refuseActor(by, obstacle) : undefined;
}

/** Authorizes approve, decline, recover, clear, reset, disturb and change_tool. */
export function authorizeOperatorAction(by: Identity, policy: Policy): Refused | undefined {
  const obstacle = findRoleObstacle(by, policy.unattended);
  return obstacle && refuseActor(by, obstacle);
}

export function requireCapability(policy: Policy, required: Capability): Refused | undefined {
  if (includesCapability(policy.capability, required)) return undefined;
  return refuse("capability", `This source is at the ${policy.capability} level, and that needs ${required}.`);
}
