import { expect } from "vitest";
import { runCli } from "./cli.js";

/** Runs a command with `--json`, expects exit status 0, and parses its output. */
export async function runCliJson(...args: string[]) {
  const { status, stdout, stderr } = await runCli([...args, "--json"]);
  expect(status, stdout + stderr).toBe(0);
  return JSON.parse(stdout);
}

/** Returns every event in a data directory, as `holdpoint log --json` prints it. */
export async function readDataDirectoryEvents(data: string) {
  const { status, stdout, stderr } = await runCli(["log", "--data", data, "--json"]);
  if (status !== 0) throw new Error(stderr);

  return stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
}
