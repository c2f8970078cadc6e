import { getRunSeed } from "../fuzz/campaign.js";
import type { VerdictFuzzer, VerdictRun } from "../fuzz/verdicts/campaign.js";
import { UnreadableModelError } from "../fuzz/verdicts/oracle/inputs.js";
import type { Finding } from "../fuzz/verdicts/oracle/outcome.js";
import { addCounts, createVerdictStats, type VerdictStats } from "../fuzz/verdicts/stats.js";
import { hasAimableMoves, openCellFuzzer, openMachineFuzzer } from "./fuzz-subjects.js";
import type { FuzzTargetOptions } from "./fuzz-target.js";
import { distributeRuns } from "./fuzz-threads.js";
import { selectSources } from "./select-sources.js";

/** So many generated machines may be refused for each that starts, before the campaign gives up. */
const MAX_REFUSED_MACHINE_RATIO = 20;

/** A run on a cell's source or, without one, on a generated machine. */
export interface VerdictJob {
  seed: number;
  target?: Required<FuzzTargetOptions> | undefined;
}

export type VerdictJobResult = VerdictRun | { skipReason: string };

export type VerdictCampaignOptions = {
  seed: number;
  jobs: number;
  onProgress?(stats: VerdictStats): void;
} & ({ machines: number } | (FuzzTargetOptions & { moves: number }));

const fuzzers = new Map<string, Promise<VerdictFuzzer>>();

/** Opens the fuzzer for `target` once in each thread. */
export function getVerdictFuzzer(target: VerdictJob["target"]): Promise<VerdictFuzzer> {
  return fuzzers.getOrInsertComputed(JSON.stringify([target]), async () => {
    const [source] = target ? selectSources(target.cell, target.source) : [];
    return source ? openCellFuzzer(source) : openMachineFuzzer();
  });
}

export async function runVerdictJob({ seed, target }: VerdictJob): Promise<VerdictJobResult> {
  try {
    return await (await getVerdictFuzzer(target)).runSeed(seed);
  } catch (error) {
    if (target && error instanceof UnreadableModelError) return { skipReason: error.message };
    throw new Error(`The verdict fuzzer's run with seed ${seed} threw: ${(error as Error).message}`, { cause: error });
  }
}

/** Fuzzes generated machines, or a cell's MuJoCo sources in turn. `skipped` says why the oracle cannot read a source. */
export async function runVerdictCampaign(options: VerdictCampaignOptions) {
  const stats = createVerdictStats();
  const skipped: Record<string, string> = {};
  let failed: (VerdictJob & { finding: Finding }) | undefined;

  const targets =
    "cell" in options
      ? selectSources(options.cell, options.source)
          .filter(hasAimableMoves)
          .map(({ id }) => ({ cell: options.cell, source: id }))
      : [];
  const isComplete = () =>
    "cell" in options
      ? stats.moves >= options.moves || targets.every(({ source }) => Object.hasOwn(skipped, source))
      : stats.machines >= options.machines || stats.refused_machines > MAX_REFUSED_MACHINE_RATIO * (stats.machines + 1);

  await distributeRuns<VerdictJob, VerdictJobResult>(new URL("./fuzz-verdict-worker.js", import.meta.url), {
    jobs: options.jobs,
    createJob: (runIndex) => ({ seed: getRunSeed(options.seed, runIndex), target: targets[runIndex % targets.length] }),
    isFinished: () => failed !== undefined || isComplete(),
    mergeResult(job, result) {
      if ("skipReason" in result) {
        skipped[job.target?.source ?? ""] = result.skipReason;
        return;
      }
      if (result.finding) failed = { ...job, finding: result.finding };
      addCounts(stats, result.stats);
      options.onProgress?.(stats);
    },
  });
  return { stats, skipped, failed };
}
