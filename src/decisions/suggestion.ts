import { isPositionDependent } from "../envelope/limits/index.js";
import type { CommandArguments } from "../events/commands.js";
import type { Segment } from "../events/motion.js";
import type { ProposedStep } from "../events/proposal.js";
import type { Answer } from "../events/refusal.js";
import { computeHorizonStep, computeRemainingFraction } from "../planning/reference.js";
import type { SourceState } from "../projections/source-state.js";
import { getMotionCommand, parseCommand } from "./commands/registry.js";
import {
  type Decision,
  type Draft,
  type ProposeContext,
  refuseRequest,
  requestPlanning,
  type SuggestionSearch,
} from "./decision.js";
import { draftProposal } from "./draft.js";
import type { PredictionVerdict } from "./prediction.js";
import { needsWorker } from "./steps.js";
import { computeMaxSteps } from "./work-budget.js";

const MAX_TRIALS = 6;
/** The search ends when the passing and failing fractions differ by at most this. */
const PRECISION = 0.01;

/** Refuses a move that failed its dry run, after searching for a shorter one if that could pass. */
export function refuseWithSuggestion(
  state: SourceState,
  context: ProposeContext,
  { plan, steps = [] }: Draft,
  { error: refusal, margins }: PredictionVerdict & { ok: false },
): Decision {
  const refusedRun = { plan, margins };
  const [step] = steps;
  if (!step || plan.kind !== "motion" || refusal.step === undefined || !isPositionDependent(refusal.code)) {
    return refuseRequest(context, { error: refusal }, refusedRun);
  }

  // The machine lags its reference, so the fraction that the reference had covered also fails.
  const elapsedFraction = Math.min(1, (refusal.step - plan.start_step) / (plan.segments[0] as Segment).steps);
  const fractions = {
    passingFraction: 0,
    failingFraction: 1 - computeRemainingFraction(elapsedFraction),
    trialFraction: 0,
  };
  return startNextTrial(state, context, { refusal, refusedRun, step, ...fractions, trialCount: 0 });
}

export function continueSearch(
  state: SourceState,
  context: ProposeContext,
  search: SuggestionSearch,
  verdict: PredictionVerdict,
): Decision {
  // Trials are not recorded, so a replay could not reproduce a search that depended on an invalid one.
  if (!verdict.ok && verdict.error.code === "prediction_invalid") {
    return refuseRequest(context, verdict, { plan: search.refusedRun.plan });
  }
  const bound = verdict.ok ? "passingFraction" : "failingFraction";
  return startNextTrial(state, context, { ...search, [bound]: search.trialFraction });
}

/** Returns undefined unless the request is a single step whose command defines `shortenMove`. */
function buildShortenedArguments(
  state: SourceState,
  { request }: ProposeContext,
  step: ProposedStep,
  fraction: number,
) {
  const command = parseCommand(request.arguments);
  const requested = command.kind === "motion" && command.steps.length === 1 ? command.steps[0] : undefined;
  if (!requested || requested.name === "unknown") return undefined;

  const args = getMotionCommand(requested).shortenMove?.(state, requested.params, step, fraction);
  return args && { command: step.command, speed: step.speed < 1 ? step.speed : undefined, ...args };
}

function startNextTrial(state: SourceState, context: ProposeContext, search: SuggestionSearch): Decision {
  const { passingFraction: passing, failingFraction: failing, trialCount } = search;
  if (trialCount === MAX_TRIALS || failing - passing <= PRECISION) return finishSearch(state, context, search);

  // The result is usually just below the failing fraction, so trials step back from it until one passes.
  const trialFraction = passing > 0 ? (passing + failing) / 2 : failing * Math.max(0.3, 0.94 - 0.15 * trialCount);
  const next = { ...search, trialFraction, trialCount: trialCount + 1 };

  const args = buildShortenedArguments(state, context, search.step, trialFraction);
  if (!args) return finishSearch(state, context, search);
  if (needsWorker(state, args)) return requestPlanning(context, args, next);
  return runTrial(state, context, next, draftProposal(state, args));
}

/** The search ends at the first trial whose dry run would exceed the request's budget of steps. */
export function runTrial(
  state: SourceState,
  context: ProposeContext,
  search: SuggestionSearch,
  drafted: Answer<Draft>,
): Decision {
  if (!drafted.ok) return continueSearch(state, context, search, drafted);

  const { description } = state.machine;
  const { plan } = drafted.data;
  const stepCount = computeHorizonStep(plan, description.step_s) - plan.start_step;
  const isAffordable = (context.spent?.steps ?? 0) + stepCount <= computeMaxSteps(description);
  return isAffordable ? { kind: "dry_run", draft: drafted.data, search } : finishSearch(state, context, search);
}

function finishSearch(state: SourceState, context: ProposeContext, search: SuggestionSearch): Decision {
  const { refusal, refusedRun, passingFraction } = search;
  const suggestion =
    passingFraction >= PRECISION && buildShortenedArguments(state, context, search.step, passingFraction);
  if (!suggestion) return refuseRequest(context, { error: refusal }, refusedRun);

  const message = `${refusal.message} The furthest found to pass in that direction is ${describeSuggestion(suggestion)}: propose \`suggestion\` if that serves.`;
  return refuseRequest(context, { error: { ...refusal, message, suggestion } }, refusedRun);
}

function describeSuggestion(suggestion: CommandArguments): string {
  if (suggestion.position) return `position (${suggestion.position.join(", ")})`;
  return (suggestion.targets ?? [suggestion]).map(({ target, value }) => `${target} to ${value}`).join(", ");
}
