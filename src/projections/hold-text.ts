/** The console imports this module, so it must import only types. */
import type { Refusal } from "../events/refusal.js";
import type { LatchedStop } from "../protocol/replies.js";

/** Returns a sentence with a leading space, to append to a message, or "" if the hold violated no limit. */
export function describeHoldViolations(violations: readonly Refusal[] = []): string {
  if (violations.length === 0) return "";
  return ` During the hold, at worst: ${violations.map(({ message }) => message).join("; ")}.`;
}

export function describeStop({ message, hold_violations }: Pick<LatchedStop, "message" | "hold_violations">): string {
  return message + describeHoldViolations(hold_violations);
}
