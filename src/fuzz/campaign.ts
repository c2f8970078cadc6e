import { setImmediate } from "node:timers/promises";
import type { Log } from "../log/log.js";
import { MODEL_CHOICE_COUNT } from "./actions.js";
import type { Finding } from "./checker/promises.js";
import { addCoverage, type Coverage, createCoverage } from "./coverage.js";
import { type FuzzTarget, runScenario } from "./run.js";
import { generateScenario, type Scenario } from "./scenario.js";
import { shrinkScenario } from "./shrink.js";

const MAX_SHRINK_STEPS = 200_000;
/** Odd, so that the runs cover every seed. Large, so that adjacent campaigns do not overlap. */
const SEED_STRIDE = 0x9e3779b1;

export interface CampaignStats {
  runs: number;
  steps: number;
  /** Generated requests, faults and waits. The other steps are deliveries, writes and timers. */
  actions: number;
  coverage: Coverage;
}

export interface Failure {
  /** A campaign with this seed fails in its first run. */
  seed: number;
  finding: Finding;
  /** The shrunk scenario, its trace and its log. */
  scenario: Scenario;
  story: string[];
  log: Log;
}

export class NotReproducibleError extends Error {
  override name = "NotReproducibleError";
}

export function createStats(): CampaignStats {
  return { runs: 0, steps: 0, actions: 0, coverage: createCoverage() };
}

export function addStats(total: CampaignStats, part: CampaignStats): void {
  total.runs += part.runs;
  total.steps += part.steps;
  total.actions += part.actions;
  addCoverage(total.coverage, part.coverage);
}

export function getRunSeed(seed: number, runIndex: number): number {
  return (seed + Math.imul(runIndex, SEED_STRIDE)) >>> 0;
}

/** A scenario uses only the first `MODEL_CHOICE_COUNT` sources, so in a larger cell `seed` selects them. */
export function rotateSources(target: FuzzTarget, seed: number): FuzzTarget {
  const { sources } = target;
  const first = sources.length > MODEL_CHOICE_COUNT ? seed % sources.length : 0;
  return { ...target, sources: [...sources.slice(first), ...sources.slice(0, first)] };
}

/** Runs the scenario of `seed`, adds it to `stats`, and returns its first finding. */
export async function runSeed(target: FuzzTarget, seed: number, stats: CampaignStats): Promise<Finding | undefined> {
  const { finding, steps, actions } = await runScenario(rotateSources(target, seed), await generateScenario(seed), {
    coverage: stats.coverage,
  });
  stats.runs++;
  stats.steps += steps;
  stats.actions += actions;

  // A run never yields to the event loop.
  await setImmediate();
  return finding;
}

/** Reduces the failing run of `seed` to a small one that breaks the same promise. */
export async function shrinkFailure(cell: FuzzTarget, seed: number): Promise<Failure> {
  const target = rotateSources(cell, seed);
  const { conditions, actions } = await generateScenario(seed);
  const first = await runScenario(target, { conditions, actions });
  if (!first.finding) {
    throw new NotReproducibleError(
      `The run with seed ${seed} passed when it was repeated. Its simulator is not deterministic, or has state that ` +
        "save and restore leave out.",
    );
  }

  let stepsLeft = MAX_SHRINK_STEPS;
  const scenario = await shrinkScenario({ conditions, actions: actions.slice(0, first.actions) }, async (candidate) => {
    if (stepsLeft <= 0) return false;

    const { finding, steps } = await runScenario(target, candidate, { maxChecks: first.checks });
    stepsLeft -= steps;
    await setImmediate();
    return finding?.promise === first.finding?.promise;
  });

  const { finding = first.finding, story, log } = await runScenario(target, scenario, { withStory: true });
  return { seed, finding, scenario, story, log };
}
