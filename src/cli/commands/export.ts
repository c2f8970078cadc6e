import type { FileHandle } from "node:fs/promises";
import { type Command, Option } from "commander";
import type { LogLocation } from "../../app/log-reader.js";
import { OutputFile } from "../../app/output-file.js";
import { UsageError } from "../../app/usage-error.js";
import { writeBundle } from "../../export/bundle-writer.js";
import type { LogReader } from "../../log/log.js";
import { type Selection, selectSpans } from "../../queries/selection.js";
import { createJsonOption } from "../options.js";
import {
  addLogLocation,
  addSelectionOptions,
  CELL_OPTION,
  parseSelection,
  type SelectionFlags,
  withSelectedLog,
} from "../selection.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/replay-progress.js";
import { formatReplayReport } from "../terminal/replay-text.js";

interface ExportOptions extends LogLocation, SelectionFlags {
  out: string;
  format?: "bundle" | "mcap";
  cell?: string;
  force?: boolean;
  json?: boolean;
}

export function defineCommand(command: Command) {
  addSelectionOptions(addLogLocation(command), "one proposal with its lead-up")
    .requiredOption("--out <file>", "the file to write")
    .addOption(
      new Option("--format <kind>", "by default mcap for a .mcap file, else bundle").choices(["bundle", "mcap"]),
    )
    .option(...CELL_OPTION)
    .option("--force", "replace the file if it exists")
    .addOption(createJsonOption())
    .action(exportLog);
}

async function exportLog(bundle: string | undefined, options: ExportOptions) {
  const { out, force, format = out.endsWith(".mcap") ? "mcap" : "bundle" } = options;
  const selection = parseSelection(options);

  if (selection.proposal !== undefined && (options.since ?? options.until) !== undefined) {
    throw new UsageError("Give --proposal or a time range, not both.");
  }
  await using output = await OutputFile.open(out, { force });

  const write = format === "mcap" ? exportMcap : exportBundle;
  const { keep, data, lines } = await withSelectedLog(bundle, options, async (log) =>
    write(log, output.handle, selection, options.cell),
  );
  if (keep) await output.commit();

  printResult(options, { out: keep ? out : null, ...data }, () => [
    ...lines,
    keep ? `Wrote ${out}.` : "Nothing was written.",
  ]);
  if (!keep) process.exitCode = 1;
}

async function exportBundle(log: LogReader, file: FileHandle, selection: Selection) {
  const manifest = await writeBundle(log, file.createWriteStream(), selectSpans(log, selection), selection.proposal);
  const lines = manifest.sources.map(
    ({ id, origin, head }) => `${id}: events ${(origin?.seq ?? 0) + 1} to ${head.seq}`,
  );
  return { keep: true, data: manifest, lines };
}

async function exportMcap(log: LogReader, file: FileHandle, selection: Selection, cell?: string) {
  const { writeMcap } = await import("../../export/mcap.js");
  const { createDeviceOpener, openScene } = await import("../../app/stored-models.js");

  const replayed = await withProgress(log, selection.source, (onProgress) =>
    writeMcap(log, file, selectSpans(log, selection), { open: createDeviceOpener(cell), openScene, onProgress }),
  );
  return { keep: replayed.outcome !== "diverged", data: replayed, lines: formatReplayReport(replayed) };
}
