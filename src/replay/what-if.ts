import { evaluatePrediction } from "../decisions/prediction.js";
import { decideWithPlanning } from "../decisions/requests.js";
import { checkRateLimit } from "../envelope/rate.js";
import { validateEnvelope } from "../envelope/validation.js";
import { computeDigest } from "../events/digest.js";
import { type Envelope, OBSERVE_ONLY } from "../events/envelope.js";
import type { Event, EventByType } from "../events/events.js";
import type { Plan } from "../events/motion.js";
import { REFUSAL_STATUS, type Refusal, type RefusalCode } from "../events/refusal.js";
import type { Setup } from "../events/setup.js";
import { applyRecordedRules } from "../events/upcast.js";
import { foldEvent } from "../log/load.js";
import { SourceState } from "../projections/source-state.js";
import { formatIssue } from "../protocol/validation.js";
import { predictMotion } from "../runner/dry-run.js";
import { findFirstDifference } from "./difference.js";
import type { Engine } from "./engine.js";
import { extractRequest } from "./inputs.js";
import { buildMotionContext } from "./motion-replay.js";
import {
  buildVerdictChange,
  isSameLimit,
  repeatDisturbedMotion,
  replaceGoals,
  type Verdict,
  type VerdictChange,
} from "./verdict-change.js";

const NON_ENVELOPE_CODES: RefusalCode[] = ["pending_limit", "work_budget", "prediction_invalid"];

/** A verdict that differs under the alternative envelope. */
export interface WhatIfChange extends VerdictChange {
  /** `fresh` if the request was refused before it was planned. */
  plan: "recorded" | "fresh";
  /** The recorded plan is refused, but a plan made under the alternative envelope passes. */
  passes_replanned?: true;
}

class EnvelopeMismatchError extends Error {
  override name = "EnvelopeMismatchError";
}

/**
 * Evaluates each recorded request and move under another envelope. Each starts from its recorded state,
 * so the consequences of an earlier change are not propagated.
 */
export class WhatIfAnalysis {
  readonly changes: WhatIfChange[] = [];
  /** The number of evaluated move requests. */
  evaluatedCount = 0;
  /** The fold of the same events, under `envelope`. */
  private shadow!: SourceState;
  private validatedDescription: unknown;
  /** A refused proposal is listed only once. */
  private readonly refusedIds = new Set<string>();

  private envelope!: Envelope;

  /** `getEnvelope` returns undefined for a source that it has none for. */
  constructor(private readonly getEnvelope: (source: string) => Envelope | undefined) {}

  /** A replay's `onEvent`. */
  readonly handleEvent = (event: Event, state: SourceState, engine: Engine | undefined): void => {
    if (this.shadow?.data.source !== event.source) {
      this.envelope = this.getEnvelope(event.source) ?? OBSERVE_ONLY;
      this.shadow = SourceState.fromCheckpoint(state.toCheckpoint());
      if (state.data.setup) this.shadow.data.setup = this.replaceEnvelope(state.setup);
    }

    if (engine && state.data.machine) this.evaluateEvent(event, state, engine);
    if (event.type === "source_started") event = { ...event, setup: this.replaceEnvelope(event.setup) };
    foldEvent(this.shadow, event);
  };

  private replaceEnvelope(setup: Setup): Setup {
    return { ...setup, envelope: this.envelope, envelope_digest: computeDigest(this.envelope) };
  }

  private evaluateEvent(event: Event, state: SourceState, engine: Engine): void {
    if (!state.setup.envelope.observe_only) this.assertEnvelopeFits(state);

    if (event.type === "proposed" || event.type === "request_refused") this.evaluateRequest(event, engine);
    if (event.type === "came_to_rest" && !this.refusedIds.has(event.proposal_id)) {
      const verdict = repeatDisturbedMotion(state, engine.twin, event, { judge: this.shadow, rules: "recorded" });
      if (verdict) this.addChange(event, verdict);
    }
    if ((event.type !== "move_started" && event.type !== "refused") || this.refusedIds.has(event.proposal_id)) return;

    const rateRefusal = checkRateLimit(this.envelope, this.shadow.data.starts, event.at);
    const recorded = event.type === "refused" ? event.refusal : undefined;
    if (rateRefusal && !recorded) this.addRefusal(event, rateRefusal);
    if (!rateRefusal && recorded?.code === "rate") this.addChange(event, { would: "let_through", refusal: recorded });
  }

  private assertEnvelopeFits({ machine: { description, home }, data }: SourceState): void {
    if (this.validatedDescription === description) return;

    this.validatedDescription = description;
    if (this.envelope.observe_only) {
      throw new EnvelopeMismatchError(`The file has no limits for ${data.source}. To judge one source, add --source.`);
    }
    const issues = validateEnvelope(this.envelope, description, home.readings).map(formatIssue);
    if (issues.length > 0)
      throw new EnvelopeMismatchError(`The envelope does not fit ${data.source}: ${issues.join("; ")}.`);
  }

  private evaluateRequest(event: EventByType<"proposed" | "request_refused">, engine: Engine): void {
    const context = extractRequest(event);
    const refusal = event.type === "request_refused" ? event.refusal : undefined;
    if (context?.request.kind !== "propose" || refusal?.code === "prediction_invalid") return;

    this.evaluatedCount++;
    const { decision } = decideWithPlanning(this.shadow, context, event.at);
    if (decision.kind === "refused") this.addRefusal(event, decision.refusal, refusal);
    if (decision.kind !== "dry_run") return;

    const { draft } = decision;
    const { shadow } = this;
    const evaluatePlan = (drafted: Plan) => {
      const plan = applyRecordedRules(drafted, shadow.data.rules_version);
      const prediction = predictMotion(engine.twin, shadow.machine.snapshot, buildMotionContext(shadow, plan));
      return evaluatePrediction(shadow, draft, plan, prediction);
    };
    const plan = event.plan ? replaceGoals(draft.plan, event.plan) : draft.plan;
    const verdict = evaluatePlan(plan);

    const details = { plan: event.plan ? "recorded" : "fresh" } as const;
    if (verdict.ok) {
      if (refusal) this.addChange(event, { would: "let_through", refusal }, details);
      return;
    }

    const passesReplanned = findFirstDifference(plan, draft.plan) && evaluatePlan(draft.plan).ok;
    this.addRefusal(event, verdict.error, refusal, { ...details, ...(passesReplanned && { passes_replanned: true }) });
  }

  /** Lists the request if `refusal`, which is the new one, is for another limit than the `recorded` one. */
  private addRefusal(event: Event, refusal: Refusal, recorded?: Refusal, details?: Partial<WhatIfChange>): void {
    if (recorded && (isSameLimit(refusal, recorded) || !isEnvelopeRefusal(refusal) || !isEnvelopeRefusal(recorded)))
      return;
    this.addChange(event, { would: "refuse", refusal, ...(recorded && { instead_of: recorded }) }, details);
  }

  private addChange(event: Event, verdict: Verdict, details: Partial<WhatIfChange> = {}): void {
    const change = buildVerdictChange(event, verdict);
    if (verdict.would === "refuse" && change.proposal_id) this.refusedIds.add(change.proposal_id);
    this.changes.push({ ...change, plan: "recorded", ...details });
  }
}

function isEnvelopeRefusal({ code }: Refusal): boolean {
  return REFUSAL_STATUS[code] === 422 && !NON_ENVELOPE_CODES.includes(code);
}
