import type { LogReader } from "./log.js";

export class NotInLogError extends Error {
  override name = "NotInLogError";
}

/** All sources if `source` is undefined. */
export async function selectSources(log: LogReader, source: string | undefined) {
  const sources = await log.listSources();
  const selected = sources.filter(({ id }) => id === (source ?? id));
  if (source === undefined || selected.length > 0) return selected;

  const ids = sources.map(({ id }) => id).join(", ");
  throw new NotInLogError(`There is no source ${source} in this log. Sources: ${ids}.`);
}
