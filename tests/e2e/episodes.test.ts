import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTempDirectory } from "../support/cleanup.js";
import { runCli } from "../support/cli.js";
import { extractCodeLines, readRepositoryFile } from "../support/docs.js";
import { runNode } from "../support/programs.js";

const line = extractCodeLines(readRepositoryFile("docs/library.md"), "sh").find((each) =>
  each.includes("episodes/run.js"),
);
const [, SCRIPT, ...FLAGS] = line.split(" ");

test("seeded episodes start differently, put the part on the fixture, and repeat exactly", async () => {
  const [both, second] = await Promise.all([
    runNode([SCRIPT, ...FLAGS]),
    runNode([SCRIPT, "--seed", "2", "--episodes", "1"]),
  ]);
  const { passed, failed, episodes } = JSON.parse(both.stdout);

  expect({ status: both.status, passed, failed }).toEqual({ status: 0, passed: 2, failed: 0 });
  expect(episodes[0].start).not.toEqual(episodes[1].start);
  expect(episodes[0].objects).toMatchObject([
    { id: "part", position: [0.5, -0.25, 0.08].map((metres) => expect.closeTo(metres, 2)) },
  ]);
  expect(JSON.parse(second.stdout).episodes).toEqual([episodes[1]]);
});

test("a part that lies in the operator's zone fails its episode, and the kept log replays and is not reused", async () => {
  const directory = createTempDirectory();
  const starts = join(directory, "starts.json");
  writeFileSync(starts, JSON.stringify([{ part: [0.45, 0.5], shoulder_pan: 0 }]));

  const { status, stdout } = await runNode([SCRIPT, "--starts", starts, "--logs", directory]);
  expect(JSON.parse(stdout).episodes).toMatchObject([
    { success: false, refusal: { code: "zone" }, objects: [{ position: [0.45, 0.5, expect.closeTo(0.02)] }] },
  ]);
  expect(status).toBe(1);
  expect((await runCli(["replay", "--data", join(directory, "1")])).status).toBe(0);

  const rerun = await runNode([SCRIPT, "--starts", starts, "--logs", directory]);
  expect(rerun).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("exists; an episode") });
});
