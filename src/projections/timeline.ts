import type { Event } from "../events/events.js";
import { formatExcerpt } from "../protocol/validation.js";
import { describeCommand, describeLoad } from "./command-text.js";
import { describeHoldViolations } from "./hold-text.js";

/** Whether a timeline omits the event by default. */
export function isRoutineEvent({ type }: Event): boolean {
  return type === "slice_applied" || type === "ticked" || type === "checkpointed";
}

/** Formats `event` as one line of text. */
export function describeEvent(event: Event): string {
  switch (event.type) {
    case "source_started": {
      const { policy, envelope_digest, model_sha256 } = event.setup;
      return `started at ${policy.capability}, with envelope ${abbreviateHash(envelope_digest)} and model ${abbreviateHash(model_sha256)}`;
    }
    case "source_interrupted":
      return `interrupted (${event.code}): ${event.message}`;
    case "runner_attached": {
      const { adapter, engine_version, model_id } = event.description;
      const discarded =
        event.discarded_steps === 0 ? "" : `; unrecorded steps discarded: ${event.discarded_steps ?? "all"}`;
      return `attached ${model_id} on ${adapter} ${engine_version}${event.new_episode ? ", in a new episode" : ""}${discarded}`;
    }
    case "source_shut_down":
      return "shut down in order";
    case "checkpointed":
      return `checkpoint ${abbreviateHash(event.state_sha256)}`;

    case "proposed": {
      const { reason } = event.proposal;
      const reasonText = reason ? `; their reason, unverified: ${JSON.stringify(reason)}` : "";
      return `${event.by.id} proposed ${event.proposal_id}: ${describeCommand(event.proposal)}${reasonText}`;
    }
    case "endorsed":
      return `${event.by.id} gave the first approval of ${event.proposal_id} (digest ${abbreviateHash(event.digest)})`;
    case "approved":
      return `${event.by.id} approved ${event.proposal_id} (digest ${abbreviateHash(event.digest)})`;
    case "dry_run_checked":
      return `${event.proposal_id} passed ${event.reused ? "its second check, its preview being of this very state" : "a fresh dry run"}`;
    case "move_started":
      return `${event.proposal_id} started moving`;
    case "recommended":
      return `${event.proposal_id} ended as a recommendation`;
    case "refused": {
      const note = event.note ? ` Their note: ${JSON.stringify(event.note)}` : "";
      return `${event.proposal_id} refused (${event.refusal.code}): ${event.refusal.message}${note}`;
    }
    case "verified":
      return `${event.proposal_id} verified`;
    case "failed":
      return `${event.proposal_id} failed (${event.refusal.code}): ${event.refusal.message}`;
    case "stopped":
      return `${event.proposal_id} stopped (${event.code}): ${event.message}`;

    case "slice_applied":
      return `${event.proposal_id} reached step ${event.step} (state ${abbreviateHash(event.state_hash)})`;
    case "disturbance_began":
      return `the disturbance of event ${event.id} acts from step ${event.from_step}`;
    case "hold_began":
      return `began to hold at step ${event.step}, for ${event.stop_id}`;
    case "came_to_rest": {
      const caveat = event.abandoned ?? event.fault ?? (event.moving && `still moving: ${event.moving.join(", ")}`);
      const text = `${event.settled ? "came to rest" : "stands"} at step ${event.snapshot.step}${caveat ? `: ${caveat}` : ""}`;
      return event.hold_violations ? `${text}.${describeHoldViolations(event.hold_violations)}` : text;
    }

    case "ticked": {
      const changed = event.changed_tools ? `took a new ${event.changed_tools.join(", ")} and ` : "";
      return `${changed}ran to step ${event.snapshot.step} (state ${abbreviateHash(event.snapshot.hash)})`;
    }
    case "tool_changed":
      return `${event.by.id} changed ${event.tool}`;

    case "stop_latched":
      return `STOP ${event.stop_id} by ${event.by} (${event.code}): ${event.message}`;
    case "stop_cleared":
      return `${event.by.id} cleared ${event.stop_id}`;
    case "episode_reset":
      return `${event.by.id} reset the episode`;
    case "disturbed":
      return `${event.by.id} set a disturbance: ${describeLoad(event.disturbance.load)}`;

    case "request_refused": {
      const kind = event.request.kind === "malformed" ? event.request.intended : event.request.kind;
      const argumentsText =
        event.request.kind === "malformed" ? event.request.text : formatExcerpt(event.request.arguments, 300);
      const refusal = `${event.by.id} asked to ${kind} and was refused (${event.refusal.code}): ${event.refusal.message}`;
      return argumentsText === "{}" ? refusal : `${refusal} They sent: ${argumentsText}`;
    }
    case "refusals_counted": {
      const counts = Object.entries(event.counts).map(([code, count]) => `${count} ${code}`);
      return `${event.by} had further refusals within a minute: ${counts.join(", ")}`;
    }
  }
}

function abbreviateHash(hash: string): string {
  return hash.slice(0, 12);
}
