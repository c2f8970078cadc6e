import type { UncommittedEvent } from "../events/events.js";
import type { Stop } from "../events/motion.js";
import type { RefusalCode } from "../events/refusal.js";
import type { LiveProposal } from "../projections/live-proposal.js";
import type { SourceState } from "../projections/source-state.js";

function refuseProposals(proposals: LiveProposal[], code: RefusalCode, message: string): UncommittedEvent[] {
  return proposals.map(({ proposedEvent }) => ({
    type: "refused",
    proposal_id: proposedEvent.proposal_id,
    refusal: { code, message },
  }));
}

/** Every change of revision makes the pending proposals stale. */
export function refuseStaleProposals(state: SourceState, cause: string, except?: LiveProposal): UncommittedEvent[] {
  const others = state.proposals.listPending().filter((proposal) => proposal !== except);
  return refuseProposals(others, "stale", `Its preview no longer holds, because ${cause}. Observe and propose again.`);
}

/** A clock that was set back leaves a proposal's age unknown, so that counts as expired too. */
export function hasExpired(state: SourceState, { proposedEvent }: LiveProposal, now: number): boolean {
  return (
    now / 1000 >= proposedEvent.proposal.expires_at ||
    state.isClockSetBack(now) ||
    proposedEvent.seq < state.data.set_back_seq
  );
}

export function decideExpiry(state: SourceState, now: number): UncommittedEvent[] {
  const expired = state.proposals.listPending().filter((proposal) => hasExpired(state, proposal, now));
  return refuseProposals(expired, "expired", "It was not approved in time. Observe and propose again.");
}

/** Latches each stop, and revokes every approval that has not yet become a motion. */
export function decideStops(state: SourceState, stops: readonly Stop[]): UncommittedEvent[] {
  const [first] = stops;
  if (!first) return [];

  const approved = [...state.proposals.live.values()].filter(
    ({ status }) => status.approvals.length > 0 && status.state !== "applying",
  );
  // A proposal that waits in a backup may have been declined or carried out since.
  const isRestore = stops.some(({ code }) => code === "restored");
  return dropDuplicateEndings([
    ...stops.map((stop): UncommittedEvent => ({ type: "stop_latched", ...stop })),
    ...refuseProposals(approved, "revoked", `Its approval was taken back by a stop from ${first.by}.`),
    ...(isRestore ? refuseStaleProposals(state, "the log was restored from a backup") : []),
  ]);
}

/** Keeps only the first event that ends each proposal. */
export function dropDuplicateEndings(events: UncommittedEvent[]): UncommittedEvent[] {
  const endedIds = new Set<string>();
  return events.filter((event) => {
    if (event.type !== "refused" && event.type !== "stopped") return true;
    return !endedIds.has(event.proposal_id) && endedIds.add(event.proposal_id);
  });
}
