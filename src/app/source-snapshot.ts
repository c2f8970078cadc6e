import { buildObservation } from "../projections/observation.js";
import type { SourceState } from "../projections/source-state.js";
import { buildInbox, buildSourceStatus } from "../projections/views.js";

export type SourceSnapshot = ReturnType<typeof buildSourceSnapshot>;

/** Builds the state that `replay --until` reports. */
export function buildSourceSnapshot(state: SourceState) {
  const { at, machine } = state.data;
  const observation = machine && buildObservation(state, machine.description, machine.observed);
  return { at, status: buildSourceStatus(state), observation, pending: buildInbox(state) };
}
