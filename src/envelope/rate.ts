import type { Envelope } from "../events/envelope.js";
import type { Refusal } from "../events/refusal.js";

/** A rate of 2.5 allows 2 moves in any 0.8 s; a rate of 0.1 allows 1 in any 10 s. */
function computeRateWindow({ rate }: Envelope): { moveCount: number; windowMs: number; limit: number } {
  const limit = rate?.max_commands_per_s ?? 1;
  const moveCount = Math.max(1, Math.floor(limit));
  return { moveCount, windowMs: (1000 * moveCount) / limit, limit };
}

/** Returns the start times inside the window that ends at `now`. Later ones predate a backward clock change. */
export function filterRecentStarts(envelope: Envelope, starts: readonly number[], now: number): number[] {
  const { windowMs } = computeRateWindow(envelope);
  return starts.filter((at) => at <= now && now - at < windowMs);
}

/** Returns a refusal if one more move at wall-clock time `now` would exceed the rate. */
export function checkRateLimit(envelope: Envelope, starts: readonly number[], now: number): Refusal | undefined {
  const { moveCount, windowMs, limit } = computeRateWindow(envelope);
  const recent = filterRecentStarts(envelope, starts, now);
  if (recent.length < moveCount) return undefined;

  const waitMs = Math.ceil(Math.min(...recent) + windowMs - now);
  const message = `At most ${limit} moves may start each second. The next may start in ${waitMs} ms: propose it again.`;
  return { code: "rate", message, limit, value: (1000 * (recent.length + 1)) / windowMs, unit: "1/s" };
}
