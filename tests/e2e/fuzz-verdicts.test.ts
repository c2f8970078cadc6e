import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT, runCli } from "../support/cli.js";

/** The environment of a Holdpoint whose monitor measures no distance to a zone. */
function createBuggyEnvironment() {
  const path = join(createTempDirectory(), "bug.mjs");
  const code = `
    import { SceneTracker } from "${pathToFileURL(join(ROOT, "dist/src/envelope/scene-tracker.js"))}";
    const { trackProximity } = SceneTracker.prototype;
    SceneTracker.prototype.trackProximity = function (limitM, listPairs, ceilingM) {
      return trackProximity.call(this, limitM, (...args) => listPairs(...args).filter(({ other }) => other >= 0), ceilingM);
    };`;
  writeFileSync(path, code);
  return { NODE_OPTIONS: `--import ${pathToFileURL(path)}` };
}

const readRepeatArguments = (stdout: string) => /To repeat it: +holdpoint (.*)/.exec(stdout)?.[1].split(" ") ?? [];

test("generated machines give the same report on any number of threads", async () => {
  const getReport = async (jobs: string) => {
    const { stdout } = await runCli(["fuzz", "--machines", "6", "--seed", "3", "--jobs", jobs, "--json"]);
    return { ...JSON.parse(stdout), seconds: 0 };
  };

  const single = await getReport("1");
  expect(single).toMatchObject({ ok: true, seed: 3, verdicts: { machines: 6, moves: 120 } });
  expect(await getReport("2")).toEqual(single);
});

test("a wrong verdict is written out as a cell on which the fuzzer finds it again", async () => {
  const cwd = createTempDirectory();
  const options = { cwd, env: createBuggyEnvironment() };
  const failed = await runCli(["fuzz", "--machines", "100", "--seed", "1", "--jobs", "1"], options);

  expect(failed.status).toBe(1);
  expect(failed.stdout).toMatch(
    /^The verdict on move 1 is wrong \(margin\): the margin of \S*zone\S* is left out, but /,
  );
  expect(await runCli(readRepeatArguments(failed.stdout), options)).toMatchObject({ status: 1, stdout: failed.stdout });

  const [directory] = readdirSync(cwd);
  expect(readdirSync(join(cwd, directory))).toEqual(expect.arrayContaining(["cell.yaml", "move-1.json"]));
  const cellArguments = ["fuzz", join(directory, "cell.yaml"), "--steps", "0", "--seed", "1", "--jobs", "1"];
  const onCell = await runCli(cellArguments, options);
  expect(onCell).toMatchObject({ status: 1, stdout: expect.stringContaining("is wrong (margin)") });
  expect(await runCli(readRepeatArguments(onCell.stdout), options)).toMatchObject({ status: 1, stdout: onCell.stdout });

  const fixed = await runCli(cellArguments, { cwd });
  expect(fixed.status).toBe(0);
  expect(fixed.stdout).toMatch(/ [1-9]\d* +refused as zone\n.*every verdict and margin of 60 aimed moves/s);
});

test.each([
  ["takes no CELL", ["cell.yaml"]],
  ["cannot be used with", ["--steps", "5"]],
])("--machines refuses what applies only to a cell: %s", async (message, args) => {
  const refused = await runCli(["fuzz", "--machines", "1", ...args]);
  expect(refused).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(message) });
});
