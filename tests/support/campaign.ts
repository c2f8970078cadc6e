import { createStats, getRunSeed, runSeed, shrinkFailure } from "../../src/fuzz/campaign.js";
import type { FuzzTarget } from "../../src/fuzz/run.js";

/** Fuzzes `target` in this thread until at least `steps` steps are checked, or a run fails. */
export async function runCampaign(target: FuzzTarget, { seed, steps }: { seed: number; steps: number }) {
  const stats = createStats();

  while (stats.steps < steps) {
    const currentSeed = getRunSeed(seed, stats.runs);
    if (await runSeed(target, currentSeed, stats))
      return { ...stats, failure: await shrinkFailure(target, currentSeed) };
  }
  return { ...stats, failure: undefined };
}
