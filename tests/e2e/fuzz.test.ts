import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT, runCli } from "../support/cli.js";
import { extractCodeLines, readRepositoryFile } from "../support/docs.js";
import { describeShared, resolveSharedPath } from "../support/shared.js";

const JOINT1 = join(ROOT, "tests/property/cells/joint1.yaml");
const PAGE = readRepositoryFile("docs/fuzzing.md");

/** The environment of a Holdpoint whose gate rounds each target to a hundredth, where it must refuse or obey. */
function createBuggyEnvironment() {
  const path = join(createTempDirectory(), "bug.mjs");
  const code = `
    import { Gate } from "${pathToFileURL(join(ROOT, "dist/src/bridge/gate.js"))}";
    const { propose } = Gate.prototype;
    Gate.prototype.propose = function (by, input) {
      const rounded = Number.isFinite(input.value) && { value: Math.round(input.value * 100) / 100 };
      return propose.call(this, by, { ...input, ...rounded });
    };`;
  writeFileSync(path, code);
  return { NODE_OPTIONS: `--import ${pathToFileURL(path)}` };
}

/** A cell of the example adapter, with a statement at the start of each step. */
function writeSlideCell(statement: string): string {
  const adapter = join(createTempDirectory(), "adapter.mjs");
  writeFileSync(
    adapter,
    readRepositoryFile("examples/slide-adapter.mjs").replace("step() {", `step() { ${statement};`),
  );

  const envelope = {
    envelope_version: 0,
    allowed_commands: ["set_position_target"],
    targets: { rail: { pos_min: -0.001, pos_max: 0.9, vel_max: 0.5, force_max: 30 } },
    rate: { max_commands_per_s: 20 },
    episode: { max_sim_time_s: 3600, max_steps: 720_000 },
  };
  return writeCell({ slide: { adapter, capability: "control", envelope } });
}

describe("a pass", () => {
  test("reports its steps and all that it reached, for the command on the fuzzing page", async () => {
    const cwd = createTempDirectory();
    writeFileSync(join(cwd, "cell.yaml"), readFileSync(JOINT1));
    const [command] = extractCodeLines(PAGE, "sh");
    const { status, stdout, stderr } = await runCli(command.split(" ").slice(1), { cwd });

    expect(status).toBe(0);
    expect(stderr).toContain("Fuzzing arm with seed 1");
    expect(stdout).toMatch(/^States: .*^Transitions: .*^Requests: .*^Moves: .*^Refusals: .*^Faults: /ms);
    expect(stdout).toMatch(/ [1-9]\d* +proposal applying -verified-> verified\n.* 0 +source idle -ticked-> idle\n/s);
    expect(stdout).toMatch(/Every promise held through [5-9],\d{3} steps \([\d,]+ a second\)/);
  });

  test("is the same on any number of threads", async () => {
    const getStats = async (jobs: string) => {
      const { stdout } = await runCli(["fuzz", JOINT1, "--seed", "5", "--steps", "5000", "--jobs", jobs, "--json"]);
      return { ...JSON.parse(stdout), seconds: 0, steps_per_s: 0 };
    };

    const single = await getStats("1");
    expect(single).toMatchObject({ ok: true, seed: 5, sources: ["arm"] });
    expect(await getStats("2")).toEqual(single);
  });
});

describe("a failure", () => {
  test("is printed as docs/fuzzing.md shows, reproduces from its seed, and leaves a bundle that replays", async () => {
    const options = { cwd: createTempDirectory(), env: createBuggyEnvironment() };
    writeFileSync(join(options.cwd, "cell.yaml"), readFileSync(JOINT1));
    const failed = await runCli(["fuzz", "cell.yaml", "--seed", "1", "--jobs", "1"], options);

    expect(failed.status).toBe(1);
    expect(failed.stdout.split("\n").filter(Boolean)).toEqual(extractCodeLines(PAGE, "text"));

    const [repeatArgs, replayArgs] = [...failed.stdout.matchAll(/: +holdpoint (.*)/g)].map(([, line]) =>
      line.split(" "),
    );
    expect(await runCli(repeatArgs, options)).toMatchObject({ status: 1, stdout: failed.stdout });
    expect(await runCli(replayArgs, { cwd: options.cwd })).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("arm"),
    });
  });

  test("is found in an adapter with state that it does not save", async () => {
    const cell = writeSlideCell("this.wear = (this.wear ?? 0) + 1e-12; vel[0] += this.wear");
    const { status, stdout } = await runCli(["fuzz", cell, "--seed", "1", "--json"], { cwd: createTempDirectory() });

    expect(status).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({ ok: false, failure: { seed: 1, finding: { promise: 3 } } });
  });
});

test.each([
  ['There is no source "leg". Sources: arm.', () => [JOINT1, "--source", "leg"]],
  ["can only be observed", () => [join(ROOT, "examples/every-source.yaml"), "--source", "pendulum"]],
  ["An adapter ended its thread with status 3", () => [writeSlideCell("process.exit(3)")]],
])("a cell that cannot be fuzzed is refused: %s", async (message, getArgs) => {
  const refused = await runCli(["fuzz", ...getArgs(), "--seed", "1", "--jobs", "1"]);
  expect(refused).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(message) });
});

describeShared("the cell that `init` writes for a UR5e", () => {
  test("passes, with moves verified", async () => {
    const cwd = createTempDirectory();
    await runCli(["init", resolveSharedPath("robots/ur5e/scene.xml"), "--out", "cell.yaml"], { cwd });
    const flags = ["--seed", "1", "--steps", "10000", "--jobs", "1", "--json"];
    const { stdout } = await runCli(["fuzz", "cell.yaml", ...flags], { cwd });

    const { failure, coverage } = JSON.parse(stdout);
    expect(failure).toBeUndefined();
    expect(Object.keys(coverage.moves)).toEqual(expect.arrayContaining(["set_position_target", "move_to_pose"]));
  });
});
