import { FuzzSource } from "../fuzz/fuzz-source.js";
import { MemoryLog } from "../log/memory-log.js";
import { selectSources } from "./select-sources.js";
import { openSourceInThread } from "./source-models.js";
import { UsageError } from "./usage-error.js";

export interface FuzzTargetOptions {
  cell: string;
  source?: string;
}

/** Opens the sources of `cell` that accept commands. `skippedIds` lists the observe-only ones. */
export async function openFuzzTarget({ cell, source }: FuzzTargetOptions) {
  const sources: FuzzSource[] = [];
  const skippedIds: string[] = [];
  for (const cellSource of selectSources(cell, source)) {
    const { id, envelope, policy } = cellSource;
    if (envelope.observe_only) skippedIds.push(id);
    else sources.push(new FuzzSource({ id, envelope, policy, ...(await openSourceInThread(cellSource)) }));
  }

  if (sources.length > 0) return { sources, createLog: () => new MemoryLog(), skippedIds };
  throw new UsageError(`There is nothing to fuzz: ${skippedIds.join(", ")} can only be observed.`);
}
