import type { Event } from "../../events/events.js";
import type { Answer } from "../../events/refusal.js";
import type { Identity } from "../../events/values.js";
import type { Reply, StopReceipt } from "../../protocol/replies.js";
import { isAgent } from "./authorization-rules.js";
import type { Reporter } from "./promises.js";
import type { ReferenceModel } from "./reference-model.js";
import { findUnsafeText } from "./text-rules.js";

/** `kind` is the gate's method. The answer's data is as in `/v1`. */
export interface Call {
  source: string;
  by: Identity;
  kind: string;
  input?: unknown;
  answer: Answer<unknown>;
  isAborted?: boolean | undefined;
}

/** The prefix of the unique `trace_id` of each call that may be aborted. */
export const CANCELLABLE_TRACE = "cancellable-";

const AGENT_CALLS = ["sources", "envelope", "observe", "propose"];
const MUTATING_CALLS = ["propose", "approve", "decline", "stop", "clear", "reset", "disturb", "recover", "change_tool"];
/** Codes that can originate outside the source's owner, or mean that the log is unwritable. */
const UNRECORDED = ["offline", "log_unavailable", "overloaded", "timeout", "not_found", "unauthorized"];
const EVENT_TYPES = { reset: "episode_reset", disturb: "disturbed", change_tool: "tool_changed" };
const MALFORMED = ["bad_arguments", "invalid_value"];
/** Per requester and minute. */
const REFUSAL_QUOTA = 120;
const REFUSAL_QUOTA_BYTES = 512 * 1024;
/** The text of every fault that the fuzzer injects into a simulator or a runner. */
const ERROR_TEXT = /unstable|gave up|cannot be restored|it crashed|it threw/;

/** Checks that the log has an event, with the caller's identity, for each reply. */
export class ReplyChecker {
  /** Counts of events not yet matched to a reply, by actor and type. */
  private readonly unmatched = new Map<string, number>();
  private readonly refusals = new Map<string, number>();
  private readonly refusalBytes = new Map<string, number>();
  /** The `trace_id`s of cancellable calls that have been either filed or cancelled. */
  private readonly settledTraces = new Set<unknown>();
  private readonly answered = new Set<string>();

  constructor(
    private readonly state: ReferenceModel,
    private readonly report: Reporter,
  ) {}

  recordEvent(event: Event, byteCount = 0): void {
    if (event.type === "proposed") this.checkTrace(event.arguments.trace_id);
    if (event.type === "episode_reset" || event.type === "disturbed" || event.type === "tool_changed") {
      this.addUnmatched(`${event.by.id} ${event.type}`, 1);
    }
    if (event.type !== "request_refused") return;

    this.addUnmatched(`${event.by.id} ${event.refusal.code}`, 1);
    this.consumeQuota(event.by);
    this.refusalBytes.set(event.by.id, (this.refusalBytes.get(event.by.id) ?? 0) + byteCount);
  }

  /** `state` must include every event that was stored before the answer. */
  checkReply(call: Call): void {
    const { by, kind, answer } = call;

    const message = answer.ok ? (answer.data as Partial<Reply<"observe">>).proposal?.message : answer.error.message;
    if (isAgent(by) && ERROR_TEXT.test(message ?? "")) this.report(15, `an agent read a simulator's error: ${message}`);

    if (!answer.ok && answer.error.code === "cancelled" && call.isAborted) {
      this.checkTrace((call.input as { trace_id?: string }).trace_id);
    } else if (!answer.ok) {
      const unsafe = findUnsafeText(answer.error);
      if (unsafe) this.report(15, `a refusal has unsafe text: ${unsafe}`);
      if (answer.error.code === "internal") this.report(0, `${kind} had an internal error`);
      if (MUTATING_CALLS.includes(kind)) this.checkRefusal(call, answer.error.code);
    } else if (isAgent(by) && !AGENT_CALLS.includes(kind)) {
      this.report(1, `${by.id} was allowed to ${kind}`);
    } else if (!this.isRecorded(call, answer.data)) {
      this.report(10, `${by.id}'s ${kind} succeeded, but is not in the log`);
    }
  }

  private isRecorded({ source, by, kind, input }: Call, data: unknown): boolean {
    const { proposals, stops } = this.state;
    const entry = proposals.get((data as { proposal_id: string }).proposal_id);

    switch (kind) {
      case "recover":
      case "propose": {
        const { proposal, digest } = data as Reply<"propose">;
        if (!proposal) return true;

        const proposed = proposals.get(proposal.proposal_id)?.proposed;
        if (this.answered.has(proposal.proposal_id) && !getIdempotencyKey(input))
          this.report(3, "two calls got one proposal");
        this.answered.add(proposal.proposal_id);
        return proposed?.digest === digest && proposed.by.id === by.id;
      }
      case "approve": {
        const { digest = entry?.proposed.digest } = (input ?? {}) as { digest?: unknown };
        if (digest !== entry?.proposed.digest) this.report(3, `${by.id} approved with a wrong digest`);
        return entry?.approvers.includes(by.id) ?? false;
      }
      case "decline":
        return entry?.ending?.type === "refused" && entry.ending.by?.id === by.id;
      case "apply":
        return entry?.ending?.type === (data as Reply<"apply">).state;
      case "stop": {
        const isAccurate = (stop: StopReceipt) => stop.source !== source || !stop.recorded || stops.has(stop.stop_id);
        return (data as Reply<"stop">).stops.every(isAccurate);
      }
      case "reset":
      case "disturb":
      case "change_tool":
        return this.addUnmatched(`${by.id} ${EVENT_TYPES[kind]}`, -1) >= 0;
      default:
        return true;
    }
  }

  private checkRefusal({ by, kind, input }: Call, code: string) {
    // A refusal whose write failed also counts against the quota.
    if (code === "log_unavailable") this.consumeQuota(by);
    if (UNRECORDED.includes(code) || MALFORMED.includes(code)) return;
    if ((this.refusals.get(by.id) ?? 0) >= REFUSAL_QUOTA) return;
    if ((this.refusalBytes.get(by.id) ?? 0) >= REFUSAL_QUOTA_BYTES) return;

    // A retry repeats the first answer, and sources may answer one stop differently.
    const key = `${by.id} ${code}`;
    const recorded =
      getIdempotencyKey(input) || kind === "stop" ? this.unmatched.has(key) : this.addUnmatched(key, -1) >= 0;
    if (!recorded) this.report(10, `${by.id}'s refusal for ${code} is not in the log`);
  }

  private checkTrace(trace_id: string | undefined) {
    if (!trace_id?.startsWith(CANCELLABLE_TRACE)) return;
    if (this.settledTraces.has(trace_id)) this.report(10, "a call was both filed and answered as cancelled");
    this.settledTraces.add(trace_id);
  }

  private consumeQuota({ id }: Identity) {
    this.refusals.set(id, (this.refusals.get(id) ?? 0) + 1);
  }

  private addUnmatched(key: string, change: number): number {
    const count = (this.unmatched.get(key) ?? 0) + change;
    this.unmatched.set(key, count);
    return count;
  }
}

function getIdempotencyKey(input: unknown): unknown {
  return (input as { idempotency_key?: unknown } | null | undefined)?.idempotency_key;
}
