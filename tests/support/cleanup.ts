import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, onTestFinished, TestRunner } from "vitest";

const fileCleanups: (() => unknown)[] = [];

afterAll(async () => {
  for (const cleanup of fileCleanups.splice(0).reverse()) await cleanup();
});

/** Runs `cleanup` after the current test or, outside a test, after the file. The order is last in, first out. */
export function registerCleanup(cleanup: () => unknown): void {
  if (TestRunner.getCurrentTest()) onTestFinished(async () => void (await cleanup()));
  else fileCleanups.push(cleanup);
}

export function createTempDirectory(): string {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "holdpoint-test-")));
  registerCleanup(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
