import { execFile } from "node:child_process";
import { existsSync, readdirSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { buildArmSource, writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT, runCli, spawnCli } from "../support/cli.js";
import { startServer } from "../support/server.js";

const writeBuiltinCell = () => writeCell({ arm: buildArmSource({ adapter: "builtin" }) });

/** Runs a command, and kills it as soon as a file whose name matches `pattern` appears in `directory`. */
async function killAtFile(args: string[], directory: string, pattern: RegExp) {
  const command = spawnCli(args);
  const watcher = watch(directory, (_, name) => pattern.test(name) && command.child.kill("SIGKILL"));
  const { status } = await command.exited.finally(() => watcher.close());
  expect(status).toBeNull();
}

/** Runs a command that kills itself when it is about to give its output the final name. */
async function killBeforeRename(...args: string[]) {
  const script = `import fs from "node:fs"; import { syncBuiltinESMExports } from "node:module";
    fs.promises.rename = () => process.kill(process.pid, "SIGKILL"); syncBuiltinESMExports();`;
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(script)}` };
  expect(await runCli(args, { env })).toMatchObject({ status: null });
}

test("kills at random moments lose nothing acknowledged, and the server always restarts", {
  timeout: 300_000,
}, async () => {
  const args = [join(ROOT, "dist/bench/crashes.bench.js"), "--kills", "5", "--seed", "1"];
  const { stdout } = await promisify(execFile)(process.execPath, args);

  expect(stdout).toMatch(/Kills, .* meets at least 5/);
  expect(stdout).toMatch(/Lost events.* 0 +meets/);
});

test.each([/^log\.db/, /^log\.db$/])("a first start that is killed as %s appears starts again", async (pattern) => {
  const [cell, data] = [writeBuiltinCell(), createTempDirectory()];
  await killAtFile(["up", cell, "--data", data, "--port", "0"], data, pattern);

  const server = await startServer({ cell, data });
  expect((await server.ana.status()).sources).toMatchObject([{ id: "arm", at_rest: true }]);
});

test.each([
  ["export", "run.zip"],
  ["export", "run.mcap"],
  ["backup", "backup.zip"],
])("%s leaves no part of %s when it is killed", async (command, name) => {
  const { data } = await startServer({ cell: writeBuiltinCell() });
  const directory = createTempDirectory();

  await killBeforeRename(command, "--data", data, "--out", join(directory, name));
  expect(readdirSync(directory)).toEqual([]);
});

test("an export removes the part of the same file that a power loss left, and no other", async () => {
  const { data } = await startServer({ cell: writeBuiltinCell() });
  const cwd = createTempDirectory();
  const [abandoned, ...others] = ["a.zip.holdpoint-0123abcd.partial", "b.zip.holdpoint-0123abcd.partial", "a.partial"];
  for (const name of [abandoned, ...others]) writeFileSync(join(cwd, name), "");

  expect(await runCli(["export", "--data", data, "--out", "a.zip"], { cwd })).toMatchObject({ status: 0 });
  expect(readdirSync(cwd).sort()).toEqual(["a.zip", ...others].sort());
});

test("a restore that is killed leaves no log that starts, and can be run again", async () => {
  const { cell, data: original } = await startServer({ cell: writeBuiltinCell() });
  const data = createTempDirectory();
  await killBeforeRename("restore", original, "--data", data);

  expect(existsSync(join(data, "log.db"))).toBe(false);
  expect(await runCli(["up", cell, "--data", data, "--port", "0"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("a restore into it did not finish"),
  });
  expect(await runCli(["restore", original, "--data", data])).toMatchObject({ status: 0 });
  expect(readdirSync(data).sort()).toEqual(["lock.db", "log.db"]);
});
