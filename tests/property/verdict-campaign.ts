import { openMachineFuzzer } from "../../src/app/fuzz-subjects.js";
import { getRunSeed } from "../../src/fuzz/campaign.js";
import { addCounts, createVerdictStats } from "../../src/fuzz/verdicts/stats.js";

export const machineFuzzer = openMachineFuzzer();

/** Runs campaign 1 in this thread from `firstRunIndex`, until `machineCount` machines have started or a run fails. */
export async function fuzzMachines(machineCount: number, firstRunIndex = 0) {
  const stats = createVerdictStats();

  for (
    let runIndex = firstRunIndex;
    stats.machines < machineCount && stats.refused_machines < machineCount;
    runIndex++
  ) {
    const seed = getRunSeed(1, runIndex);
    const run = await machineFuzzer.runSeed(seed);
    addCounts(stats, run.stats);
    if (run.finding) return { stats, failure: { seed, runIndex, ...run.finding } };
  }
  return { stats, failure: undefined };
}
