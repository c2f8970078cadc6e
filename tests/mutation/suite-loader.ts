import { setMaxListeners } from "node:events";
import { globSync } from "node:fs";
import { resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { type RunnerTask, type RunnerTestCase as Test, TestRunner } from "vitest";
// vitest 5 exports its in-process test collector only from here.
import { collectTests } from "vitest/internal/browser";

const POLL_INTERVAL_MS = 5;

/**
 * Bundles the tests in one directory of tests/unit with the source, so that both can be reloaded while packages stay
 * cached. The tests must use no hooks and no I/O.
 */
export class SuiteLoader {
  private readonly paths: string[];
  private readonly bundlePath: string;
  private loadCount = 0;

  constructor(directory: string) {
    this.paths = globSync(`tests/unit/${directory}/**/*.test.ts`).map((path) => resolve(path));
    this.bundlePath = resolve("dist", `${directory}-${process.pid}.js`);

    const importers = this.paths.map((path) => JSON.stringify(path)).map((path) => `${path}: () => import(${path})`);
    const stdin = { contents: `export default { ${importers} };`, resolveDir: process.cwd() };
    buildSync({ stdin, outfile: this.bundlePath, bundle: true, packages: "external", format: "esm", platform: "node" });
  }

  async loadTests(): Promise<Test[]> {
    const { default: importers } = await import(`${pathToFileURL(this.bundlePath)}?${++this.loadCount}`);
    const files = await collectTests(this.paths, {
      config: { root: process.cwd(), setupFiles: [], sequence: {}, tags: [], testTimeout: 0 },
      importFile: (path: string) => importers[path](),
    } as never);

    const [error] = files.flatMap(({ result }) => result?.errors ?? []);
    if (error) throw new Error(error.stack);
    return files.flatMap(listTests);
  }
}

function listTests(task: RunnerTask): Test[] {
  return task.type === "test" ? [task] : task.tasks.flatMap(listTests);
}

/** As under vitest, an uncaught error fails the running test. */
let uncaughtError: string | undefined;
for (const event of ["uncaughtException", "unhandledRejection"]) {
  process.on(event, (error) => {
    uncaughtError = String(error);
  });
}

/** Returns the failure message of `test`, or undefined if it passes. */
export async function runTest(test: Test): Promise<string | undefined> {
  uncaughtError = undefined;
  // vitest adds a listener on each run, and expects only one run.
  setMaxListeners(0, test.context.signal);
  const failure = await rejectOnDeadlock(async () => TestRunner.getTestFn(test)()).then(() => undefined, String);
  await setImmediate();
  return failure ?? uncaughtError;
}

/** Rejects if `task` is pending while no timer is scheduled. There is no timeout, so CPU load fails no test. */
async function rejectOnDeadlock(task: () => Promise<unknown>): Promise<unknown> {
  const { promise: deadlock, reject } = Promise.withResolvers();
  using _poller = setInterval(() => isIdle() && reject(new Error("Deadlock")), POLL_INTERVAL_MS).unref();
  return await Promise.race([task(), deadlock]);
}

function isIdle(): boolean {
  return !process.getActiveResourcesInfo().some((kind) => kind === "Immediate" || kind === "Timeout");
}
