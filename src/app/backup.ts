import { writeBundle } from "../export/bundle-writer.js";
import { loadOriginState, readLastCheckpointEvent } from "../log/load.js";
import { type LogReader, LogUnavailableError, type NumberedSource } from "../log/log.js";
import { getVerifiedHead } from "../log/verify.js";
import { type LogLocation, withLogReader } from "./log-reader.js";
import { OutputFile } from "./output-file.js";

/** Writes a bundle of the whole log at `location` to `path`, and verifies the file before it gets that name. */
export async function backUpLog(location: LogLocation, path: string, force?: boolean) {
  await using output = await OutputFile.open(path, { force, mode: 0o600 });

  const { sources, partial } = await withLogReader(undefined, location, (log) =>
    writeBundle(log, output.handle.createWriteStream(), selectWholeLog(log)),
  );
  if (partial) throw new LogUnavailableError("No backup was made: the log lost events while it was being read.");

  const head = await withLogReader(output.temporaryPath, location, getVerifiedHead);
  await output.commit();
  return { head, sources: sources.map(({ id, head }) => ({ id, events: head.seq })) };
}

/** The heads are read first, so that the copy ends while a server appends. A source with no events keeps its number. */
async function* selectWholeLog(log: LogReader) {
  const missingEvents = await log.describeMissingEvents?.();
  if (missingEvents) throw new LogUnavailableError(`No backup was made. ${missingEvents}`);

  const ends = await Array.fromAsync(fillNumberGaps(await log.listSources()), async ({ id, number }) => {
    return { id, number, to: (await log.getHead(id))?.seq ?? 0 };
  });
  if (ends.every(({ to }) => to === 0)) throw new LogUnavailableError("The log has no events to back up.");

  for (const { id, number, to } of ends) {
    // Throws if the log is truncated, which a bundle of it would no longer show.
    await readLastCheckpointEvent(log, id);
    yield { number, start: await loadOriginState(log, id), to };
  }
}

/** A broker can lose the id of a source that has no events. A restore would take the gap for a partial export. */
function fillNumberGaps(sources: NumberedSource[]): NumberedSource[] {
  const ids = new Map(sources.map(({ id, number }) => [number, id]));
  return Array.from({ length: sources.at(-1)?.number ?? 0 }, (_, index) => {
    const number = index + 1;
    return { id: ids.get(number) ?? `unused-number.${number}`, number };
  });
}
