import type { Description, Readings } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import { getToolLimits } from "../events/target-limits.js";
import type { ValidationIssue } from "../protocol/validation.js";
import { isWithin } from "./interval.js";

const OFFSET_ENVELOPE_KEYS = [
  "envelope_version",
  "on_violation",
  "observe_only",
  "allowed_commands",
  "targets",
  "rate",
  "episode",
];

/** Reports why `envelope` cannot be enforced on a free-running device. Paths are relative to the envelope. */
export function validateOffsetEnvelope(
  envelope: Envelope,
  { adapter, tools = [] }: Description,
  home: Readings,
): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  const addIssue = (path: string[], message: string) => issues.push({ path, message, structural: false });

  if (tools.length === 0) {
    addIssue(["targets"], `cannot be given: this ${adapter} source can only be observed, so leave its envelope out`);
    return issues;
  }

  for (const id of Object.keys(envelope.targets)) {
    const limits = getToolLimits(envelope, id);
    const offset = home.offsets?.[tools.indexOf(id)];

    if (!tools.includes(id))
      addIssue(["targets", id], `is not a tool of the model. Its tools are: ${tools.join(", ")}`);
    else if (!limits) addIssue(["targets", id], "is a tool, and needs offset_min, offset_max, step_max and min_gap_s");
    else if (typeof offset === "number" && !isWithin(offset, limits.offset_min, limits.offset_max)) {
      addIssue(["targets", id], `excludes the starting offset, ${offset} um`);
    }
  }

  const unlisted = tools.filter((id) => !Object.hasOwn(envelope.targets, id));
  if (unlisted.length > 0) addIssue(["targets"], `must list every tool, and lacks ${unlisted.join(", ")}`);

  for (const [key, limit] of Object.entries(envelope)) {
    if (limit !== undefined && !OFFSET_ENVELOPE_KEYS.includes(key))
      addIssue([key], "cannot be checked: a tool offset moves nothing");
  }
  return issues;
}
