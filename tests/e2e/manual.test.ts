import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { DEMO_CELL } from "../../src/cell/cell.js";
import { connectAgent } from "../support/agents.js";
import { createTempDirectory } from "../support/cleanup.js";
import { BASE_ENV, MAIN, runCli, spawnCli } from "../support/cli.js";
import { FAKE_TTY_FLAG } from "../support/cli-terminal.js";
import { extractCodeBlocks, extractCodeLines, readRepositoryFile } from "../support/docs.js";
import { startServer } from "../support/server.js";

/** Runs `lines` in one shell and confirms every prompt. Each must exit with 0, or the status in its comment. */
async function runShellLines(lines: string[], cwd: string, env = {}): Promise<string> {
  const checked = lines.map((line) => `${line}\n[ $? = ${/# exits with (\d)/.exec(line)?.[1] ?? 0} ] || exit 9`);
  const script = ['holdpoint() { echo y | "$NODE" "$FAKE_TTY_FLAG" "$MAIN" "$@"; }', ...checked].join("\n");

  const settings = { cwd, env: { ...BASE_ENV, ...env, NODE: process.execPath, FAKE_TTY_FLAG, MAIN } };
  return (await promisify(execFile)("bash", ["-c", script], settings)).stdout;
}

test("the first hour page runs as written", async () => {
  const cwd = createTempDirectory();
  const lines = extractCodeLines(readRepositoryFile("docs/first-hour.md"), "sh");
  const upIndex = lines.findIndex((line) => line.startsWith("holdpoint up"));

  await runShellLines(lines.slice(0, upIndex), cwd);
  const up = spawnCli([...lines[upIndex].split(" ").slice(1), "--port", "0", "--pace", "max"], { cwd });
  const [, url] = await up.waitForOutput(/is up at (\S+)/);

  const stdout = await runShellLines(lines.slice(upIndex + 1), cwd, { HOLDPOINT_URL: url });
  expect(stdout).toMatch(/prop_00010001 is verified.*prop_00010002 is stopped.*Cleared.*The log is intact/s);
});

test("each proposal on the tools page passes in the demo cell", async () => {
  const server = await startServer({ cell: DEMO_CELL });
  const agent = await connectAgent(server.url, server.tokens.agent);
  const proposals = extractCodeLines(readRepositoryFile("docs/tools.md"), "jsonl").map((line) => JSON.parse(line));

  expect(proposals).toHaveLength(5);
  for (const args of proposals) expect((await agent.propose(args)).error).toBeUndefined();
});

test("the operating page's tokens are added and revoked", async () => {
  const lines = extractCodeLines(readRepositoryFile("docs/operating.md"), "sh").filter((line) =>
    line.startsWith("holdpoint token"),
  );
  const stdout = await runShellLines([...lines, "holdpoint token list"], createTempDirectory());

  expect(stdout).toMatch(/^hp_\S+\nhp_\S+\nRevoked the token of person:vic.\nID .*\nperson:ana +approver .*\n$/);
});

test("the cell page's additions fit the bundled arm", async () => {
  const [additions] = extractCodeBlocks(readRepositoryFile("docs/cell.md"), "yaml");
  const source = `adapter: mujoco\nmodel: arm6\n${additions}`.replaceAll(/^/gm, "    ");
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, "cell.yaml"), `org: page\nsources:\n  arm:\n${source}`);

  expect(await runShellLines(["holdpoint check cell.yaml"], cwd)).toMatch(/is valid.*Loose objects: part/s);
});

test("the command that `init` prints can be pasted, whatever the path contains", async () => {
  const path = "l'été $HOME/ma cellule.yaml";
  const cwd = createTempDirectory();
  const { stdout } = await runCli(["init", "arm2", "--out", path], { cwd });

  const next = stdout.trimEnd().split("\n").at(-1).replace("holdpoint up", "holdpoint check");
  expect(await runShellLines([next], cwd)).toContain(`${path} is valid`);
});

test("every command has help, and an entry on the operating page", async () => {
  const { stdout } = await runCli(["--help"]);
  const names = [...stdout.matchAll(/^ {2}([a-z][a-z-]*) /gm)].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(["up", "demo", "token", "mcp", "approve", "stop", "log", "verify"]));

  const page = readRepositoryFile("docs/operating.md");
  for (const name of names) {
    expect(page).toContain(`\`${name}\``);
    const usage = expect.stringContaining(`Usage: holdpoint ${name}`);
    expect(await runCli([name, "--help"])).toMatchObject({ status: 0, stdout: usage });
  }
});
