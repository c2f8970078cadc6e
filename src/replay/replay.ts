import type { Description } from "../events/description.js";
import type { Event } from "../events/events.js";
import { STOPS_PER_COMMIT } from "../events/stops.js";
import { readChain } from "../log/chain.js";
import { type LoadedState, loadOriginState } from "../log/load.js";
import type { LogReader } from "../log/log.js";
import { selectSources } from "../log/sources.js";
import type { SourceState } from "../projections/source-state.js";
import { type Engine, EngineCache, type OpenDevice } from "./engine.js";
import type { StepHook } from "./motion-replay.js";
import { SourceReplay, type SourceReport } from "./source-replay.js";

export interface ReplayHooks {
  shouldStopBefore?: (event: Event, state: SourceState) => boolean;
  /** Called before `event` is replayed, with the state that it was decided in. */
  onEvent?: (event: Event, state: SourceState, engine: Engine | undefined) => void;
  /** Awaited after `event` has matched and is folded. */
  afterEvent?: (event: Event, engine: Engine | undefined) => Promise<void>;
  /** Called for each step of real motion, which then never reuses its dry run. */
  onStep?: StepHook;
  /** Called with the number of events replayed since the last call. */
  onProgress?: (eventCount: number) => void;
}

export interface ReplayOptions extends ReplayHooks {
  open: OpenDevice;
  source?: string;
  /** Called with each source's final state. */
  onEnd?: (state: SourceState) => void;
}

export interface ReplayReport {
  /** `incomplete`: nothing differs, but some physics could not be run. */
  outcome: "match" | "diverged" | "incomplete";
  events: number;
  sources: SourceReport[];
}

const BATCH_SIZE = 200;

/** Re-executes `log` with the production decisions and motion loop, and compares every event. */
export async function replayLog(log: LogReader, options: ReplayOptions): Promise<ReplayReport> {
  const engines = new EngineCache(log, options.open);
  const sources: SourceReport[] = [];

  for (const { id } of await selectSources(log, options.source)) {
    const start = await loadOriginState(log, id);
    sources.push(await replaySource(log, engines, start, options));
    options.onEnd?.(start.state);
  }
  return buildReplayReport(sources);
}

export function buildReplayReport(sources: SourceReport[]): ReplayReport {
  const diverged = sources.some(({ divergence }) => divergence);
  const incomplete = sources.some(({ obstacles }) => obstacles.length > 0);
  const events = sources.reduce((sum, { from, to }) => sum + to - from + 1, 0);
  return { outcome: diverged ? "diverged" : incomplete ? "incomplete" : "match", events, sources };
}

/** Advances `start.state`, which must be at a commit boundary and without motion. */
export async function replaySource(log: LogReader, engines: EngineCache, start: LoadedState, hooks: ReplayHooks) {
  const { state } = start;
  const replay = new SourceReplay(state, hooks.onStep);
  const loadEngine = async (recorded: Description) =>
    replay.setEngine(await engines.getEngine(recorded, state.setup.envelope));
  let engine = state.data.machine ? await loadEngine(state.machine.description) : undefined;

  for await (const { events, count } of readWithLookahead(log, start)) {
    let index = 0;
    const peek = (offset: number) => events[index + offset];

    for (; index < count; index++) {
      const event = events[index] as Event;
      if (hooks.shouldStopBefore?.(event, state)) return replay.report;
      if (event.type === "runner_attached" && state.data.setup) engine = await loadEngine(event.description);

      hooks.onEvent?.(event, state, engine);
      if (!replay.replayEvent(event, peek)) return replay.report;
      if (hooks.afterEvent) await hooks.afterEvent(event, engine);
    }
    hooks.onProgress?.(count);
  }

  replay.checkEndOfLog();
  return replay.report;
}

/** The first `count` events of each batch are to be replayed, and the rest are lookahead. */
async function* readWithLookahead(log: LogReader, { state, head }: LoadedState) {
  const { source } = state.data;
  const lastSeq = (await log.getHead(source))?.seq ?? 0;
  let events: Event[] = [];

  for await (const batch of readChain(log, source, head, lastSeq)) {
    for (const { event } of batch) {
      if (events.push(event) < BATCH_SIZE + STOPS_PER_COMMIT) continue;
      yield { events, count: BATCH_SIZE };
      events = events.slice(BATCH_SIZE);
    }
  }
  yield { events, count: events.length };
}
