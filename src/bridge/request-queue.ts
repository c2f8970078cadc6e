import type { Decision, RequestContext } from "../decisions/decision.js";
import { isAgent } from "../events/actors.js";
import type { Event } from "../events/events.js";
import type { Answer } from "../events/refusal.js";

export const MAX_QUEUED_PER_REQUESTER = 64;
/** Beyond this many requests, a lane takes only the first of each requester, from up to as many requesters. */
const MAX_QUEUED_PER_LANE = 512;

export type RequestOutcome =
  { kind: "recorded"; events: Event[] } | Extract<Decision, { kind: "previewed" | "repeated" }>;

export interface QueuedRequest {
  context: RequestContext;
  resolve(answer: Answer<RequestOutcome>): void;
}

/** Each requester's requests, oldest first. The requester whose turn is next comes first. */
type Lane = Map<string, QueuedRequest[]>;

export function isRecovery({ by, request }: RequestContext): boolean {
  return request.kind === "propose" && request.arguments.command === "recover" && !isAgent(by);
}

/** Three lanes in order of priority: operator actions, recoveries, the rest. In each, requesters take turns. */
export class RequestQueue {
  private readonly lanes: [actions: Lane, recoveries: Lane, proposals: Lane] = [new Map(), new Map(), new Map()];

  get isEmpty(): boolean {
    return this.lanes.every(({ size }) => size === 0);
  }

  /** Returns false if the lane, or the requester's quota in it, is full. */
  enqueue(queued: QueuedRequest): boolean {
    const lane = this.getLane(queued);
    const own = lane.get(queued.context.by.id) ?? [];
    const laneCount = own.length > 0 ? lane.values().reduce((sum, { length }) => sum + length, 0) : lane.size;
    if (own.length >= MAX_QUEUED_PER_REQUESTER || laneCount >= MAX_QUEUED_PER_LANE) return false;

    lane.set(queued.context.by.id, [...own, queued]);
    return true;
  }

  /** A request that is not ready blocks only its requester's later ones in the same lane. */
  findNext(isReady: (queued: QueuedRequest) => boolean): QueuedRequest | undefined {
    const heads = this.lanes.values().flatMap((lane) => lane.values().map(([first]) => first as QueuedRequest));
    return heads.find(isReady);
  }

  /** Removes the next request, and ends its requester's turn. */
  dequeue(isReady: (queued: QueuedRequest) => boolean): QueuedRequest | undefined {
    const next = this.findNext(isReady);
    if (next) this.remove(next);
    return next;
  }

  requeue(queued: QueuedRequest): void {
    this.getLane(queued).getOrInsert(queued.context.by.id, []).unshift(queued);
  }

  /** Moves the requester behind the others. Returns false if `queued` is not in the queue. */
  remove(queued: QueuedRequest): boolean {
    const lane = this.getLane(queued);
    const requester = queued.context.by.id;
    const own = lane.get(requester);
    if (!own?.includes(queued)) return false;

    lane.delete(requester);
    if (own.length > 1) lane.set(requester, own.toSpliced(own.indexOf(queued), 1));
    return true;
  }

  drain(): QueuedRequest[] {
    const drained = this.lanes.flatMap((lane) => [...lane.values()].flat());
    for (const lane of this.lanes) lane.clear();
    return drained;
  }

  private getLane({ context }: QueuedRequest): Lane {
    const [actions, recoveries, proposals] = this.lanes;
    if (isRecovery(context)) return recoveries;
    return context.request.kind === "propose" || isAgent(context.by) ? proposals : actions;
  }
}
