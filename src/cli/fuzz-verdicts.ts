/** The part of `holdpoint fuzz` that checks verdicts, on generated machines or on a cell. */
import { join } from "node:path";
import { writeFiles } from "../app/fuzz-subjects.js";
import { getVerdictFuzzer, runVerdictCampaign, type VerdictCampaignOptions } from "../app/fuzz-verdicts.js";
import { CELL_FILE } from "../fuzz/verdicts/machine.js";
import { CLEAR_DISTANCE_M } from "../fuzz/verdicts/oracle/oracle.js";
import { findAcceptanceFailure, type VerdictStats } from "../fuzz/verdicts/stats.js";
import { formatIndentedTable, printError, quoteShellArgument } from "./terminal/output.js";
import { ProgressLine } from "./terminal/progress.js";

/** `cellPath` is the cell as the user named it, if at all. */
export type VerdictOptions = VerdictCampaignOptions & { out: string; cellPath?: string | undefined };

/** Returns the JSON report and its text. A failure is shrunk, and its files are written under `options.out`. */
export async function fuzzVerdicts(options: VerdictOptions) {
  const progress = new ProgressLine();
  const onProgress = ({ machines, moves }: VerdictStats) =>
    progress.update(() =>
      "machines" in options
        ? `${formatCount(machines)} of ${formatCount(options.machines)} machines, ${formatCount(moves)} moves`
        : `${formatCount(moves)} of ${formatCount(options.moves)} aimed moves`,
    );
  const campaign = runVerdictCampaign({ ...options, onProgress });
  const { stats, skipped, failed } = await campaign.finally(() => progress[Symbol.dispose]());
  for (const [id, reason] of Object.entries(skipped)) printError(`No moves are aimed on ${id}: ${reason}.`);

  const report = { ...stats, skipped };
  if (!failed) {
    const message = "machines" in options ? findAcceptanceFailure(stats, options.machines) : undefined;
    const failure = message === undefined ? undefined : { finding: { kind: "acceptance", message } };
    const summary =
      message ?? `The oracle agrees with every verdict and margin of ${formatCount(stats.moves)} aimed moves.`;
    return { report, failure, lines: stats.moves > 0 || failure ? [...formatStats(stats), "", summary] : [] };
  }

  const { seed, target } = failed;
  printError(`The run with seed ${seed} failed, after ${formatCount(stats.moves)} moves in all.`, "Shrinking…");
  const shrunk = await (await getVerdictFuzzer(target)).shrinkSeed(seed);
  if (!shrunk) {
    const lines = [`A verdict is wrong: ${failed.finding.message}.`, "The run passed when it was repeated."];
    return { report, failure: { seed, finding: failed.finding }, lines };
  }

  const { finding, commands, files } = shrunk;
  const directory = join(options.out, `fuzz-${seed}`);
  const moveFiles = commands.map(
    (command, index) => [`move-${index + 1}.json`, `${JSON.stringify([command])}\n`] as const,
  );
  writeFiles(directory, { ...files, ...Object.fromEntries(moveFiles) });

  const cellPath = target ? options.cellPath : join(directory, CELL_FILE);
  const cellArguments = cellPath ? [quoteShellArgument(cellPath)] : [];
  const sourceArguments = target ? [`--source ${target.source}`] : [];
  const repeatArguments = target ? [...cellArguments, ...sourceArguments, "--steps 0 --moves 1"] : ["--machines 1"];
  const lines = [
    `The verdict on move ${commands.length} is wrong (${finding.kind}): ${finding.message}.`,
    "",
    ...commands.map((command, index) => `${String(index + 1).padStart(4)}. ${JSON.stringify(command)}`),
    "",
    `To repeat it:   ${["holdpoint fuzz", ...repeatArguments, `--seed ${seed}`].join(" ")}`,
    `To look at it:  ${["holdpoint up", ...cellArguments].join(" ")}`,
    ...moveFiles.map(([name]) =>
      [
        `${" ".repeat(16)}holdpoint propose`,
        ...sourceArguments,
        "--steps",
        quoteShellArgument(join(directory, name)),
      ].join(" "),
    ),
  ];
  return { report, failure: { seed, source: target?.source, finding, commands, directory }, lines };
}

export function formatCount(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

function formatStats(stats: VerdictStats): string[] {
  const listRefusals = (counts: Record<string, number>, prefix: string) =>
    Object.keys(counts)
      .sort()
      .map((code): [number, string] => [counts[code] ?? 0, `${prefix} ${code}`]);
  const machineRows: [number, string][] = [
    [stats.machines, "generated machines"],
    [stats.refused_machines, "more that were refused at start-up"],
    [stats.comparisons, "verdicts compared after a change that leaves the geometry alone"],
  ];
  const convertedRow: [number, string] = [
    stats.converted_moves,
    "judged on the converted model: MuJoCo cannot read the URDF",
  ];
  const rows: [number, string][] = [
    ...(stats.machines + stats.refused_machines > 0 ? machineRows : []),
    [stats.accepted, "moves accepted"],
    [stats.verified, "of those executed and verified"],
    ...listRefusals(stats.refusals, "refused as"),
    [stats.clear, `moves that stay ${1000 * CLEAR_DISTANCE_M} mm clear`],
    [stats.clear_accepted, "of those accepted"],
    ...listRefusals(stats.clear_refusals, "of those refused as"),
    ...(stats.converted_moves > 0 ? [convertedRow] : []),
    [stats.distances, "distances from mj_geomDistance"],
    [stats.corrected_distances, "of those corrected by the second means"],
  ];
  return ["Verdicts:", ...formatIndentedTable(rows.map(([count, label]) => [formatCount(count).padStart(11), label]))];
}
