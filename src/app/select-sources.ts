import { type CellSource, readCell } from "../cell/cell.js";
import { formatExcerpt } from "../protocol/validation.js";
import { UsageError } from "./usage-error.js";

/** Returns the sources whose ids are in `selection`, or all of them if it is undefined. */
export function selectSources(cellPath: string, selection: string | string[] | undefined): CellSource[] {
  const { sources } = readCell(cellPath);
  const ids = sources.map(({ id }) => id);
  const requestedIds = [selection ?? ids].flat();

  const unknownId = requestedIds.find((id) => !ids.includes(id));
  if (unknownId !== undefined)
    throw new UsageError(`There is no source ${formatExcerpt(unknownId)}. Sources: ${ids.join(", ")}.`);

  return sources.filter(({ id }) => requestedIds.includes(id));
}
