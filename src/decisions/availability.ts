import { type Refused, refuse } from "../events/refusal.js";
import type { SourceState } from "../projections/source-state.js";

export function requireOnline(state: SourceState): Refused | undefined {
  if (state.name !== "offline") return undefined;
  return refuse("offline", `The simulator of ${state.data.source} is not connected. Try again when it is back.`);
}

export function requireNoStop(state: SourceState): Refused | undefined {
  const [stop] = state.data.stops;
  if (!stop) return undefined;
  const cause = `${state.data.source} was stopped by ${stop.by} (${stop.code})`;
  return refuse("stopped", `${cause}. Nothing moves until a person clears the stop; an agent cannot.`);
}

export function requireNoMotion(state: SourceState): Refused | undefined {
  const id = state.data.run?.proposal_id ?? state.proposals.getActive()?.proposedEvent.proposal_id;
  if (!id) return undefined;
  return refuse("busy", `${state.data.source} is carrying out ${id}. Wait for it to end, observe, then try again.`);
}

export function requireIdle(state: SourceState): Refused | undefined {
  return requireNoStop(state) ?? requireOnline(state) ?? requireNoMotion(state);
}
