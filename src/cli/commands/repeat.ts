import type { Command } from "commander";
import { checkRepeatability } from "../../app/repeatability.js";
import { selectSources } from "../../app/select-sources.js";
import { UsageError } from "../../app/usage-error.js";
import { createIntegerParser, createJsonOption, createSourceOption } from "../options.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  command
    .argument("<cell>", "the cell file")
    .addOption(createSourceOption("only this source (default: all)"))
    .addOption(createJsonOption())
    .option("--runs <n>", "how many processes", createIntegerParser(2, 10_000), 10)
    .option("--steps <n>", "simulator steps in each run", createIntegerParser(1, 1_000_000_000), 5000)
    .action(repeatSources);
}

async function repeatSources(path: string, options: { source?: string; json?: boolean; runs: number; steps: number }) {
  const { source, runs, steps } = options;
  const sources = await Array.fromAsync(selectSources(path, source), (each) => checkRepeatability(each, runs, steps));

  if (sources.every(({ live }) => live))
    throw new UsageError("A live feed cannot be repeated, and there is no other source.");
  const ok = sources.every(({ hashes }) => Object.keys(hashes).length <= 1);
  if (!ok) process.exitCode = 1;

  printResult(options, { ok, runs, steps, sources }, () =>
    sources.flatMap(({ source, live, hashes }) => {
      const counts = Object.entries(hashes);
      if (live) return [`${source}: not run, because a live feed cannot be repeated`];
      if (counts.length === 1) return [`${source}: ${runs} runs of ${steps} steps, one hash: ${counts[0]?.[0]}`];
      return [
        `${source}: ${runs} runs gave ${counts.length} DIFFERENT hashes`,
        ...counts.map(([hash, count]) => `  ${hash} (${count} of them)`),
      ];
    }),
  );
}
