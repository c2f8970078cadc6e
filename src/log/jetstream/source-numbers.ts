import { z } from "zod";
import { MAX_SOURCE_NUMBER } from "../../events/ids.js";
import { tryParseJson } from "../../events/json.js";
import type { StoredEvent } from "../log.js";

/** Source ids in number order. null is a number whose source never started, and whose mark is lost. */
export type SourceIds = readonly (string | null)[];

const FirstEvent = z.object({ setup: z.object({ source_number: z.int().min(1).max(MAX_SOURCE_NUMBER) }) });

/** Undefined unless `event` is a `source_started`. */
export function parseSourceNumber(event: StoredEvent | undefined): number | undefined {
  return FirstEvent.safeParse(tryParseJson(event?.text ?? "")).data?.setup.source_number;
}

/**
 * Numbers every source in `recorded` (from the stream) or `marked`. The stream takes precedence, because it cannot be
 * overwritten. A source whose number is unknown or in use gets the next one.
 */
export function mergeSourceNumbers(recorded: ReadonlyMap<string, number | undefined>, marked: SourceIds): SourceIds {
  const ids: (string | null)[] = [];
  const candidates = [...recorded, ...marked.map((id, index) => [id, index + 1] as const)];
  const unnumbered = new Set(candidates.map(([id]) => id));
  unnumbered.delete(null);

  for (const [id, number] of candidates) {
    if (number !== undefined && !ids[number - 1] && unnumbered.delete(id)) ids[number - 1] = id;
  }
  return [...ids, ...unnumbered].map((id) => id ?? null);
}
