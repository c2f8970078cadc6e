/**
 * A Stryker plugin that runs vitest tests in one long-lived process. Stryker's own vitest runner starts a thread and
 * imports every module again for each mutant, which costs far more than the tests.
 */
import { basename, dirname } from "node:path";
import { declareClassPlugin, PluginKind } from "@stryker-mutator/api/plugin";
import {
  type DryRunOptions,
  type DryRunResult,
  DryRunStatus,
  type MutantRunOptions,
  type MutantRunResult,
  MutantRunStatus,
  type TestResult,
  type TestRunner,
  TestStatus,
} from "@stryker-mutator/api/test-runner";
import type { RunnerTestCase as Test } from "vitest";
import { mutantContext } from "./mutant-context.js";
import { runTest, SuiteLoader } from "./suite-loader.js";

/** A test that exceeds its unmutated expression count by this factor and offset is in an infinite loop. */
const LOOP_THRESHOLD = { factor: 30, offset: 500_000 };

class WarmRunner implements TestRunner {
  /** By directory. `warm` has the tests as loaded with no mutant, the most recent killer first. */
  private readonly suites = new Map<string, { loader: SuiteLoader; warm: Test[] }>();
  /** The unmutated expression count, by test id. */
  private readonly baselines = new Map<string, number>();

  capabilities() {
    return { reloadEnvironment: true };
  }

  async dryRun({ files = [] }: DryRunOptions): Promise<DryRunResult> {
    const all: Test[] = [];
    for (const directory of new Set(files.map(getTestDirectory))) all.push(...(await this.loadSuite(directory)).warm);

    const tests: TestResult[] = [];
    for (const test of all) {
      const startMs = performance.now();
      mutantContext.currentTestId = test.id;
      const failureMessage = await this.runUnmutated(test);
      mutantContext.currentTestId = undefined;

      const result = { id: test.id, name: test.fullTestName, fileName: test.file.filepath };
      const outcome = failureMessage ? { status: TestStatus.Failed, failureMessage } : { status: TestStatus.Success };
      tests.push({ ...result, ...outcome, timeSpentMs: performance.now() - startMs } as TestResult);
    }
    return { status: DryRunStatus.Complete, tests, mutantCoverage: mutantContext.mutantCoverage };
  }

  async mutantRun({ activeMutant, mutantActivation, testFilter }: MutantRunOptions): Promise<MutantRunResult> {
    mutantContext.activateMutant();
    const { loader, warm } = await this.loadSuite(getTestDirectory(activeMutant.fileName));

    mutantContext.activateMutant(activeMutant.id);
    const loaded = mutantActivation === "static" ? await loader.loadTests().catch(String) : warm;
    if (typeof loaded === "string") return buildKilledResult([], loaded, 0);

    const tests = sortOwnTestsFirst(warm, activeMutant.fileName).filter(({ id }) => testFilter?.includes(id) ?? true);
    for (const [index, test] of tests.entries()) {
      if (!this.baselines.has(test.id)) await this.assertPassesUnmutated(test);

      mutantContext.activateMutant(
        activeMutant.id,
        LOOP_THRESHOLD.factor * (this.baselines.get(test.id) as number) + LOOP_THRESHOLD.offset,
      );
      const failure = await runTest(loaded.find(({ id }) => id === test.id) ?? test);
      const { isOverBudget } = mutantContext;
      if (!failure && !isOverBudget) continue;

      await this.assertPassesUnmutated(test);
      // Adjacent mutants are usually killed by the same test.
      warm.unshift(...warm.splice(warm.indexOf(test), 1));
      if (isOverBudget) return { status: MutantRunStatus.Timeout, reason: `Infinite loop in: ${test.name}` };
      return buildKilledResult([test.id], failure as string, index + 1);
    }
    return { status: MutantRunStatus.Survived, nrOfTests: tests.length };
  }

  private async loadSuite(directory: string) {
    const cached = this.suites.get(directory);
    if (cached) return cached;

    const loader = new SuiteLoader(directory);
    return this.suites.getOrInsert(directory, { loader, warm: await loader.loadTests() });
  }

  private async runUnmutated(test: Test): Promise<string | undefined> {
    mutantContext.activateMutant();
    const failure = await runTest(test);
    this.baselines.set(test.id, mutantContext.readCount);
    return failure;
  }

  /**
   * A kill counts only if the same test then passes without the mutant. Otherwise a mutant has left state in
   * this process, and exiting makes Stryker retry in a new one.
   */
  private async assertPassesUnmutated(test: Test): Promise<void> {
    if (await this.runUnmutated(test)) process.exit(1);
  }
}

/** A mutant in `src/NAME`, at any depth, must be killed by the tests in `tests/unit/NAME`. */
function getTestDirectory(path: string): string {
  return basename(dirname(path)) === "src" ? basename(path) : getTestDirectory(dirname(path));
}

/** The tests in the file that is named after the mutated one come first. */
function sortOwnTestsFirst(tests: Test[], mutated: string): Test[] {
  const name = basename(mutated, ".ts");
  const isOwn = ({ file }: Test) => Number(basename(file.filepath).startsWith(name));
  return tests.toSorted((a, b) => isOwn(b) - isOwn(a));
}

function buildKilledResult(killedBy: string[], failureMessage: string, nrOfTests: number): MutantRunResult {
  return { status: MutantRunStatus.Killed, killedBy, failureMessage, nrOfTests };
}

export const strykerPlugins = [declareClassPlugin(PluginKind.TestRunner, "warm", WarmRunner)];
