import { checkArrival } from "../envelope/arrival.js";
import { widenBoundsForRecovery } from "../envelope/bounds.js";
import { checkEpisodeLimit } from "../envelope/episode.js";
import { findWorseViolations, mergeViolations } from "../envelope/hold-violations.js";
import { areExtremesWithinBounds } from "../envelope/margins.js";
import type { Readings } from "../events/description.js";
import type { UncommittedEvent } from "../events/events.js";
import type { Rest, Stop } from "../events/motion.js";
import type { Refusal } from "../events/refusal.js";
import { roundPose } from "../events/scene.js";
import { createOrderStop } from "../events/stops.js";
import { roundToMillionth } from "../events/values.js";
import { computeHorizonStep } from "../planning/reference.js";
import { computeStepTiming } from "../planning/timing.js";
import type { SourceState } from "../projections/source-state.js";
import type { Progress } from "../protocol/motion-reports.js";
import type { ReportDecision } from "./decision.js";
import { validateExtremes, validateMotionEnd, validateSnapshot } from "./report-validation.js";

type ItemByKind<Kind extends Progress["kind"]> = Extract<Progress, { kind: Kind }>;

/** Validates the runner's next items and converts them to events. One invalid item rejects them all. */
export function decideProgress(state: SourceState, items: readonly Progress[]): ReportDecision {
  const reader = new ProgressReader(state);

  for (const [index, item] of items.entries()) {
    const validationError = reader.readItem(item, items[index + 1]);
    if (validationError) return { validationError };
  }
  return { events: reader.events };
}

/** Follows one motion from its last recorded step through items that are not recorded yet. */
class ProgressReader {
  readonly events: UncommittedEvent[] = [];
  private readonly proposal_id: string;
  private readonly begunDisturbanceIds = new Set<number>();
  private step: number;
  private hash: string | null;
  private holdStep: number | undefined;
  /** The stop that ends the proposal, once the machine is holding. */
  private stop: Stop | undefined;
  private holdViolations: Refusal[];
  private hasEnded = false;

  constructor(private readonly state: SourceState) {
    const { proposal_id, step, state_hash, hold } = state.activeMotion;
    this.proposal_id = proposal_id;
    this.step = step;
    this.hash = state_hash;
    this.holdStep = hold?.step;
    this.holdViolations = state.data.stops[0]?.hold_violations ?? [];
    this.stop = hold ? (state.data.stops.find(({ stop_id }) => stop_id === hold.stop_id) ?? state.stop) : undefined;
  }

  readItem(item: Progress, next: Progress | undefined): string | undefined {
    if (this.hasEnded) return `an item of kind ${item.kind} follows the motion's end`;

    switch (item.kind) {
      case "slice":
        return this.readSlice(item, next?.kind === "hold");
      case "disturbance":
        return this.readDisturbance(item);
      case "hold":
        return this.readHold(item);
      case "rest":
        return this.readRest(item);
      case "abandoned":
        return this.readAbandoned(item);
    }
  }

  private readSlice(
    { step, state_hash, readings, extremes, violating_bodies }: ItemByKind<"slice">,
    isHoldNext: boolean,
  ) {
    const { state, proposal_id } = this;
    const { step_s } = state.machine.description;
    const { sliceSteps, settleSteps } = computeStepTiming(step_s);
    const { plan } = state.activeMotion;
    const horizon = this.holdStep === undefined ? computeHorizonStep(plan, step_s) : this.holdStep + settleSteps;

    if (step <= this.step || step > this.step + sliceSteps)
      return `slice.step is ${step}; expected ${this.step + 1} to ${this.step + sliceSteps}`;
    if (step > horizon) return `slice.step is ${step}; expected at most the horizon, ${horizon}`;

    const validationError = validateExtremes(state, readings, extremes);
    if (validationError) return validationError;

    const bounds = widenBoundsForRecovery(state.limitBounds, plan, state.machine.snapshot.readings);
    const isInside =
      areExtremesWithinBounds(bounds, extremes) && !checkEpisodeLimit(state.setup.envelope, step_s, step);
    // The monitor of rules 1 missed violations that a re-execution measures.
    const mustHold = !isInside && this.holdStep === undefined && !(plan.kind === "motion" && plan.rules_version);
    if (mustHold && !isHoldNext) return "a slice exceeds a limit, and no hold follows";

    this.step = step;
    this.hash = state_hash;
    const measurements = { readings: roundReadings(readings), extremes: extremes.map(roundToMillionth) };
    const hold_violations =
      this.holdStep === undefined ? undefined : this.addHoldViolations(extremes, violating_bodies);
    this.events.push({ type: "slice_applied", proposal_id, step, state_hash, ...measurements, hold_violations });
    return undefined;
  }

  /** The bridge derives the violations from `extremes`, so a runner cannot leave one out. Returns the changed ones. */
  private addHoldViolations(extremes: number[], violating_bodies: string[][] = []): Refusal[] | undefined {
    const worse = findWorseViolations(this.state.limitBounds, extremes, violating_bodies, this.holdViolations);
    this.holdViolations = mergeViolations(this.holdViolations, worse);
    return worse.length > 0 ? worse : undefined;
  }

  private readDisturbance({ id, from_step }: ItemByKind<"disturbance">) {
    const pending = this.state.data.disturbances.find((each) => each.id === id && each.from_step === null);
    if (!pending || this.begunDisturbanceIds.has(id)) return `disturbance ${id} is not pending`;

    const expectedStep = this.step + pending.delay_steps;
    if (from_step !== expectedStep) return `disturbance.from_step is ${from_step}; expected ${expectedStep}`;

    this.begunDisturbanceIds.add(id);
    this.events.push({ type: "disturbance_began", proposal_id: this.proposal_id, id, from_step });
    return undefined;
  }

  private readHold({ step, stop }: ItemByKind<"hold">) {
    if (this.holdStep !== undefined) return `a second hold follows the hold at step ${this.holdStep}`;
    if (step !== this.step) return `hold.step is ${step}; expected ${this.step}`;

    this.holdStep = step;
    this.stop = stop;
    const { data } = this.state;
    if (!this.state.stop || !data.recorded_stop_ids.includes(stop.stop_id)) {
      this.events.push({ type: "stop_latched", ...stop });
    }
    const { stop_id, code } = stop;
    this.events.push({ type: "hold_began", proposal_id: this.proposal_id, step, stop_id, code });
    return undefined;
  }

  private readRest({ kind: _, ...rest }: ItemByKind<"rest">) {
    const { snapshot } = rest;
    const { description } = this.state.machine;
    const { plan } = this.state.activeMotion;

    if (snapshot.step !== this.step) return `rest.snapshot.step is ${snapshot.step}; expected ${this.step}`;

    // Offsets change the state without a step, unless a hold came first. `hash` is null after an engine upgrade.
    const expectedHash = plan.kind === "offsets" && this.holdStep === undefined ? null : this.hash;
    if (expectedHash !== null && snapshot.hash !== expectedHash)
      return `rest.snapshot.hash is ${snapshot.hash}; expected ${expectedHash}`;

    const validationError =
      validateSnapshot(description, snapshot) ??
      (this.holdStep === undefined ? validateMotionEnd(description, plan, rest, snapshot) : undefined);
    if (validationError) return validationError;

    this.endMotion({ type: "came_to_rest", proposal_id: this.proposal_id, ...rest }, rest);
    return undefined;
  }

  private readAbandoned({ message }: ItemByKind<"abandoned">) {
    const { state, proposal_id } = this;
    if (this.events.length > 0) return "an abandoned item follows other progress in the same report";

    this.stop = state.stop ?? createOrderStop(state.activeMotion.order_id, "runner", "fault", message);
    if (!state.stop) this.events.push({ type: "stop_latched", ...this.stop });

    const rest = { snapshot: state.machine.snapshot, settled: false, watched: null };
    this.endMotion({ type: "came_to_rest", proposal_id, ...rest, abandoned: message }, rest);
    return undefined;
  }

  private endMotion(cameToRest: Extract<UncommittedEvent, { type: "came_to_rest" }>, rest: Rest): void {
    const { state, proposal_id, stop, holdViolations } = this;
    this.hasEnded = true;
    this.events.push(holdViolations.length > 0 ? { ...cameToRest, hold_violations: holdViolations } : cameToRest);

    // After an interruption the proposal has ended already, and only its machine was left to hold.
    const proposal = state.proposals.live.get(proposal_id)?.proposedEvent.proposal;
    if (!proposal) return;

    if (stop) {
      const { code, message, violation, other_violations } = stop;
      this.events.push({ type: "stopped", proposal_id, code, message, violation, other_violations });
      return;
    }

    const { machine, activeMotion } = state;
    const { expected_outcome } = proposal;
    const miss = checkArrival(machine.description, activeMotion.plan, expected_outcome, rest, rest.snapshot.readings);
    const refusal = miss && { ...miss, message: `The move ran, but ${miss.message}.` };
    this.events.push(refusal ? { type: "failed", proposal_id, refusal } : { type: "verified", proposal_id });
  }
}

function roundReadings({ pos, vel, force, points, sensors, scene }: Readings): Readings {
  const roundKnownValues = (values: (number | null)[]) =>
    values.map((value) => (value === null ? null : roundToMillionth(value)));
  return {
    pos: roundKnownValues(pos),
    vel: roundKnownValues(vel),
    force: roundKnownValues(force),
    points: points.map(roundToMillionth),
    sensors: roundKnownValues(sensors),
    ...(scene && { scene: { ...scene, objects: scene.objects.map(roundPose) } }),
  };
}
