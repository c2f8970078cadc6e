import { type Refused, refuse } from "../events/refusal.js";
import { sanitizeText } from "../events/values.js";
import { CorruptLogError } from "../log/log.js";

const REFUSAL_CODES = {
  closed: "offline",
  ownership_lost: "offline",
  corrupt_log: "log_unavailable",
  internal_error: "internal",
} as const;

export interface TerminationReason {
  cause: keyof typeof REFUSAL_CODES;
  /** Visible to all callers, agents included. */
  message: string;
  /** For the process log only. */
  stack?: string | undefined;
}

export const CLOSING: TerminationReason = { cause: "closed", message: "The bridge is shutting down." };
export const CLOSED: TerminationReason = { cause: "closed", message: "The bridge has shut down." };
export const OWNERSHIP_LOST: TerminationReason = {
  cause: "ownership_lost",
  message: "Another node has taken this source over.",
};

export function classifyFatalError(error: unknown): TerminationReason {
  if (error instanceof CorruptLogError) return { cause: "corrupt_log", message: error.message };
  const { stack } = error as Error;
  return { cause: "internal_error", message: "The bridge failed. Its process log says why.", stack };
}

export function buildTerminationRefusal({ cause, message }: TerminationReason): Refused {
  return refuse(REFUSAL_CODES[cause], sanitizeText(message));
}

/** Returns true if no other bridge will resume the source. */
export function isFatalTermination({ cause }: TerminationReason): boolean {
  return cause === "corrupt_log" || cause === "internal_error";
}
