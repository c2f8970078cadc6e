import { describeStop } from "../../projections/hold-text.js";
import type { SourceStatus } from "../../protocol/replies.js";

export function formatStops({ id, stops }: SourceStatus): string[] {
  return stops.map(
    ({ stop_id, by, code, at, ...stop }) =>
      `${id}: ${stop_id} by ${by} at ${new Date(at).toISOString()} (${code}): ${describeStop(stop)}`,
  );
}
