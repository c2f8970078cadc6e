import { draftProposal } from "../decisions/draft.js";
import type { Simulator } from "../device/device.js";
import { checkArrival } from "../envelope/arrival.js";
import type { Event, EventByType } from "../events/events.js";
import type { Plan } from "../events/motion.js";
import type { Refusal } from "../events/refusal.js";
import type { SourceState } from "../projections/source-state.js";
import { MotionLoop } from "../runner/motion-loop.js";
import { restoreSnapshot, takeReadings } from "../runner/snapshots.js";
import { buildMotionContext } from "./motion-replay.js";

type Cause = { code: string; message: string };

export interface Verdict {
  would: "refuse" | "stop" | "fail" | "let_through" | "not_stop" | "not_fail";
  /** The new refusal or, for `let_through`, `not_stop` and `not_fail`, the recorded one. */
  refusal: Cause;
  /** The recorded cause, if the outcome is the same but another limit decides it. */
  instead_of?: Cause;
}

/** A recorded request or move whose outcome differs under other limits or rules. */
export interface VerdictChange extends Verdict {
  source: string;
  seq: number;
  at: number;
  /** Null for a request that was refused before it became a proposal. */
  proposal_id: string | null;
}

export function buildVerdictChange(event: Event, { would, refusal, instead_of }: Verdict): VerdictChange {
  const { source, seq, at } = event;
  const proposal_id = "proposal_id" in event ? event.proposal_id : null;
  const toCause = ({ code, message }: Cause) => ({ code, message });
  const change = { source, seq, at, proposal_id, would, refusal: toCause(refusal) };
  return instead_of ? { ...change, instead_of: toCause(instead_of) } : change;
}

/**
 * Executes the motion that `event` ends again, with its recorded disturbances, up to any hold that the monitor did not
 * cause. `judge` has the limits, and may be `state` itself. Returns a verdict if the outcome differs from the recorded
 * one. An undisturbed motion equals its dry run, which is judged separately.
 */
export function repeatDisturbedMotion(
  state: SourceState,
  twin: Simulator,
  event: EventByType<"came_to_rest">,
  { judge, rules }: { judge: SourceState; rules: "recorded" | "current" },
): Verdict | undefined {
  const { plan: recordedPlan, hold } = state.activeMotion;
  const proposed = state.proposals.live.get(event.proposal_id)?.proposedEvent;
  const isDisturbed = state.data.disturbances.length > 0 && event.abandoned === undefined;
  if (recordedPlan.kind !== "motion" || !proposed || !isDisturbed) return undefined;

  const draft = draftProposal(judge, proposed.arguments);
  const plan = { ...replaceGoals(draft.ok ? draft.data.plan : recordedPlan, recordedPlan) };
  if (rules === "current") plan.rules_version = undefined;
  const stop = state.data.stops.find(({ stop_id, by }) => stop_id === hold?.stop_id && by === "monitor");

  restoreSnapshot(twin, state.machine.snapshot);
  const loop = new MotionLoop(twin, buildMotionContext(judge, plan));
  loop.setDisturbances(state.data.disturbances);
  loop.advance(hold && !stop ? hold.step : Infinity);

  const { violation } = loop;
  if (violation) {
    const refusal = { ...violation, message: `${violation.after_s} s into the move, ${violation.message}.` };
    if (!stop) return { would: "stop", refusal };
    const isOtherLimit = rules === "recorded" && stop.violation && !isSameLimit(violation, stop.violation);
    return isOtherLimit ? { would: "stop", refusal, instead_of: stop } : undefined;
  }
  if (hold) return stop && { would: "not_stop", refusal: stop };

  const { description } = state.machine;
  const { expected_outcome } = proposed.proposal;
  const before = checkArrival(description, recordedPlan, expected_outcome, event, event.snapshot.readings);
  const expectedNow = draft.ok ? draft.data.expected_outcome : expected_outcome;
  const now = checkArrival(description, plan, expectedNow, loop.getEnding(), takeReadings(twin));
  if (now && !before) return { would: "fail", refusal: now };
  return before && !now ? { would: "not_fail", refusal: before } : undefined;
}

export function isSameLimit(first: Refusal, second: Refusal): boolean {
  return first.code === second.code && first.part === second.part;
}

/** Goals contain the envelope's tolerances, so they are taken from the `fresh` plan. */
export function replaceGoals<Recorded extends Plan>(fresh: Plan, recorded: Recorded): Recorded {
  if (fresh.kind !== "motion" || recorded.kind !== "motion") return recorded;

  const segments = recorded.segments.map((each, index) => ({
    ...each,
    goal: fresh.segments[index]?.goal ?? each.goal,
  }));
  return { ...recorded, segments };
}
