import { LRUCache } from "lru-cache";
import { decideDryRun } from "../decisions/approve.js";
import { attachPrediction, type RequestContext } from "../decisions/decision.js";
import { decideExpiry, decideStops } from "../decisions/invalidation.js";
import { decideAttachment, decideInterruption, decideStart } from "../decisions/ownership.js";
import { decideProgress } from "../decisions/progress.js";
import { decideRequest, decideWithPlanning } from "../decisions/requests.js";
import { sha256 } from "../events/digest.js";
import { type Event, type EventByType, RULES_VERSION, type UncommittedEvent } from "../events/events.js";
import type { Plan } from "../events/motion.js";
import { applyRecordedRules } from "../events/upcast.js";
import { isKnownLayout } from "../log/load.js";
import type { SourceState } from "../projections/source-state.js";
import type { Prediction } from "../protocol/motion-reports.js";
import { predictMotion } from "../runner/dry-run.js";
import type { Engine } from "./engine.js";
import { extractRequest, type Peek, peekStops } from "./inputs.js";
import { buildMotionContext, MotionReplay, type StepHook } from "./motion-replay.js";
import { type ExecutedMotion, precomputeMotion, precomputeRecordedMotion } from "./precomputed-motion.js";
import { replayTicks } from "./tick-replay.js";

/** An evicted motion is executed again when its move starts. */
const MAX_PRECOMPUTED_MOTIONS = 8;

export type ReplayedDecision =
  | { events: UncommittedEvent[] }
  /** The production code produces no event here. */
  | { validationError: string; isPassingPreview?: boolean }
  /** The event is itself an input, such as a fault or a count. */
  | "input"
  /** The decision needs physics. */
  | "no_engine";

/** Passes recorded inputs to the production decisions and motion loop. It never modifies `state`. */
export class Decider {
  engine: Engine | undefined;
  private motion: MotionReplay | undefined;
  private readonly precomputedMotions = new LRUCache<string, ExecutedMotion>({ max: MAX_PRECOMPUTED_MOTIONS });

  constructor(
    private readonly state: SourceState,
    private readonly onStep: StepHook | undefined,
  ) {}

  /** `event` must be the first of its decision. */
  decide(event: Event, peek: Peek): ReplayedDecision {
    const { state } = this;
    const context = extractRequest(event);
    if (context) return this.replayRequest(context, event);

    switch (event.type) {
      case "source_started": {
        const [started, ...rest] = decideStart(state, event.setup, event.holdpoint_version);
        return { events: [{ ...started, rules_version: event.rules_version } as UncommittedEvent, ...rest] };
      }
      case "source_interrupted":
        return { events: decideInterruption(state, event.code, event.message) };
      case "runner_attached":
        return this.replayAttachment(event);
      case "checkpointed": {
        const { type, layout } = event;
        if (!isKnownLayout(layout)) return "input";
        return { events: [{ type, layout, state_sha256: sha256(state.toCheckpoint(layout)) }] };
      }
      case "source_shut_down":
      case "refusals_counted":
        return "input";

      case "stop_latched":
        return { events: decideStops(state, peekStops(peek)) };
      case "refused":
      case "dry_run_checked":
        if ("refusal" in event && event.refusal.code === "expired") return { events: decideExpiry(state, event.at) };
        return this.replayApprovedDryRun(event);

      case "ticked":
        return this.engine ? replayTicks(state, this.engine.real, event, this.onStep) : "no_engine";
      case "slice_applied":
      case "disturbance_began":
      case "hold_began":
      case "came_to_rest":
        if (!this.engine) return "no_engine";
        if (!this.motion) return { validationError: "no motion is in progress" };
        return decideProgress(state, this.motion.getProgress(event, peek));

      default:
        return { validationError: "no request or motion leads to it" };
    }
  }

  /**
   * Returns the hashes of the dry run that `event` records, if it ran under rules 1. The current decision may plan or
   * end that dry run otherwise, so its own hashes prove nothing.
   */
  repeatRecordedDryRun(event: EventByType<"proposed" | "dry_run_checked">) {
    const { state, engine, precomputedMotions } = this;
    const proposed = event.type === "proposed" ? event : state.proposals.live.get(event.proposal_id)?.proposedEvent;
    const plan = proposed && applyRecordedRules(proposed.plan, state.data.rules_version);
    if (!engine || plan?.kind !== "motion" || !plan.rules_version) return undefined;

    const { snapshot } = state.machine;
    let motion = precomputedMotions.get(event.proposal_id);
    if (motion?.startHash !== snapshot.hash) {
      motion = precomputeRecordedMotion(engine.twin, snapshot, buildMotionContext(state, plan));
      precomputedMotions.set(event.proposal_id, motion);
    }
    return { start_hash: motion.startHash, end_hash: motion.endHash };
  }

  handleFoldedEvent(event: Event): void {
    if (event.type === "stop_latched") this.motion?.addStop(event);
    if (event.type === "came_to_rest") this.motion = undefined;
    if (event.type === "source_started") this.precomputedMotions.clear();
    if (event.type === "move_started" || event.type === "runner_attached") this.startMotion(event.seq);
  }

  private startMotion(orderId: number): void {
    const { state, engine } = this;
    this.motion = undefined;
    if (!engine || !state.data.run) return;

    const precomputed = this.precomputedMotions.get(state.activeMotion.proposal_id);
    this.precomputedMotions.clear();

    const isReusable = precomputed?.startHash === state.machine.snapshot.hash && state.data.disturbances.length === 0;
    const items = isReusable && !this.onStep ? precomputed.items : [];
    this.motion = new MotionReplay(state, engine.real, orderId, items, this.onStep);
  }

  private replayRequest(request: RequestContext, event: Event): ReplayedDecision {
    const mayBeFault = isDryRunFault(event);
    if (mayBeFault && decideRequest(this.state, request, event.at).kind === "plan") return "input";

    let { decision, context } = decideWithPlanning(this.state, request, event.at);
    while (decision.kind === "dry_run") {
      if (mayBeFault) return "input";
      if (!this.engine) return "no_engine";

      const prediction = this.runDryRun(this.engine, decision.draft.plan, event);
      const next = attachPrediction(context, decision, prediction);
      ({ decision, context } = decideWithPlanning(this.state, next, event.at));
    }
    return "events" in decision
      ? decision
      : { validationError: "the request produces no event", isPassingPreview: decision.kind === "previewed" };
  }

  private replayApprovedDryRun(event: Event): ReplayedDecision {
    const proposal = this.state.proposals.getActive();
    if (proposal?.status.state !== "approved") return { validationError: "no proposal is waiting for its dry run" };
    if (isDryRunFault(event)) return "input";
    if (!this.engine) return "no_engine";

    const plan = applyRecordedRules(proposal.proposedEvent.plan, this.state.data.rules_version);
    const prediction = this.runDryRun(this.engine, plan, event);
    return { events: decideDryRun(this.state, proposal, prediction, event.at) };
  }

  private runDryRun({ twin }: Engine, plan: Plan, event: Event): Prediction {
    const { snapshot } = this.state.machine;
    const context = buildMotionContext(this.state, plan);

    const mayMove = event.type === "proposed" || event.type === "dry_run_checked";
    const isShared = mayMove && !this.onStep && this.state.data.rules_version === RULES_VERSION;
    const precomputed = isShared ? precomputeMotion(twin, snapshot, context) : undefined;
    if (!mayMove || !precomputed) return predictMotion(twin, snapshot, context);

    this.precomputedMotions.set(event.proposal_id, precomputed);
    return precomputed.prediction;
  }

  private replayAttachment({ discarded_steps }: EventByType<"runner_attached">): ReplayedDecision {
    if (!this.engine) return "no_engine";

    const { description, home } = this.engine;
    const step = discarded_steps === null ? null : (this.state.data.run?.step ?? 0) + discarded_steps;
    return decideAttachment(this.state, { description, home, step });
  }
}

/** A fault of the twin need not be reproducible. */
function isDryRunFault(event: Event): boolean {
  return (event.type === "request_refused" || event.type === "refused") && event.refusal.code === "prediction_invalid";
}
