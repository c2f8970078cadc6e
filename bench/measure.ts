export interface Target {
  /** Printed directly after the number: "×", " ms", "/s". */
  unit: string;
  atLeast?: number;
  atMost?: number;
  /** The figures from which the measure was made. */
  detail?: string;
}

/** Prints one measure. If it misses its target, the benchmark goes on, and ends with exit status 1. */
export function reportMetric(name: string, value: number, { unit, atLeast, atMost, detail }: Target): void {
  const bound = atLeast ?? atMost;
  const isMet = value >= (atLeast ?? -Infinity) && value <= (atMost ?? Infinity);
  if (!isMet) process.exitCode = 1;

  const side = atLeast === undefined ? "at most" : "at least";
  const verdict = bound === undefined ? "" : `${isMet ? "meets" : "MISSES"} ${side} ${formatNumber(bound)}${unit}`;
  console.log(`  ${name.padEnd(66)} ${`${formatNumber(value)}${unit}`.padStart(12)}  ${verdict}`.trimEnd());
  if (detail) console.log(`      ${detail}`);
}

/** Three significant digits. */
export function formatNumber(value: number): string {
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
}

/** The nearest-rank percentile, such as 99. */
export function computePercentile(values: readonly number[], percent: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.max(0, Math.ceil((sorted.length * percent) / 100) - 1)] ?? Number.NaN;
}

export function computeMedian(values: readonly number[]): number {
  return computePercentile(values, 50);
}

/** Wall-clock milliseconds. */
export async function measureMs(operation: () => unknown): Promise<number> {
  const start = performance.now();
  await operation();
  return performance.now() - start;
}
