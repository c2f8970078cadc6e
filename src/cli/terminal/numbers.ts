export function formatNumber(value: number): string {
  return String(Number(value.toFixed(4)));
}

/** Omits the dimensionless unit "1". */
export function formatReading(value: number | null | undefined, unit = "1"): string {
  if (typeof value !== "number") return "unknown";
  return unit === "1" ? formatNumber(value) : `${formatNumber(value)} ${unit}`;
}
