import type { Margin } from "../../src/events/proposal.js";
import { describeStop } from "../../src/projections/hold-text.js";
import type { LatchedStop, ProposalState, SourceStatus } from "../../src/protocol/replies.js";
import { formatAmount } from "./numbers.js";

export type StatusLabel = [text: string, tone: "neutral" | "pending" | "active" | "success" | "danger"];

export const PROPOSAL_STATES: Record<ProposalState, StatusLabel> = {
  proposed: ["Waiting", "pending"],
  approved: ["Approved", "active"],
  dryRunChecked: ["Checked", "active"],
  applying: ["Moving", "active"],
  verified: ["Verified", "success"],
  recommended: ["Recommended", "success"],
  failed: ["Failed", "danger"],
  stopped: ["Stopped", "danger"],
  refused: ["Refused", "neutral"],
};

/** "Held" requires `at_rest`. */
export function getSourceStateLabel({ state, stopped, at_rest, capability }: SourceStatus): StatusLabel {
  if (state === "offline") return [stopped ? "Stopped, offline" : "Offline", "danger"];
  if (stopped) return [at_rest ? "Held" : "Stopping", "danger"];
  if (capability === "observe" || capability === "analyse") return ["Observed", "neutral"];
  return state === "moving" ? ["Moving", "active"] : ["Idle", "neutral"];
}

export function formatMargin({ margin, unit }: Margin): string {
  const size = Math.abs(margin);
  const text =
    unit === "m" && size < 0.1
      ? formatAmount(1000 * size, "mm", size < 0.001 ? 3 : 1)
      : formatAmount(size, unit, size < 0.01 ? 6 : 3);
  return `${text} ${margin < 0 ? "past the limit" : "to spare"}`;
}

/** A stop without a reason has a default `message` that only repeats `by`. */
export function formatStopReason({ by, message, hold_violations }: LatchedStop): string {
  return describeStop({ message: message === `${by} stopped it.` ? "No reason was given." : message, hold_violations });
}
