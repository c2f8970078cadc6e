import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { parse, stringify } from "yaml";

export const CLI_PATH = join(import.meta.dirname, "../src/cli/main.js");

const tempRoot = mkdtempSync(join(tmpdir(), "holdpoint-bench-"));
process.on("exit", () => rmSync(tempRoot, { recursive: true, force: true }));

/** The directory is removed when the benchmark exits. */
export function createTempDirectory(): string {
  return mkdtempSync(join(tempRoot, "run-"));
}

/** Resolves `path` under HOLDPOINT_SHARED, or prints a notice if that is unset. */
export function findSharedFile(path: string): string | undefined {
  const directory = process.env.HOLDPOINT_SHARED;
  if (!directory) console.log(`  NOT MEASURED on ${path}: set HOLDPOINT_SHARED to a directory of third-party models.`);
  return directory ? resolve(directory, path) : undefined;
}

/** Runs `holdpoint init` on `model`, and returns the path of an unthrottled copy of its cell. */
export function initCell(model: string, ids = ["arm"]): string {
  const path = join(createTempDirectory(), "cell.yaml");
  execFileSync(process.execPath, [CLI_PATH, "init", model, "--out", path]);
  return copyCellUnthrottled(path, ids);
}

/** A copy of a cell with its source `arm` under each id, and with rate and episode limits that allow unpaced runs. */
export function copyCellUnthrottled(original: string, ids = ["arm"]): string {
  const cell = parse(readFileSync(original, "utf8"));
  const { arm } = cell.sources;
  const model = resolve(dirname(original), arm.model);
  if (existsSync(model)) arm.model = model;
  Object.assign(arm.envelope, { rate: { max_commands_per_s: 1e6 }, episode: { max_sim_time_s: 1e9, max_steps: 1e12 } });

  const path = join(createTempDirectory(), "cell.yaml");
  writeFileSync(path, stringify({ ...cell, sources: Object.fromEntries(ids.map((id) => [id, arm])) }));
  return path;
}
