/** Extracts the input of a decision from its first event. */
import type { RequestContext } from "../decisions/decision.js";
import type { Event } from "../events/events.js";
import type { Stop } from "../events/motion.js";
import { extractStop, STOPS_PER_COMMIT } from "../events/stops.js";

/** Returns the event `offset` positions after the one being replayed. */
export type Peek = (offset: number) => Event | undefined;

/** Undefined unless `event` begins the decision of a request. */
export function extractRequest(event: Event): RequestContext | undefined {
  switch (event.type) {
    case "proposed":
      return { by: event.by, request: { kind: "propose", arguments: event.arguments }, seen: event.seen ?? undefined };
    case "request_refused":
      return { by: event.by, request: event.request, seen: event.seen };
    case "endorsed":
    case "approved": {
      const { by, proposal_id, digest } = event;
      return { by, request: { kind: "approve", arguments: { proposal_id, digest } } };
    }
    case "refused": {
      const { by, proposal_id, note } = event;
      return by && { by, request: { kind: "decline", arguments: { proposal_id, note } } };
    }
    case "stop_cleared":
      return { by: event.by, request: { kind: "clear", arguments: { stop_id: event.stop_id } } };
    case "episode_reset":
      return { by: event.by, request: { kind: "reset", arguments: {} } };
    case "tool_changed":
      return { by: event.by, request: { kind: "change_tool", arguments: { tool: event.tool } } };
    case "disturbed":
      return { by: event.by, request: { kind: "disturb", arguments: event.arguments } };
    default:
      return undefined;
  }
}

/** The stops of one commit. A monitor's stop is not an input: the replay must reproduce it. */
export function peekStops(peek: Peek): Stop[] {
  const stops: Stop[] = [];
  for (let next = peek(0); next?.type === "stop_latched" && next.by !== "monitor"; next = peek(stops.length)) {
    if (stops.push(extractStop(next)) === STOPS_PER_COMMIT) break;
  }
  return stops;
}
