import { isAgent } from "../events/actors.js";
import type { Event } from "../events/events.js";
import type { Answer } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import type { Reply } from "../protocol/replies.js";

const SEE_A_PERSON = "A person can see the cause.";

/** The codes whose messages can quote an error of an adapter, a runner or a store, with what an agent reads instead. */
const FIXED_MESSAGES = new Map<string | null, string>([
  ["prediction_invalid", `The dry run cannot be trusted, so nothing moved. ${SEE_A_PERSON}`],
  ["fault", `The simulator failed, so the machine was held. ${SEE_A_PERSON}`],
  ["interrupted", `The move was interrupted, so the machine was held. ${SEE_A_PERSON}`],
  ["log_unavailable", `The log cannot be used, so nothing moves. ${SEE_A_PERSON}`],
]);

/** Removes error text from an answer to an agent, since it can contain paths and secrets. */
export function redactAnswer<Data>(by: Identity, answer: Answer<Data>): Answer<Data> {
  if (!isAgent(by)) return answer;
  if (!answer.ok) return { ok: false, error: redactMessage(answer.error) };

  const { proposal } = answer.data as Partial<Reply<"observe">>;
  return proposal?.message ? { ok: true, data: { ...answer.data, proposal: redactMessage(proposal) } } : answer;
}

/** The simulator's error in `event`, if any, for the process log. The bridge logs its own stops when it raises them. */
export function getFaultText(event: Event): string | undefined {
  if ("refusal" in event) return event.refusal.code === "prediction_invalid" ? event.refusal.message : undefined;
  if (event.type === "came_to_rest") return event.fault;
  return event.type === "stop_latched" && event.by === "runner" && event.code === "fault" ? event.message : undefined;
}

function redactMessage<Outcome extends { code: string | null }>(outcome: Outcome): Outcome {
  const message = FIXED_MESSAGES.get(outcome.code);
  return message ? { ...outcome, message } : outcome;
}
