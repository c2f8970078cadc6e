/** Returns false for NaN and for an unknown or missing reading. The bounds are inclusive. */
export function isWithin(value: number | null | undefined, lo: number, hi: number): boolean {
  return typeof value === "number" && value >= lo && value <= hi;
}
