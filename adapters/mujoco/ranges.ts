export type Range = [number, number];

export function readPair(array: Float64Array, index: number): Range {
  return [array[2 * index] as number, array[2 * index + 1] as number];
}

/** A null range is unlimited. */
export function intersectRanges(a: Range | null, b: Range | null): Range | null {
  return a && b ? [Math.max(a[0], b[0]), Math.min(a[1], b[1])] : (a ?? b);
}

export function sortRange(ends: number[]): Range {
  return [Math.min(...ends), Math.max(...ends)];
}

export function getMagnitude([low, high]: Range): number {
  return Math.max(Math.abs(low), Math.abs(high));
}

export function clampToRange(value: number, range: Range | null): number {
  return range ? Math.max(range[0], Math.min(range[1], value)) : value;
}
