import type { Description, Readings } from "../events/description.js";
import { JOINT_UNITS } from "../events/joints.js";
import { roundToMillionth } from "../events/values.js";
import type { WindowStatistics } from "../protocol/observation.js";
import { countSampleValues, type Sample } from "../protocol/ticks.js";

const MAX_SAMPLES = 10_000;
const MAX_VALUES = 250_000;

type Statistics = WindowStatistics["readings"][number];

interface Series extends Pick<Statistics, "id" | "quantity" | "unit"> {
  read(readings: Readings): number | null | undefined;
  /** The index of this reading's age in `readings.ages`. */
  joint?: number;
}

/** A source's latest readings, in bounded memory. Each episode and each owner starts empty. */
export class ReadingsBuffer {
  private samples: Sample[] = [];

  /** Replaces any samples at or after `sample.step`, as after a reset or an offset change. */
  addSample(sample: Sample): void {
    const { samples } = this;
    while ((samples.at(-1)?.step ?? -1) >= sample.step) samples.pop();
    samples.push(sample);

    if (samples.length % 64 > 0) return;
    const capacity = Math.min(MAX_SAMPLES, Math.ceil(MAX_VALUES / countSampleValues(sample)));
    if (samples.length > capacity) this.samples = samples.slice(-capacity);
  }

  /** The window ends at the latest sample. `elapsedS` is the time since that sample. Yields after each reading. */
  *summarizeWindow(description: Description, window_s: number, elapsedS: number): Generator<void, WindowStatistics> {
    const samples = [...this.samples];
    const { step_s } = description;
    const endS = (samples.at(-1)?.step ?? 0) * step_s;
    const startS = roundToMillionth(endS - window_s);
    const firstIndex = samples.findIndex(({ step }) => roundToMillionth(step * step_s) >= startS);

    const readings: Statistics[] = [];
    for (const series of listSeries(description)) {
      const points = extractPoints(series, samples, step_s);
      const latest = points.at(-1);
      const { id, quantity, unit } = series;
      const age_s = latest ? roundToMillionth(endS - latest.timeS + elapsedS) : null;
      readings.push({ id, quantity, unit, ...computeStatistics(points.filter(({ timeS }) => timeS >= startS)), age_s });
      yield;
    }

    const from_sim_time_s = roundToMillionth((samples[firstIndex]?.step ?? 0) * step_s);
    return { window_s, from_sim_time_s, to_sim_time_s: roundToMillionth(endS), readings };
  }
}

function* listSeries({ tools = [], joints, points, sensors }: Description): Generator<Series> {
  for (const [tool, id] of tools.entries())
    yield { id, quantity: "pos", unit: "um", read: ({ offsets }) => offsets?.[tool] };
  for (const [joint, { id, kind }] of joints.entries()) {
    for (const quantity of ["pos", "vel", "force"] as const) {
      yield { id, quantity, unit: JOINT_UNITS[kind][quantity], joint, read: (readings) => readings[quantity][joint] };
    }
  }
  for (const [index, id] of points.flatMap((point) => [`${point}_x`, `${point}_y`, `${point}_z`]).entries()) {
    yield { id, quantity: "value", unit: "m", read: (readings) => readings.points[index] };
  }
  for (const [index, { id, unit }] of sensors.entries()) {
    yield { id, quantity: "value", unit, read: (readings) => readings.sensors[index] };
  }
}

interface Point {
  timeS: number;
  value: number;
}

/** Each known value at its measurement time. A value that a stalled feed repeats counts once. */
function extractPoints({ read, joint = -1 }: Series, samples: readonly Sample[], step_s: number): Point[] {
  const points: Point[] = [];
  let previous: Sample | undefined;

  for (const sample of samples) {
    const { step, readings } = sample;
    const value = read(readings);
    const ageS = readings.ages?.[joint] ?? 0;
    const isRepeat = previous && ageS >= (step - previous.step) * step_s && value === read(previous.readings);

    const timeS = roundToMillionth(step * step_s - ageS);
    if (typeof value === "number" && !isRepeat) points.push({ timeS, value });
    previous = sample;
  }
  return points;
}

function computeStatistics(points: Point[]): Pick<Statistics, "samples" | "min" | "max" | "mean" | "trend_per_s"> {
  const samples = points.length;
  if (samples === 0) return { samples, min: null, max: null, mean: null, trend_per_s: null };

  const computeMean = (select: (point: Point) => number) =>
    points.reduce((sum, point) => sum + select(point) / samples, 0);
  const mean = computeMean(({ value }) => value);
  const meanTimeS = computeMean(({ timeS }) => timeS);
  const timeVariance = computeMean(({ timeS }) => (timeS - meanTimeS) * (timeS - meanTimeS));
  const slope = computeMean(({ timeS, value }) => (timeS - meanTimeS) * (value - mean)) / timeVariance;

  const values = points.map(({ value }) => value);
  const trend_per_s = samples > 1 && Number.isFinite(slope) ? roundToMillionth(slope) : null;
  const [min, max] = [roundToMillionth(Math.min(...values)), roundToMillionth(Math.max(...values))];
  return { samples, min, max, mean: roundToMillionth(mean), trend_per_s };
}
