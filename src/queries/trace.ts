import type { Simulator } from "../device/device.js";
import type { Event } from "../events/events.js";
import type { MotionPlan } from "../events/motion.js";
import { applyRecordedRules } from "../events/upcast.js";
import { readEvent } from "../log/chain.js";
import { loadStateAt } from "../log/load.js";
import type { LogReader } from "../log/log.js";
import { NotInLogError } from "../log/sources.js";
import type { SourceState } from "../projections/source-state.js";
import type { EngineCache } from "../replay/engine.js";
import { buildMotionContext, type StepHook } from "../replay/motion-replay.js";
import { replaySource } from "../replay/replay.js";
import { MotionLoop } from "../runner/motion-loop.js";
import { restoreSnapshot } from "../runner/snapshots.js";
import { isProposalSettled } from "./selection.js";

export interface EventPosition {
  source: string;
  seq: number;
}

export interface TraceHooks {
  /** The dry run continues past a violation, so its readings may become NaN. */
  onPreviewStep: StepHook;
  /** The recorded part of the real motion, including its hold. */
  onRealStep: StepHook;
}

/**
 * Re-executes the dry run and real motion of the request at `seq`, which may be a refused one.
 * Returns the events until it settled, without slices, and a report that says whether the steps match the log.
 */
export async function traceRequest(
  log: LogReader,
  engines: EngineCache,
  { source, seq }: EventPosition,
  hooks: TraceHooks,
) {
  const request = await readEvent(log, source, seq);
  if (!("plan" in request) || !request.plan) throw new NotInLogError(`Event ${seq} of ${source} has no dry run.`);

  const { plan } = request;
  const id = "proposal_id" in request ? request.proposal_id : undefined;
  const events: Event[] = [];

  const report = await replaySource(log, engines, await loadStateAt(log, source, seq - 1), {
    shouldStopBefore: (event, state) => event.seq > seq && (id === undefined || isProposalSettled(state, id)),
    onEvent(event, state, engine) {
      if (event.seq === seq && engine && plan.kind === "motion")
        traceDryRun(engine.twin, state, plan, hooks.onPreviewStep);
      if (event.type !== "slice_applied") events.push(event);
    },
    onStep(simulator, step, state) {
      if (id !== undefined && state.data.run?.proposal_id === id) hooks.onRealStep(simulator, step, state);
    },
  });
  return { events, report };
}

function traceDryRun(twin: Simulator, state: SourceState, plan: MotionPlan, onStep: StepHook): void {
  restoreSnapshot(twin, state.machine.snapshot);
  const loop = new MotionLoop(twin, buildMotionContext(state, applyRecordedRules(plan, state.data.rules_version)));

  onStep(twin, loop.step, state);
  while (!loop.ended) {
    loop.advance(loop.step + 1);
    onStep(twin, loop.step, state);
  }
}
