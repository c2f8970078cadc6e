import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { addStats, type CampaignStats, createStats, getRunSeed } from "../fuzz/campaign.js";
import type { Finding } from "../fuzz/checker/promises.js";
import type { FuzzTargetOptions } from "./fuzz-target.js";
import { UsageError } from "./usage-error.js";

/** Fits one run's allocations, so that the garbage collector promotes few of them. */
const YOUNG_GENERATION_MB = 192;

export interface CampaignOptions extends FuzzTargetOptions {
  seed: number;
  steps: number;
  jobs: number;
  onProgress?(stats: CampaignStats): void;
}

interface DistributionOptions<Job, Result> {
  jobs: number;
  workerData?: unknown;
  createJob(runIndex: number): Job;
  mergeResult(job: Job, result: Result): void;
  isFinished(): boolean;
}

export async function runFuzzCampaign({ cell, source, seed, steps, jobs, onProgress }: CampaignOptions) {
  const stats = createStats();
  let failed: { seed: number; finding: Finding } | undefined;

  await distributeRuns(new URL("./fuzz-worker.js", import.meta.url), {
    jobs,
    workerData: { cell, source },
    createJob: (runIndex) => getRunSeed(seed, runIndex),
    isFinished: () => failed !== undefined || stats.steps >= steps,
    mergeResult(runSeed, result: { finding?: Finding; stats: CampaignStats }) {
      if (result.finding) failed = { seed: runSeed, finding: result.finding };
      addStats(stats, result.stats);
      onProgress?.(stats);
    },
  });
  return { stats, failed };
}

/** Distributes runs over `jobs` workers. Results are merged in the order of the runs, so they do not depend on `jobs`. */
export async function distributeRuns<Job, Result>(
  entry: URL,
  options: DistributionOptions<Job, Result>,
): Promise<void> {
  const { jobs, workerData, createJob, mergeResult, isFinished } = options;
  if (isFinished()) return;
  const unmerged = new Map<number, Result>();
  let [dispatchedCount, mergedCount] = [0, 0];

  const dispatchRuns = async (worker: Worker) => {
    while (!isFinished()) {
      const runIndex = dispatchedCount++;
      worker.postMessage(createJob(runIndex));
      unmerged.set(runIndex, (await once(worker, "message"))[0]);

      for (; unmerged.has(mergedCount) && !isFinished(); unmerged.delete(mergedCount++))
        mergeResult(createJob(mergedCount), unmerged.get(mergedCount) as Result);
    }
  };

  const workerOptions = { workerData, resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB } };
  await using resources = new AsyncDisposableStack();
  const workers = Array.from({ length: jobs }, () => resources.use(new Worker(entry, workerOptions)));
  await Promise.race([...workers.map(dispatchRuns), ...workers.map(rejectOnExit)]);
}

async function rejectOnExit(worker: Worker): Promise<never> {
  const [status] = await once(worker, "exit");
  throw new UsageError(`An adapter ended its thread with status ${status}, so the cell cannot be fuzzed.`);
}
