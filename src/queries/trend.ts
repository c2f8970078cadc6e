import type { Event } from "../events/events.js";
import { readEventRange } from "../log/chain.js";
import type { LogReader } from "../log/log.js";
import { buildObservation } from "../projections/observation.js";
import type { SourceState } from "../projections/source-state.js";
import type { QueryResult } from "../protocol/queries.js";
import type { Sample } from "../protocol/ticks.js";

const MAX_EVENTS = 600;
const MAX_SERIES = 64;
/** An observed free-running source is recorded every second, so a longer interval is a gap in the data. */
const GAP_THRESHOLD_MS = 3000;

type Trend = QueryResult<"trend">;
type TimedSample = Sample & { at: number };

/** Returns a source's latest recorded readings as time series. */
export async function queryTrend(log: LogReader, state: SourceState): Promise<Trend> {
  const { description, observed } = state.machine;
  const samples = await readEpisodeSamples(log, state);
  const observations = samples.map(({ step, readings }) =>
    buildObservation(state, description, { ...observed, step, readings }),
  );

  // The latest observation sets the order of the series, since earlier ones may lack a sensor.
  const series = new Map<string, Trend["series"][number]>();
  for (const [frame, { entities, sensors }] of [...observations.entries()].reverse()) {
    const positions = entities.map(({ id, pos, pos_unit }) => ({ id, unit: pos_unit, value: pos }));
    for (const { id, unit, value } of [...positions, ...sensors]) {
      series.getOrInsertComputed(id, () => ({ id, unit, values: observations.map(() => null) })).values[frame] = value;
    }
  }

  const gaps = samples.flatMap(({ at }, frame) =>
    at - (samples[frame - 1]?.at ?? at) > GAP_THRESHOLD_MS ? frame : [],
  );
  return {
    times: observations.map(({ sim_time_s }) => sim_time_s),
    gaps: description.free_running ? gaps : [],
    series: [...series.values()].slice(0, MAX_SERIES),
  };
}

/** Oldest first, with at most one sample per step. */
async function readEpisodeSamples(log: LogReader, { data, machine }: SourceState): Promise<TimedSample[]> {
  const { observed, home } = machine;
  const from = Math.max(observed.description_seq, observed.seq - MAX_EVENTS);
  let samples: TimedSample[] = [];

  for (const event of await readEventRange(log, data.source, from, observed.seq)) {
    const isEpisodeStart = event.type === "episode_reset" || (event.type === "runner_attached" && event.new_episode);
    const sample = isEpisodeStart ? home : extractSample(event);
    if (!sample) continue;

    if (isEpisodeStart) samples = [];
    if (samples.at(-1)?.step === sample.step) samples.pop();
    samples.push({ step: sample.step, readings: sample.readings, at: event.at });
  }
  // A bundle may begin after the latest reading was recorded.
  return samples.length > 0 ? samples : [{ ...observed, at: data.at }];
}

function extractSample(event: Event): Sample | undefined {
  if (event.type === "slice_applied") return event;
  return event.type === "ticked" || event.type === "came_to_rest" ? event.snapshot : undefined;
}
