import { expect, onTestFinished, test } from "vitest";
import { getRunSeed } from "../../src/fuzz/campaign.js";
import { PROMISES } from "../../src/fuzz/checker/promises.js";
import { runScenario } from "../../src/fuzz/run.js";
import { generateScenario } from "../../src/fuzz/scenario.js";
import { runCampaign } from "../support/campaign.js";
import { PLANTED_BUGS, type PlantedBug } from "./planted-bugs.js";
import { formatFuzzFailure, openTarget } from "./targets.js";

test("every promise has a planted bug", () => {
  expect(new Set(PLANTED_BUGS.map(({ promise }) => promise))).toEqual(new Set(PROMISES.keys()));
});

for (const bug of PLANTED_BUGS)
  test(`promise ${bug.promise}: it is found and shrunk when ${bug.description}`, () => expectBugFound(bug));

async function expectBugFound({ promise, install, runIndex, cell = "joint1" }: PlantedBug) {
  const target = await openTarget(cell);
  const restore = install();
  onTestFinished(restore);

  const { failure } = await runCampaign(target, { seed: getRunSeed(1, runIndex), steps: 200_000 });
  if (!failure) throw new Error("The fuzzer did not find the bug.");

  expect(failure.finding.promise, formatFuzzFailure(failure)).toBe(promise);
  expect(failure.scenario.actions.length, formatFuzzFailure(failure)).toBeLessThanOrEqual(16);
  expect((await runScenario(target, await generateScenario(failure.seed))).finding?.promise).toBe(promise);

  restore();
  expect((await runScenario(target, failure.scenario)).finding).toBeUndefined();
}
