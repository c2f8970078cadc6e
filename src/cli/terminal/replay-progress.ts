import { getChainStart } from "../../log/chain.js";
import type { LogReader } from "../../log/log.js";
import { selectSources } from "../../log/sources.js";
import { ProgressLine } from "./progress.js";

/** Runs `replay` with a progress line over the events of `source`, or of all sources. */
export async function withProgress<Result>(
  log: LogReader,
  source: string | undefined,
  replay: (onProgress: (eventCount: number) => void) => Promise<Result>,
): Promise<Result> {
  let total = 0;
  for (const { id } of await selectSources(log, source))
    total += ((await log.getHead(id))?.seq ?? 0) - getChainStart(log, id).seq;

  using progress = new ProgressLine();
  let done = 0;
  const onProgress = (eventCount: number) => {
    done += eventCount;
    const percent = Math.floor((100 * done) / total);
    if (done < total) progress.update(() => `Replayed ${done} of ${total} events (${percent}%)`);
  };
  return await replay(onProgress);
}
