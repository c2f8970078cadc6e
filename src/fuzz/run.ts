import type { Simulator } from "../device/device.js";
import { ModelError } from "../device/model.js";
import type { Log } from "../log/log.js";
import { replayLog } from "../replay/replay.js";
import { ActionExecutor } from "./action-executor.js";

import { checkCorruptLogDetected } from "./corrupt-log.js";
import { createCoverage } from "./coverage.js";
import type { FuzzSource } from "./fuzz-source.js";
import { checkLiveness } from "./liveness.js";
import type { Scenario } from "./scenario.js";
import { RunContext } from "./simulation/run-context.js";
import { Simulation } from "./simulation/simulation.js";
import type { SourceHarness } from "./simulation/source-harness.js";

export interface FuzzTarget {
  sources: readonly FuzzSource[];
  /** Returns an empty log that does no I/O. */
  createLog(): Log;
}

/**
 * Executes `scenario`, then the first `maxChecks` of the final checks: liveness, replay and corruption detection.
 * Deterministic. It ends at the first finding, and returns how many `actions` and final `checks` it started.
 */
export async function runScenario(
  target: FuzzTarget,
  scenario: Scenario,
  { coverage = createCoverage(), withStory = false, maxChecks = Infinity } = {},
) {
  const context = new RunContext(scenario.conditions, target.createLog(), coverage, withStory ? [] : undefined);
  using cell = await Simulation.create(context, target.sources);
  const executor = new ActionExecutor(cell);
  let actions = 0;
  let checks = 0;

  await executor.startCell();
  for (const action of scenario.actions) {
    if (cell.failed) break;
    actions++;
    await executor.executeAction(action);
  }

  const finalChecks = [
    () => checkLiveness(cell),
    async () => {
      for (const harness of cell.harnesses) await checkReplay(cell, harness);
    },
    () => checkCorruptLogDetected(cell, target.createLog()),
  ];
  for (const runCheck of finalChecks.slice(0, maxChecks)) {
    if (cell.failed) break;
    checks++;
    await runCheck();
  }

  const { findings, steps, store, story = [] } = context;
  return { finding: findings[0], steps, actions, checks, log: store, story };
}

/** A mismatch is no finding if the real simulator was made to diverge from its twin. */
async function checkReplay({ context, sources }: Simulation, { id, checker, addFinding }: SourceHarness) {
  const acquired = new Map(sources.map((source) => [source, [] as Simulator[]]));

  const open = async ({ sha256 }: { sha256: string }) => {
    const source = sources.find(({ spec }) => spec.hashed.sha256 === sha256);
    if (!source) throw new ModelError("it is not a model of this cell");

    const simulators = acquired.get(source) as Simulator[];
    const createSimulator = () => simulators[simulators.push(source.acquireSimulator()) - 1] as Simulator;
    const { device, description } = source.spec;
    source.releaseSimulators(simulators);
    return { description, device: { description: device.description, createSimulator } };
  };

  try {
    const result = await replayLog(context.store, { open, source: id });
    if (result.outcome === "match" || !checker.matchesTwin) return;

    const { divergence: diff, obstacles } = result.sources[0] ?? {};
    addFinding(13, diff ? `the replay differs at event ${diff.seq}: ${diff.message}` : `${obstacles}`);
  } catch (error) {
    addFinding(13, `the replay threw ${(error as Error).stack}`);
  } finally {
    for (const [source, simulators] of acquired) source.releaseSimulators(simulators);
  }
}
