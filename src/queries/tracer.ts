import { Mutex } from "async-mutex";
import type { VisualScene } from "../device/visual-scene.js";
import { computeMargins } from "../envelope/margins.js";
import type { Event, EventByType, EventType } from "../events/events.js";
import type { Disturbance } from "../events/motion.js";
import { type Answer, refuse, succeed } from "../events/refusal.js";
import { roundToMillionth } from "../events/values.js";
import type { LogReader } from "../log/log.js";
import { describeLoad } from "../projections/command-text.js";
import type { SourceState } from "../projections/source-state.js";
import type { Trace } from "../protocol/queries.js";
import { EngineCache, type OpenDevice } from "../replay/engine.js";
import { FrameSampler } from "./frame-sampler.js";
import { serializeLimit } from "./limits.js";
import { type EventPosition, traceRequest } from "./trace.js";

type RequestEvent = EventByType<"proposed" | "request_refused">;

/** Converts a recorded request to frames by re-executing it. */
export class Tracer {
  private readonly engines: EngineCache;
  /** Traces share their simulators. */
  private readonly mutex = new Mutex();

  constructor(
    private readonly log: LogReader,
    openDevice: OpenDevice,
    private readonly getScene: (modelHash: string) => Promise<VisualScene | undefined>,
  ) {
    this.engines = new EngineCache(log, openDevice);
  }

  getTrace(position: EventPosition): Promise<Answer<Trace>> {
    return this.mutex.runExclusive(() => this.buildTrace(position));
  }

  private async buildTrace(position: EventPosition): Promise<Answer<Trace>> {
    const [previewSampler, realSampler] = [new FrameSampler(), new FrameSampler()];
    const disturbances = new Map<number, Disturbance>();
    let context: ReturnType<typeof captureContext> | undefined;
    let lastStep = 0;

    const { events, report } = await traceRequest(this.log, this.engines, position, {
      onPreviewStep(simulator, step, state) {
        context ??= captureContext(state, step);
        previewSampler.addStep(simulator, step, state);
      },
      onRealStep(simulator, step, state) {
        for (const disturbance of state.data.disturbances) disturbances.set(disturbance.id, disturbance);
        lastStep = step;
        realSampler.addStep(simulator, step, state);
      },
    });

    const scene = context && (await this.getScene(context.model_sha256));
    const preview = previewSampler.buildTrack(scene);
    if (!context || !preview) {
      return refuse("not_found", `It cannot be executed again: ${report.obstacles[0] ?? "it has no motion"}.`);
    }

    const { startStep, step_s, bounds, ...setup } = context;
    const toElapsedSeconds = (step: number) => roundToMillionth(Math.max(0, step - startStep) * step_s);
    const { violation, hold, isAtRest } = findOutcome(events);
    const real = (isAtRest && realSampler.buildTrack(scene)) || null;
    const margins = computeMargins(bounds, (real ?? preview).values.flatMap(computeExtremes));
    return succeed({
      ...setup,
      ...describeRequest(events[0] as RequestEvent),
      preview,
      real,
      limits: bounds.map(serializeLimit),
      margins: margins.filter(({ margin }) => Number.isFinite(margin)),
      divergence: report.divergence?.message ?? null,
      held_after_s: hold ? toElapsedSeconds(hold.step) : null,
      disturbances: [...disturbances.values()].flatMap(({ load, from_step: step }) =>
        step === null || step > lastStep ? [] : { text: describeLoad(load), after_s: toElapsedSeconds(step) },
      ),
      violation: violation ?? null,
    });
  }
}

function captureContext({ setup, machine, limitBounds }: SourceState, startStep: number) {
  const { model_sha256, step_s, points: point_ids } = machine.description;
  return { model_sha256, envelope: setup.envelope, point_ids, bounds: limitBounds, step_s, startStep };
}

function describeRequest(event: RequestEvent): Pick<Trace, "requested_by" | "sent"> {
  const request = event.type === "proposed" ? event : event.request;
  return { requested_by: event.by.id, sent: "arguments" in request ? JSON.stringify(request.arguments) : request.text };
}

function computeExtremes(samples: (number | null)[]): number[] {
  const values = samples.filter((sample) => sample !== null);
  return [Math.min(...values), Math.max(...values)];
}

/** `events` begins with the request, and may include those of other proposals. */
function findOutcome(events: Event[]) {
  const request = events[0] as RequestEvent;
  if (request.type === "request_refused") return { violation: request.refusal };

  const findEvent = <Type extends EventType>(type: Type) =>
    events.find(
      (event): event is EventByType<Type> =>
        event.type === type && "proposal_id" in event && event.proposal_id === request.proposal_id,
    );
  return {
    violation: findEvent("stopped")?.violation,
    hold: findEvent("hold_began"),
    isAtRest: findEvent("came_to_rest") !== undefined,
  };
}
