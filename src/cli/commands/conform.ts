import type { Command } from "commander";
import { selectSources } from "../../app/select-sources.js";
import { openSourceInThread } from "../../app/source-models.js";
import { checkConformance } from "../../conformance/check-conformance.js";
import { createJsonOption, createSourceOption } from "../options.js";
import { formatIndentedTable, printResult } from "../terminal/output.js";

const OUTCOME_LABELS = { passed: "ok", failed: "FAILED", not_applicable: "n/a" };

export function defineCommand(command: Command) {
  command
    .argument("<cell>", "the cell file")
    .addOption(createSourceOption("only this source (default: all)"))
    .addOption(createJsonOption())
    .action(runConformanceSuite);
}

async function runConformanceSuite(cellPath: string, options: { source?: string; json?: boolean }) {
  const sources = await Array.fromAsync(selectSources(cellPath, options.source), async (source) => {
    const { device, description } = await openSourceInThread(source);
    return { source: source.id, results: checkConformance(device, description) };
  });

  const ok = sources.every(({ results }) => results.every(({ outcome }) => outcome !== "failed"));
  if (!ok) process.exitCode = 1;

  printResult(options, { ok, sources }, () =>
    sources.flatMap(({ source, results }) => [
      source,
      ...formatIndentedTable(
        results.map(({ check, outcome, detail }) => [OUTCOME_LABELS[outcome], detail ? `${check}: ${detail}` : check]),
      ),
    ]),
  );
}
