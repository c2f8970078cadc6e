import type { Snapshot } from "../events/description.js";
import { type Event, type EventType, RULES_VERSION, type UncommittedEvent } from "../events/events.js";
import { roundToMillionth } from "../events/values.js";
import { foldEvent } from "../log/load.js";
import type { SourceState } from "../projections/source-state.js";
import { formatExcerpt } from "../protocol/validation.js";
import { Decider, type ReplayedDecision } from "./decider.js";
import { type Difference, findFirstDifference } from "./difference.js";
import type { Engine, NoEngine } from "./engine.js";
import type { Peek } from "./inputs.js";
import type { StepHook } from "./motion-replay.js";
import { compareVerdicts } from "./rule-verdicts.js";
import { buildVerdictChange, repeatDisturbedMotion, type Verdict, type VerdictChange } from "./verdict-change.js";

const MAX_LISTED_RULE_CHANGES = 100;
/** The events that record a state. No rules version changes them, except in what they measure or conclude. */
const STATE_EVENTS = new Set<EventType>(["slice_applied", "ticked", "came_to_rest"]);
/** Event format 1 cannot record these. */
const FORMAT_2_FIELDS = { hold_violations: undefined, moving: undefined };

export interface Divergence extends Difference {
  seq: number;
  /** The recorded event's type, or null if the log ends inside a decision. */
  type: EventType | null;
  message: string;
}

export interface SourceReport {
  source: string;
  /** The first and the last replayed event. */
  from: number;
  to: number;
  /** Slices and ticks whose recomputed state matched, and their simulated time. */
  slices: number;
  sim_time_s: number;
  divergence?: Divergence;
  /** Why some physics could not be run, and how many events were accepted as recorded. */
  obstacles: string[];
  unchecked: number;
  /** Set for an observe-only feed, whose readings are inputs. */
  feed?: true;
  /** Requests and moves that the current rules version would end otherwise than the recorded one did. */
  verdict_changes: VerdictChange[];
  /** Decisions that were made under another rules version and differ under the current one. */
  rule_changes: { count: number; first: Divergence[] };
}

/** Compares each of one source's events with what the production code decides. */
export class SourceReplay {
  readonly report: SourceReport;
  private readonly decider: Decider;
  /** The remaining events of the current decision. */
  private expectedEvents: UncommittedEvent[] = [];
  /** True after a decision that could not be reproduced: its later events have no cause in the replay. */
  private isOutOfSync = false;
  /** A proposal is listed in `verdict_changes` only once. */
  private readonly changedProposalIds = new Set<string>();

  constructor(
    private readonly state: SourceState,
    onStep: StepHook | undefined,
  ) {
    const { source, seq } = state.data;
    const counts = { slices: 0, sim_time_s: 0, unchecked: 0 };
    this.report = {
      source,
      from: seq + 1,
      to: seq,
      ...counts,
      obstacles: [],
      verdict_changes: [],
      rule_changes: { count: 0, first: [] },
    };
    this.decider = new Decider(state, onStep);
  }

  /** Must be called before each `runner_attached`, and at the start if a runner is attached. */
  setEngine(result: Engine | NoEngine): Engine | undefined {
    const { obstacles } = this.report;
    if ("feed" in result) this.report.feed = true;
    if ("obstacle" in result && !obstacles.includes(result.obstacle)) obstacles.push(result.obstacle);
    this.decider.engine = "real" in result ? result : undefined;
    return this.decider.engine;
  }

  /** Checks and folds `event`. At a divergence it returns false, and leaves the state unchanged. */
  replayEvent(event: Event, peek: Peek): boolean {
    const dryRun = this.checkRecordedDryRun(event);
    const divergence = dryRun?.divergence ?? this.findDivergence(event, peek);
    if (divergence && (dryRun ? dryRun.divergence : !this.isRuleChange(divergence, event))) {
      this.report.divergence = divergence;
      return false;
    }
    if (divergence) this.recordRuleChange(divergence);

    const { engine } = this.decider;
    if (engine) this.countSlice(event);
    if (engine && event.type === "came_to_rest" && this.hasOtherRules(event)) {
      this.addVerdictChange(
        event,
        repeatDisturbedMotion(this.state, engine.twin, event, { judge: this.state, rules: "current" }),
      );
    }
    foldEvent(this.state, event);
    this.decider.handleFoldedEvent(event);
    this.report.to = event.seq;
    return true;
  }

  /** Commits are atomic, so a log cannot end inside a decision. */
  checkEndOfLog(): void {
    const [expected] = this.expectedEvents;
    if (!expected || this.state.data.rules_version !== RULES_VERSION) return;

    const difference = { path: "type", recorded: null, replayed: expected.type };
    const message = `the log ends, but the replay continues with ${expected.type}`;
    this.report.divergence = { seq: this.report.to + 1, type: null, ...difference, message };
  }

  /** Returns undefined unless `event` records a dry run of rules 1, whose hashes are then all of its physics. */
  private checkRecordedDryRun(event: Event): { divergence: Divergence | undefined } | undefined {
    if (event.type !== "proposed" && event.type !== "dry_run_checked") return undefined;
    const hashes = this.decider.repeatRecordedDryRun(event);
    if (!hashes) return undefined;

    const expected = event.type === "proposed" ? { preview: { ...event.preview, ...hashes } } : hashes;
    return { divergence: toDivergence(event, findFirstDifference(event, { ...event, ...expected })) };
  }

  private findDivergence(event: Event, peek: Peek): Divergence | undefined {
    const { seq, type } = event;

    if (this.expectedEvents.length === 0) {
      const decision = this.tryDecide(event, peek);
      if (decision === "input") return undefined;

      const mayLackCause = this.isOutOfSync && !STATE_EVENTS.has(type) && type !== "request_refused";
      if (decision === "no_engine" || ("validationError" in decision && mayLackCause)) {
        this.isOutOfSync = true;
        this.report.unchecked++;
        return undefined;
      }
      if ("validationError" in decision) {
        if (decision.isPassingPreview) this.addVerdictChange(event, compareVerdicts(event, undefined));
        const message = `the log has ${type}, but in the replay ${decision.validationError}`;
        return { seq, type, path: "type", recorded: type, replayed: null, message };
      }
      this.expectedEvents = decision.events;
      this.isOutOfSync = false;
    }

    const replayed = this.expectedEvents.shift() as UncommittedEvent;
    if (replayed.type !== type) this.addVerdictChange(event, compareVerdicts(event, replayed));
    return toDivergence(event, compareEvents(event, replayed));
  }

  private tryDecide(event: Event, peek: Peek): ReplayedDecision {
    try {
      const decision = this.decider.decide(event, peek);
      const isEmpty = typeof decision === "object" && "events" in decision && decision.events.length === 0;
      return isEmpty ? { validationError: "no event is produced" } : decision;
    } catch (error) {
      // A valid chain can contain inputs that no bridge would have accepted.
      return { validationError: `it cannot be decided (${(error as Error).message})` };
    }
  }

  private hasOtherRules(event: Event): boolean {
    return (event.type === "source_started" ? event : this.state.data).rules_version !== RULES_VERSION;
  }

  /** Under another rules version decisions may differ, but physics may not. */
  private isRuleChange({ path }: Divergence, event: Event): boolean {
    const isMeasurement =
      /^(readings|extremes|outside)/.test(path) ||
      (event.type === "came_to_rest" && path.startsWith("snapshot.readings"));
    const isState = STATE_EVENTS.has(event.type) && !isMeasurement;
    return this.hasOtherRules(event) && !isState && !/(hash|state_sha256)$/.test(path);
  }

  private addVerdictChange(event: Event, verdict: Verdict | undefined): void {
    if (!verdict || !this.hasOtherRules(event)) return;

    const change = buildVerdictChange(event, verdict);
    if (change.proposal_id !== null && this.changedProposalIds.has(change.proposal_id)) return;
    if (change.proposal_id !== null) this.changedProposalIds.add(change.proposal_id);
    this.report.verdict_changes.push(change);
  }

  private recordRuleChange(divergence: Divergence): void {
    const { rule_changes } = this.report;
    if (rule_changes.count++ < MAX_LISTED_RULE_CHANGES) rule_changes.first.push(divergence);
    if (divergence.path === "type") this.expectedEvents = [];
    if (!divergence.path.endsWith("message")) this.isOutOfSync = true;
  }

  private countSlice(event: Event): void {
    if (event.type !== "slice_applied" && event.type !== "ticked") return;

    const { report, state } = this;
    const { description, snapshot } = state.machine;
    const steps = event.type === "ticked" ? event.snapshot.step - snapshot.step : event.step - state.activeMotion.step;
    report.slices++;
    report.sim_time_s = roundToMillionth(report.sim_time_s + steps * description.step_s);
  }
}

function compareEvents(recorded: Event, replayed: UncommittedEvent): Difference | undefined {
  if (recorded.type !== replayed.type) {
    return { path: "type", recorded: describeType(recorded), replayed: describeType(replayed) };
  }
  const { v, source, seq, at, unattended, ...body } = recorded;
  const expected = v === 1 ? { ...replayed, ...FORMAT_2_FIELDS } : replayed;
  const difference = findFirstDifference(body, expected);
  if (!difference) return undefined;

  // A difference that other rules explain must not hide one in a state, nor a reworded message any other.
  const stateDifference = findFirstDifference(pickStates(recorded), pickStates(replayed));
  return (
    stateDifference ??
    findStepCountDifference(recorded, replayed) ??
    findFirstDifference(body, expected, "message") ??
    difference
  );
}

/** A preview of rules 1 may be shorter than the current one. That explains its other `end_hash`, so it is reported. */
function findStepCountDifference(recorded: Event, replayed: UncommittedEvent): Difference | undefined {
  if (recorded.v > 1 || recorded.type !== "proposed" || replayed.type !== "proposed") return undefined;
  return findFirstDifference(
    { preview: { steps: recorded.preview.steps } },
    { preview: { steps: replayed.preview.steps } },
  );
}

function pickStates(event: UncommittedEvent) {
  const pickState = ({ step, hash, bytes }: Snapshot) => ({ step, hash, bytes });
  return { home: "home" in event && pickState(event.home), snapshot: "snapshot" in event && pickState(event.snapshot) };
}

function toDivergence({ seq, type }: Event, difference: Difference | undefined): Divergence | undefined {
  if (!difference) return undefined;

  const [recorded, replayed] = [formatExcerpt(difference.recorded, 400), formatExcerpt(difference.replayed, 400)];
  const message = `${difference.path} is ${recorded} in the log, and ${replayed} in the replay`;
  return { seq, type, ...difference, message };
}

function describeType(event: UncommittedEvent): string {
  return "refusal" in event ? `${event.type}: ${event.refusal.message}` : event.type;
}
