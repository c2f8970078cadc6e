import { randomInt } from "node:crypto";
import { createWriteStream, mkdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { openFuzzTarget } from "../../app/fuzz-target.js";
import { runFuzzCampaign } from "../../app/fuzz-threads.js";
import { UsageError } from "../../app/usage-error.js";
import { DEMO_CELL } from "../../cell/cell.js";
import { writeBundle } from "../../export/bundle-writer.js";
import { type CampaignStats, type Failure, NotReproducibleError, shrinkFailure } from "../../fuzz/campaign.js";
import { describeFinding } from "../../fuzz/checker/promises.js";
import { getUnreached } from "../../fuzz/coverage.js";
import { describeConditions } from "../../fuzz/scenario.js";
import { selectSpans } from "../../queries/selection.js";
import { formatCount, fuzzVerdicts } from "../fuzz-verdicts.js";
import { CELL_ARGUMENT, createIntegerParser, createJsonOption, createSourceOption } from "../options.js";
import { formatIndentedTable, printError, printResult, quoteShellArgument } from "../terminal/output.js";
import { ProgressLine } from "../terminal/progress.js";

interface FuzzOptions {
  seed?: number;
  steps: number;
  moves: number;
  machines?: number;
  jobs: number;
  out: string;
  source?: string;
  json?: boolean;
}

export function defineCommand(command: Command) {
  command
    .argument(...CELL_ARGUMENT)
    .option("--seed <n>", "repeats an earlier run; random if not given", createIntegerParser(0, 2 ** 32 - 1))
    .option("--steps <n>", "how many steps to check", createIntegerParser(0, 1e12), 20_000)
    .option("--moves <n>", "how many moves to aim at the cell's zones and obstacles", createIntegerParser(0, 1e12), 60)
    .addOption(
      new Option("--machines <n>", "check verdicts on this many generated machines, in place of a cell")
        .argParser(createIntegerParser(1, 1e12))
        .conflicts(["steps", "moves", "source"]),
    )
    .option("--jobs <n>", "how many threads to use", createIntegerParser(1, 256), availableParallelism())
    .option("--out <dir>", "where a failure's files are written", ".")
    .addOption(createSourceOption("only this source"))
    .addOption(createJsonOption())
    .action((cellPath: string | undefined, options: FuzzOptions) =>
      options.machines ? fuzzMachines(cellPath, options.machines, options) : fuzzCell(cellPath, options),
    );
}

async function fuzzMachines(cellPath: string | undefined, machines: number, options: FuzzOptions) {
  if (cellPath !== undefined) throw new UsageError("--machines generates its own cells, so it takes no CELL.");
  const { seed = randomInt(2 ** 32), jobs, out } = options;
  printError(`Fuzzing generated machines with seed ${seed}, on ${formatThreads(jobs)}.`);

  const startMs = performance.now();
  const { report, failure, lines } = await fuzzVerdicts({ seed, jobs, machines, out });
  const seconds = (performance.now() - startMs) / 1000;
  printResult(options, { ok: !failure, seed, verdicts: report, seconds, failure }, () => lines);
  if (failure) process.exitCode = 1;
}

async function fuzzCell(cellPath: string | undefined, options: FuzzOptions) {
  const { seed = randomInt(2 ** 32), steps, moves, jobs, source, out } = options;
  const cell = cellPath ?? DEMO_CELL;
  const target = await openFuzzTarget({ cell, source });

  const sources = target.sources.map((each) => each.spec.id);
  printError(`Fuzzing ${sources.join(", ")} with seed ${seed}, on ${formatThreads(jobs)}.`);
  if (target.skippedIds.length > 0)
    printError(`Left out, as they can only be observed: ${target.skippedIds.join(", ")}.`);

  const progress = new ProgressLine();
  const startMs = performance.now();
  const onProgress = ({ steps: done }: CampaignStats) =>
    progress.update(() => {
      const rate = (1000 * done) / (performance.now() - startMs);
      return `${formatCount(done)} of ${formatCount(steps)} steps, ${formatCount(rate)} a second`;
    });
  const campaign = { cell, source, seed, steps, jobs, onProgress };
  const { stats, failed } = await runFuzzCampaign(campaign).finally(() => progress[Symbol.dispose]());

  const seconds = (performance.now() - startMs) / 1000;
  const summary = { seed, sources, ...stats, seconds, steps_per_s: Math.round(stats.steps / seconds) };
  if (!failed) {
    const { report, failure, lines } = await fuzzVerdicts({ cell, cellPath, source, seed, jobs, moves, out });
    if (failure) process.exitCode = 1;
    const coverageLines = failure || steps === 0 ? [] : formatCoverage(stats, summary.steps_per_s);
    const separator = coverageLines.length > 0 && lines.length > 0 ? [""] : [];
    const result = { ok: !failure, ...summary, verdicts: report, failure };
    return printResult(options, result, () => [...coverageLines, ...separator, ...lines]);
  }

  printError(
    `The run with seed ${failed.seed} failed, after ${formatCount(stats.steps)} steps in all.`,
    describeFinding(failed.finding),
    "Shrinking…",
  );
  const failure = await shrinkFailure(target, failed.seed).catch((error) =>
    error instanceof NotReproducibleError ? error : Promise.reject(error),
  );
  if (failure instanceof NotReproducibleError) {
    process.exitCode = 1;
    return printResult(options, { ok: false, ...summary, failure: failed }, () => [failure.message]);
  }

  const bundle = join(out, `fuzz-${failed.seed}.zip`);
  const repeatCommand = [
    "holdpoint fuzz",
    cellPath && quoteShellArgument(cellPath),
    source && `--source ${source}`,
    `--seed ${failed.seed} --steps 1`,
  ];

  // Print the report first, so that it is not lost if the bundle cannot be written.
  const { log, ...details } = failure;
  printResult(options, { ok: false, ...summary, failure: { ...details, bundle } }, () => [
    ...formatFuzzFailure(failure),
    `To repeat it:   ${repeatCommand.filter(Boolean).join(" ")}`,
    `To look at it:  holdpoint replay ${quoteShellArgument(bundle)}`,
  ]);
  mkdirSync(out, { recursive: true });
  await writeBundle(log, createWriteStream(bundle), selectSpans(log));
  process.exitCode = 1;
}

function formatCoverage({ steps, runs, actions, coverage }: CampaignStats, stepsPerS: number): string[] {
  const groups = Object.entries(coverage).flatMap(([group, counts]) => {
    const names = Object.keys(counts).sort();
    const unreachedCount = getUnreached(counts).length;
    return [
      `${group[0]?.toUpperCase()}${group.slice(1)}: ${names.length - unreachedCount} reached${unreachedCount > 0 ? `, ${unreachedCount} not` : ""}`,
      ...formatIndentedTable(names.map((name) => [formatCount(counts[name] ?? 0).padStart(11), name])),
      "",
    ];
  });

  return [
    ...groups,
    `Every promise held through ${formatCount(steps)} steps (${formatCount(stepsPerS)} a second): ` +
      `${formatCount(actions)} random actions in ${formatCount(runs)} ${runs === 1 ? "run" : "runs"}, and all that they set off.`,
  ];
}

function formatFuzzFailure({ finding, scenario, story }: Failure): string[] {
  return [
    describeFinding(finding),
    "",
    describeConditions(scenario.conditions),
    ...story.map((line, index) => `${String(index + 1).padStart(4)}. ${line}`),
    "",
  ];
}

function formatThreads(count: number): string {
  return `${count} ${count === 1 ? "thread" : "threads"}`;
}
