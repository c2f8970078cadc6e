import type { SourceService } from "../bridge/source-service.js";
import { refuse, succeed } from "../events/refusal.js";
import { loadSource } from "../log/load.js";
import type { LogReader } from "../log/log.js";
import { buildObservation } from "../projections/observation.js";
import { buildInbox, buildProposalView, buildSourceStatus } from "../projections/views.js";
import { findProposal } from "./log-search.js";

const refuseAsReadOnly = async () => refuse("forbidden", "This is a recording, which is read-only.");

/** Serves a source's final state without a bridge or runner. Undefined if the source never started. */
export async function openRecordedSource(log: LogReader, id: string): Promise<SourceService | undefined> {
  const { state } = await loadSource(log, id);
  if (!state.data.setup) return undefined;

  return {
    id,
    setup: state.setup,
    getStatus: async () => buildSourceStatus(state),
    listPending: async () => succeed(buildInbox(state)),

    async observe(_by, { proposal_id }) {
      if (proposal_id !== undefined) return refuseAsReadOnly();
      if (!state.data.machine) return refuse("offline", `No simulator ever attached to ${id}.`);

      const { description, observed } = state.machine;
      const { unattended } = state.setup.policy;
      const hold_violations = state.data.stops[0]?.hold_violations;
      const status = { state: state.name, stopped: state.stop !== undefined, hold_violations, unattended };
      return succeed({ ...buildObservation(state, description, observed), ...status, proposals: [] });
    },

    async getProposal(proposal_id) {
      const found = await findProposal(log, state, proposal_id);
      return found
        ? succeed(buildProposalView(found.proposedEvent, found.status))
        : refuse("not_found", `The recording has no proposal ${proposal_id}.`);
    },

    awaitResult: refuseAsReadOnly,
    submit: refuseAsReadOnly,
    stop: refuseAsReadOnly,
  };
}
