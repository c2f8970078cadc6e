import { sha256 } from "../../events/digest.js";
import type { Event } from "../../events/events.js";
import type { StoredEvent } from "../../log/log.js";
import { checkAuthorization } from "./authorization-rules.js";
import { JobChecker } from "./job-checker.js";
import { checkMotion, getHoldCause } from "./motion-rules.js";
import type { Finding, Reporter } from "./promises.js";
import { checkProposals } from "./proposal-rules.js";
import { ReferenceModel } from "./reference-model.js";
import { ReplyChecker } from "./reply-checker.js";
import { checkInvalidatedEnded, checkStops, getStopCause } from "./stop-rules.js";
import { findUnsafeText, mayContainUnsafeText } from "./text-rules.js";
import { checkTools } from "./tool-rules.js";

const MAX_EVENT_BYTES = 1 << 20;
/** Events that share a commit with their cause. Any other starts a new commit. */
const CONSEQUENCES = ["stop_latched", "refused", "stopped", "verified", "failed"];

/**
 * Checks one source's log against the promises. It deliberately shares no rule, state machine or projection with the
 * production code.
 */
export class SourceChecker {
  readonly state = new ReferenceModel();
  readonly replies: ReplyChecker;
  readonly jobs: JobChecker;
  /** False once an unrecorded load has been injected into the real simulator. */
  matchesTwin = true;

  private hash = "0".repeat(64);
  private requiredStop: [promise: number, cause: string] | undefined;
  private requiredHold: string | undefined;

  constructor(
    readonly source: string,
    private readonly findings: Finding[],
  ) {
    this.replies = new ReplyChecker(this.state, this.addFinding);
    this.jobs = new JobChecker(this.state, this.addFinding);
  }

  readonly addFinding: Reporter = (promise, message) => {
    this.findings.push({ promise, source: this.source, seq: this.state.seq, message });
  };

  /** Must be called with each event of the source, in order. */
  checkEvent({ seq, hash, text }: StoredEvent): Event {
    const { state, addFinding } = this;
    const event: Event = JSON.parse(text);

    if (event.type !== "hold_began" && !CONSEQUENCES.includes(event.type))
      this.endCommit(event.type === "came_to_rest");
    const isChained = seq === state.seq + 1 && event.seq === seq && hash === sha256(this.hash + text);
    state.seq = seq;
    this.hash = hash;

    if (!isChained) addFinding(10, "the event breaks the hash chain");
    if (text.length > MAX_EVENT_BYTES) addFinding(14, `the event has ${text.length} bytes`);
    const unsafe = mayContainUnsafeText(text) && findUnsafeText(event);
    if (unsafe) addFinding(15, `${event.type} has unsafe text: ${unsafe}`);

    checkAuthorization(state, event, addFinding);
    checkProposals(state, event, addFinding);
    checkMotion(state, event, this.matchesTwin, addFinding);
    checkStops(state, event, addFinding);
    checkTools(state, event, addFinding);
    this.trackRequirements(event);

    state.apply(event);
    this.replies.recordEvent(event, text.length);
    this.jobs.resetBudget();
    return event;
  }

  /** Checks that every required follow-up event is present. Call it at the end of a commit. */
  endCommit(onlyHold = false): void {
    if (this.requiredHold) this.addFinding(5, `${this.requiredHold}, and the machine was not held`);
    if (onlyHold) return;

    if (this.requiredStop) this.addFinding(this.requiredStop[0], `no stop was latched after ${this.requiredStop[1]}`);
    checkInvalidatedEnded(this.state, this.addFinding);
    this.requiredHold = undefined;
    this.requiredStop = undefined;
  }

  private trackRequirements(event: Event) {
    const { state } = this;

    if (event.type === "stop_latched") this.requiredStop = undefined;
    else if (event.type === "hold_began") this.requiredHold = undefined;
    else if (event.type !== "slice_applied") this.requiredStop ??= getStopCause(state, event);
    else if (!state.motion?.hold) this.requiredHold = getHoldCause(state, event);
  }
}
