const UNIT_SYMBOLS = new Map(Object.entries({ "N*m": "N·m", um: "µm", "rad/s^2": "rad/s²", "m/s^2": "m/s²", "1": "" }));

/** Rounds to `decimals` digits, or to at most 2 if |`value`| ≥ 10. */
export function formatNumber(value: number, decimals = 4): string {
  return String(Number(value.toFixed(Math.abs(value) >= 10 ? Math.min(decimals, 2) : decimals)) + 0).replace("-", "−");
}

export function formatAmount(value: number | null | undefined, unit: string, decimals?: number): string {
  return typeof value === "number"
    ? `${formatNumber(value, decimals)}\u00a0${UNIT_SYMBOLS.get(unit) ?? unit}`.trim()
    : "unknown";
}

export function formatDegrees(radians: number): string {
  return `${formatNumber((radians * 180) / Math.PI, 1)}°`;
}

export function formatPosition(point: readonly number[]): string {
  return `(${point.map((value) => formatNumber(value, 3)).join(",\u00a0")})\u00a0m`;
}

export function formatTarget({ value, unit }: { value: number; unit: string }): string {
  return `${formatAmount(value, unit)}${unit === "rad" ? ` (${formatDegrees(value)})` : ""}`;
}

export function formatCountdown(seconds: number): string {
  const totalS = Math.max(0, Math.ceil(seconds));
  if (totalS >= 3600) return `${Math.floor(totalS / 3600)} h ${Math.floor(totalS / 60) % 60} min`;
  return `${Math.floor(totalS / 60)}:${String(totalS % 60).padStart(2, "0")}`;
}

const TIME_OPTIONS = { timeStyle: "medium", hourCycle: "h23" } as const;

export const formatTime = new Intl.DateTimeFormat(undefined, TIME_OPTIONS).format;
export const formatDate = new Intl.DateTimeFormat(undefined, { dateStyle: "full" }).format;
export const formatDateTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", ...TIME_OPTIONS }).format;

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Passed to the wording functions that the console shares with the server. */
export const FORMATTER = { formatNumber, formatAmount, formatPosition, formatTarget };
