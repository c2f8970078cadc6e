import type { Event, EventByType } from "../../events/events.js";
import type { Policy } from "../../events/setup.js";
import type { Identity } from "../../events/values.js";
import type { Reporter } from "./promises.js";
import type { ProposalRecord, ReferenceModel } from "./reference-model.js";

/** The only events that an agent may cause. */
const AGENT_EVENTS = ["proposed", "request_refused", "refusals_counted"];

export function isAgent({ id, role }: Identity): boolean {
  return id.startsWith("agent:") || role === "agent";
}

export function mayStop(policy: Policy | undefined, by: Identity): boolean {
  return !isAgent(by) && (by.id.startsWith("person:") || policy?.unattended === true);
}

/** Like every rule, this sees `state` as it was before `event`. */
export function checkAuthorization(state: ReferenceModel, event: Event, report: Reporter): void {
  const { unattended } = (event.type === "source_started" ? event.setup : state.setup).policy;
  if (unattended !== (event.unattended ?? false))
    report(2, `${event.type} has unattended ${event.unattended}; expected ${unattended}`);

  if ("by" in event && event.by !== undefined && !AGENT_EVENTS.includes(event.type)) {
    if (typeof event.by === "object") checkActor(state, event.type, event.by, report);
    else if (event.by.startsWith("agent:")) report(1, `${event.by} stopped the machine`);
  }

  if (event.type !== "endorsed" && event.type !== "approved") return;
  const entry = state.proposals.get(event.proposal_id);
  if (entry) checkApproval(state, entry, event, report);
}

function checkActor(state: ReferenceModel, type: string, by: Identity, report: Reporter) {
  if (isAgent(by)) report(1, `the log has ${type} by ${by.id}`);
  else if (by.role !== "approver" || !mayStop(state.setup.policy, by)) {
    report(type === "stop_cleared" ? 9 : 2, `the log has ${type} by ${by.id}, who is not authorized`);
  }
}

function checkApproval(
  state: ReferenceModel,
  entry: ProposalRecord,
  event: EventByType<"endorsed" | "approved">,
  report: Reporter,
) {
  const { proposal_id: id, by } = event;
  const { proposed, approvers } = entry;
  const isSameActor = (other: string) => other.toLowerCase() === by.id.toLowerCase();

  if (isSameActor(proposed.by.id)) report(2, `${by.id} approved their own ${id}`);
  if (approvers.some(isSameActor)) report(2, `${by.id} approved ${id} twice`);
  if (event.type === "approved" && approvers.length + 1 < state.setup.policy.approvals) {
    report(2, `${id} has 1 approval; expected 2`);
  }

  if (entry.stage !== "waiting") report(3, `${id} was approved in stage ${entry.stage}`);
  if (event.digest !== proposed.digest) report(3, `${id} was approved with another digest`);

  const ageMs = event.at - proposed.at;
  if (ageMs > state.setup.policy.proposal_ttl_s * 1000 + 1 || entry.isAgeUnknown || state.isClockSetBack(event)) {
    report(3, `${id} was approved after its expiry`);
  }
  if (state.isStopped) report(9, `${id} was approved during a stop`);
}
