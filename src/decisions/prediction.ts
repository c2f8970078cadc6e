import { checkArrival } from "../envelope/arrival.js";
import { checkReadings, widenBoundsForRecovery } from "../envelope/bounds.js";
import { checkEpisodeLimit } from "../envelope/episode.js";
import { areExtremesWithinBounds, computeMargins } from "../envelope/margins.js";
import { filterObjects } from "../events/bodies.js";
import type { Readings } from "../events/description.js";
import { JOINT_UNITS } from "../events/joints.js";
import type { Plan } from "../events/motion.js";
import type { ExpectedOutcome, Margin, Preview } from "../events/proposal.js";
import { type Refusal, type Refused, refuse } from "../events/refusal.js";
import { roundToMillionth, type Vector } from "../events/values.js";
import type { SourceState } from "../projections/source-state.js";
import type { CompletedPrediction, Prediction } from "../protocol/motion-reports.js";
import { evaluateOffsetPrediction } from "./commands/set-tool-offset.js";
import { refuseInvalidPrediction, refuseViolation } from "./decision.js";
import { refuseStartOutsideEnvelope } from "./draft.js";
import { validateExtremes, validateMotionEnd } from "./report-validation.js";

export type PredictionVerdict = { ok: true; data: Preview } | (Refused & { margins?: Margin[] });

/** Evaluates a dry run, checking the runner's verdict against its own measurements. */
export function evaluatePrediction(
  state: SourceState,
  { expected_outcome }: { expected_outcome: ExpectedOutcome },
  plan: Plan,
  prediction: Prediction,
): PredictionVerdict {
  if ("fault" in prediction) return refuseInvalidPrediction(prediction.fault);
  if ("start_outside" in prediction) return refuseStartOutsideEnvelope(prediction.start_outside);
  if ("start_inside" in prediction) {
    return refuse("inside_envelope", "The machine is inside its envelope, so it needs no recovery. Propose a move.");
  }

  const { description, snapshot } = state.machine;
  const { readings, extremes, violation } = prediction;
  const validationError =
    validateExtremes(state, readings, extremes) ??
    validateMotionEnd(description, plan, prediction, { step: prediction.end_step, readings });
  if (validationError) return refuseInvalidPrediction(validationError);
  if (plan.kind === "offsets" && !violation) return evaluateOffsetPrediction(state, plan, expected_outcome, prediction);

  const bounds = widenBoundsForRecovery(state.limitBounds, plan, snapshot.readings);
  const margins = computeMargins(bounds, extremes, prediction.violating_bodies);
  if (violation) return { ...refuseDryRunViolation(violation, margins), margins };
  const pastEpisode = checkEpisodeLimit(state.setup.envelope, description.step_s, prediction.end_step);
  if (pastEpisode || !areExtremesWithinBounds(bounds, extremes)) {
    return refuseInvalidPrediction("it exceeds a limit and reports no violation");
  }

  const miss = checkArrival(description, plan, expected_outcome, prediction, readings);
  if (miss) return { ...refuseViolation(miss, "In the dry run", "Nothing moved."), margins };
  if (checkReadings(state.limitBounds, readings))
    return refuseInvalidPrediction("it ends outside a limit and reports no violation");

  return { ok: true, data: buildPreview(state, plan, prediction, margins) };
}

function refuseDryRunViolation(violation: Refusal, margins: Margin[]): Refused {
  const { code, part, after_s, sim_time_s, unit, in_step } = violation;
  const prefix = `In the dry run, ${after_s} s into the move (simulated time ${sim_time_s} s${in_step ? `, in step ${in_step}` : ""}),`;

  const worst = margins.find((each) => each.code === code && each.part === part);
  if (!worst) return refuseViolation(violation, prefix, "Nothing moved.");

  const excess = -worst.margin + 0;
  const extent =
    code === "contact"
      ? `press with ${excess} N`
      : `go ${excess} ${unit} past the limit${code === "zone" ? "" : `, to ${worst.worst}`}`;
  return refuseViolation({ ...violation, excess }, prefix, `At worst it would ${extent}. Nothing moved.`);
}

function buildPreview(state: SourceState, plan: Plan, prediction: CompletedPrediction, margins: Margin[]): Preview {
  const { description, snapshot } = state.machine;
  const [start, end] = [snapshot.readings, prediction.readings];
  const steps = prediction.end_step - plan.start_step;
  const getObjectPosition = ({ scene }: Readings, index: number) =>
    scene?.objects[index]?.position.map(roundToMillionth) as Vector;
  const getPointPosition = (points: number[], index: number) =>
    points.slice(index * 3, index * 3 + 3).map(roundToMillionth) as Vector;

  return {
    start_hash: snapshot.hash,
    end_hash: prediction.end_hash,
    steps,
    duration_s: roundToMillionth(steps * description.step_s),
    joints: description.joints.map(({ id, kind }, joint) => ({
      id,
      unit: JOINT_UNITS[kind].pos,
      from: roundToMillionth(start.pos[joint] as number),
      to: roundToMillionth(end.pos[joint] as number),
    })),
    points: description.points.map((id, index) => ({
      id,
      from: getPointPosition(start.points, index),
      to: getPointPosition(end.points, index),
    })),
    objects:
      description.scene &&
      filterObjects(description.scene.bodies).map(({ id }, index) => ({
        id,
        from: getObjectPosition(start, index),
        to: getObjectPosition(end, index),
      })),
    arrivals: prediction.arrivals.map(({ step, held }) => ({
      after_s: roundToMillionth((step - plan.start_step) * description.step_s),
      held: description.scene?.bodies[held ?? -1]?.id ?? null,
    })),
    margins,
  };
}
