import { computed, signal } from "@preact/signals";
import type { Event } from "../../src/events/events.js";
import type { Proposal } from "../../src/events/proposal.js";
import type { ProposalView, Reply, SourceStatus } from "../../src/protocol/replies.js";

export type PendingProposal = Proposal & Pick<ProposalView, "preview" | "approvals" | "approvals_needed">;

export const sources = signal<SourceStatus[]>([]);
export const stoppedSources = computed(() => sources.value.filter(({ stopped }) => stopped));
/** Sources that have left the cell with an uncleared stop. */
export const removedSources = signal<SourceStatus[]>([]);

export const findSource = (sourceId: string) => sources.value.find(({ id }) => id === sourceId);

/** Pending proposals by id, oldest first. */
export const inbox = signal<ReadonlyMap<string, PendingProposal>>(new Map());

/** The server's clock, in epoch seconds. */
export const now = signal(Date.now() / 1000);

const listeners = new Set<(events: Event[] | "gap") => void>();

/** `listener` receives new events, or `gap` if some may have been missed. Returns an unsubscribe function. */
export function subscribeToEvents(listener: (events: Event[] | "gap") => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function applyStatus(status: Reply<"status">): void {
  sources.value = status.sources;
  removedSources.value = status.removed_sources ?? [];
}

export function resetCellState(status: Reply<"status">, pending: ProposalView[]): void {
  applyStatus(status);
  inbox.value = new Map(pending.map((each) => [each.proposal_id, each]));
  for (const listener of listeners) listener("gap");
}

/** Idempotent, because `events` may overlap the state passed to `resetCellState`. */
export function applyEvents(events: Event[]): void {
  const waiting = new Map(inbox.value);

  for (const event of events) {
    if (event.type === "proposed") {
      const { proposal, preview, approvals_needed } = event;
      waiting.set(event.proposal_id, { ...proposal, preview, approvals_needed, approvals: [] });
    } else if (event.type === "endorsed") {
      const endorsed = waiting.get(event.proposal_id);
      if (endorsed) waiting.set(event.proposal_id, { ...endorsed, approvals: [{ by: event.by.id, at: event.at }] });
    } else if (event.type === "approved" || event.type === "refused") {
      waiting.delete(event.proposal_id);
    }
  }

  inbox.value = waiting;
  for (const listener of listeners) listener(events);
}
