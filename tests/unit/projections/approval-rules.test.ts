import { expect, test } from "vitest";
import { findApprovalObstacle } from "../../../src/projections/approval-rules.js";

const VIEW = { requested_by: "person:ana", approvals: [{ by: "person:ben", at: 0 }] };

test.each([
  ["script:ci", "approver", false, "script"],
  ["script:ci", "approver", true, undefined],
  ["agent:planner", "approver", true, "agent"],
  ["person:vic", "viewer", false, "viewer"],
  ["person:ANA", "approver", false, "requester"],
  ["person:Ben", "approver", false, "already_approved"],
  ["person:cy", "approver", false, undefined],
] as const)("%s as %s, with unattended %s, has the approval obstacle %s", (id, role, unattended, expected) => {
  expect(findApprovalObstacle({ id, role }, { ...VIEW, unattended })).toBe(expected);
});
