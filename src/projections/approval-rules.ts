/** Who may approve. The gate decides with these functions and the console explains with them, so they load no schema. */
import { isAgent, isSameActor } from "../events/actors.js";
import type { Identity } from "../events/values.js";
import type { ProposalView } from "../protocol/replies.js";

export type RoleObstacle = "script" | "agent" | "viewer";
export type ApprovalObstacle = RoleObstacle | "requester" | "already_approved";

/** Returns why `by` may take no operator action on a source whose policy has this `unattended`. */
export function findRoleObstacle(by: Identity, unattended: boolean): RoleObstacle | undefined {
  if (by.id.startsWith("script:") && !unattended) return "script";
  if (isAgent(by)) return "agent";
  return by.role === "viewer" ? "viewer" : undefined;
}

export function findApprovalObstacle(
  by: Identity,
  { requested_by, approvals, unattended }: Pick<ProposalView, "requested_by" | "approvals" | "unattended">,
): ApprovalObstacle | undefined {
  const roleObstacle = findRoleObstacle(by, unattended);
  if (roleObstacle) return roleObstacle;
  if (isSameActor(requested_by, by.id)) return "requester";
  return approvals.some((approval) => isSameActor(approval.by, by.id)) ? "already_approved" : undefined;
}

/** Whether the next approval is the last that is needed. It is the guard of the proposal machine's `approved`. */
export function isFinalApproval(missingApprovalCount: number): boolean {
  return missingApprovalCount <= 1;
}
