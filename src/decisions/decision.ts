import type { SeenObservation, UncommittedEvent } from "../events/events.js";
import type { Plan } from "../events/motion.js";
import type { ExpectedOutcome, Margin, Preview, ProposedStep, Target } from "../events/proposal.js";
import { type Refusal, type Refused, refuse } from "../events/refusal.js";
import type { Request } from "../events/requests.js";
import type { Identity } from "../events/values.js";
import type { Prediction } from "../protocol/motion-reports.js";
import type { PlanResult } from "../protocol/planning.js";
import type { Arguments } from "../protocol/requests.js";
import { MAX_ITERATIONS, NO_WORK, type SpentWork } from "./work-budget.js";

/** Every input of a decision besides the state and the time. */
export interface RequestContext<Kind extends Request["kind"] = Request["kind"]> {
  by: Identity;
  request: Request & { kind: Kind };
  seen?: SeenObservation | undefined;
  /** The job that the previous decision of this request required, in the same state, with its result. */
  planning?: (Planning & { planned: PlanResult }) | undefined;
  dryRun?: (DryRun & { prediction: Prediction }) | undefined;
  /** The work of all of its jobs so far. */
  spent?: SpentWork;
}

export type ProposeContext = RequestContext<"propose">;

/** A command that has passed every check that needs no dry run. */
export interface Draft {
  command: string;
  targets: [Target, ...Target[]];
  steps?: ProposedStep[];
  expected_outcome: ExpectedOutcome;
  plan: Plan;
}

/** A search by dry runs for the largest fraction of a refused move that passes. */
export interface SuggestionSearch {
  refusal: Refusal;
  refusedRun: { plan: Plan; margins: Margin[] | undefined };
  step: ProposedStep;
  passingFraction: number;
  failingFraction: number;
  trialFraction: number;
  trialCount: number;
}

export interface Planning {
  arguments: Arguments<"propose">;
  maxIterations: number;
  /** Present when `arguments` are a trial of a shorter move. */
  search?: SuggestionSearch | undefined;
}

export interface DryRun {
  draft: Draft;
  /** Present when `draft` is a trial of a shorter move. */
  search?: SuggestionSearch | undefined;
}

export type Decision =
  /** Record `events`, then reply. A refusal has one event, `request_refused`. */
  | { kind: "granted"; events: UncommittedEvent[] }
  | { kind: "refused"; events: UncommittedEvent[]; refusal: Refusal }
  /** Run `planMotion`, then decide again on `attachPlan`. */
  | ({ kind: "plan" } & Planning)
  /** Dry-run `draft.plan`, then decide again on `attachPrediction`. This can repeat. */
  | ({ kind: "dry_run" } & DryRun)
  /** Nothing to record: the request is `preview_only`. */
  | { kind: "previewed"; preview: Preview }
  /** Nothing to record: the event at `seq` has the first answer for this idempotency key. */
  | { kind: "repeated"; seq: number };

/** The events for a runner's message, or the reason that it is invalid. */
export type ReportDecision = { events: UncommittedEvent[] } | { validationError: string };

export function requestPlanning(
  { spent = NO_WORK }: RequestContext,
  args: Arguments<"propose">,
  search?: SuggestionSearch,
): Decision {
  return { kind: "plan", arguments: args, maxIterations: MAX_ITERATIONS - spent.iterations, search };
}

export function attachPlan(context: RequestContext, planning: Planning, planned: PlanResult): RequestContext {
  const { iterations, steps } = context.spent ?? NO_WORK;
  const spent = { iterations: iterations + planned.iterations, steps };
  return { ...context, planning: { ...planning, planned }, dryRun: undefined, spent };
}

export function attachPrediction(
  context: RequestContext,
  { draft, search }: DryRun,
  prediction: Prediction,
): RequestContext {
  const { iterations, steps } = context.spent ?? NO_WORK;
  const stepCount = "end_step" in prediction ? prediction.end_step - draft.plan.start_step : 0;
  const spent = { iterations, steps: steps + stepCount };
  return { ...context, planning: undefined, dryRun: { draft, search, prediction }, spent };
}

export function grantRequest(events: UncommittedEvent[]): Decision {
  return { kind: "granted", events };
}

export function refuseRequest(
  { by, request, seen }: RequestContext,
  { error: refusal }: Pick<Refused, "error">,
  dryRun?: { plan: Plan; margins?: Margin[] },
): Decision {
  return { kind: "refused", refusal, events: [{ type: "request_refused", by, request, refusal, seen, ...dryRun }] };
}

export function refuseInvalidPrediction(cause: string): Refused {
  return refuse("prediction_invalid", `The dry run cannot be trusted: ${cause}. Nothing moved.`);
}

/** Completes the clause in `violation.message` to a sentence. */
export function refuseViolation(violation: Refusal, prefix: string, advice = ""): Refused {
  return { ok: false, error: { ...violation, message: `${prefix} ${violation.message}. ${advice}`.trim() } };
}
