import type { Description, Readings } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { Refusal } from "../events/refusal.js";
import { getJointLimits } from "../events/target-limits.js";
import type { ValidationIssue } from "../protocol/validation.js";
import { buildLimitBounds, checkReadings } from "./bounds.js";
import { findLimit, LIMITS } from "./limits/index.js";
import { createIssue, joinIds } from "./limits/limit.js";
import { validateOffsetEnvelope } from "./offset-validation.js";

/** Reports why `envelope` cannot be enforced on the device. Paths are relative to the envelope. */
export function validateEnvelope(envelope: Envelope, description: Description, home: Readings): ValidationIssue[] {
  if (envelope.observe_only) return [];
  if (description.free_running) return validateOffsetEnvelope(envelope, description, home);

  const issues = [
    ...validateTargets(envelope, description),
    ...validateCommands(envelope, description),
    ...Object.values(LIMITS).flatMap((limit) => limit.validate?.(envelope, description) ?? []),
  ];
  if (issues.length > 0) return issues;

  const violation = checkReadings(buildLimitBounds(envelope, description), home);
  return violation ? [describeStartViolation(violation)] : [];
}

/** Converts a violation in the starting pose into an issue at the envelope key that sets the limit. */
export function describeStartViolation({ code, part = "", bodies, message }: Refusal): ValidationIssue {
  const pair = JSON.stringify([bodies?.toSorted()]);
  const advice = `. Add \`exclude: ${pair}\` beside \`model\` if the two overlap, or list them under \`contacts.allowed\``;
  return createIssue(
    findLimit(code)?.getEnvelopePath(part) ?? [],
    `excludes the starting pose, where ${message}${code === "contact" ? advice : ""}`,
  );
}

function validateTargets(envelope: Envelope, { joints }: Description): ValidationIssue[] {
  const servos = joints.filter(({ drive }) => drive === "servo");
  const issues = Object.entries(envelope.targets).flatMap(([id, limits]) => {
    if (!("pos_min" in limits)) return createIssue(["targets", id], "has a tool's limits, and the model has no tools");
    if (joints.some((joint) => joint.id === id)) return [];
    return createIssue(["targets", id], `is not a joint of the model. Its servos are: ${joinIds(servos) || "none"}`);
  });

  const unlisted = joinIds(servos.filter(({ id }) => !getJointLimits(envelope, id)));
  if (unlisted) issues.push(createIssue(["targets"], `must list every joint that can be moved, and lacks ${unlisted}`));
  return issues;
}

function validateCommands(envelope: Envelope, { tool, joints }: Description): ValidationIssue[] {
  const { allowed_commands } = envelope;
  const grippers = joints.filter(({ drive }) => drive === "gripper");
  const messages: string[] = [];

  if (allowed_commands.includes("move_to_pose") && !tool) {
    messages.push("has move_to_pose, but the model has no tool point on an arm");
  }
  if (allowed_commands.includes("set_gripper") && !grippers.some(({ id }) => getJointLimits(envelope, id))) {
    const cause = grippers[0] ? `\`targets\` does not list ${joinIds(grippers)}` : "the model has no gripper";
    messages.push(`has set_gripper, but ${cause}`);
  }
  return messages.map((message) => createIssue(["allowed_commands"], message));
}
