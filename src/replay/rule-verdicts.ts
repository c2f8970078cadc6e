/** Compares the verdicts of an earlier rules version with those of the current one. */
import type { Event, UncommittedEvent } from "../events/events.js";
import type { Verdict } from "./verdict-change.js";

/** `replayed` is undefined for a `preview_only` request that passes, which produces no event. */
export function compareVerdicts(recorded: Event, replayed: UncommittedEvent | undefined): Verdict | undefined {
  const before = "refusal" in recorded ? recorded.refusal : undefined;
  const now = replayed && "refusal" in replayed ? replayed.refusal : undefined;

  if (now && !before) return { would: replayed?.type === "failed" ? "fail" : "refuse", refusal: now };
  if (before && !now) return { would: recorded.type === "failed" ? "not_fail" : "let_through", refusal: before };
  return undefined;
}
