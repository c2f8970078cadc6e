import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openFuzzTarget } from "../../src/app/fuzz-target.js";
import { DEMO_CELL } from "../../src/cell/cell.js";
import {
  addStats,
  createStats,
  getRunSeed,
  NotReproducibleError,
  rotateSources,
  shrinkFailure,
} from "../../src/fuzz/campaign.js";
import { getUnreached } from "../../src/fuzz/coverage.js";
import { type FuzzTarget, runScenario } from "../../src/fuzz/run.js";
import { generateScenario } from "../../src/fuzz/scenario.js";
import { runCampaign } from "../support/campaign.js";
import { formatFuzzFailure, openTarget } from "./targets.js";

const MAX_STEPS = 50_000;

/** Fuzzes until the `expected` coverage is reached. `firstRuns` are indices of runs with high coverage, to save time. */
async function expectCoverage(target: FuzzTarget, expected: Record<string, string[]>, firstRuns: number[] = []) {
  const total = createStats();
  const getMissing = () =>
    Object.entries(expected).flatMap(([group, names]) => names.filter((name) => !total.coverage[group][name]));

  while (getMissing().length > 0 && total.steps < MAX_STEPS) {
    const seed = getRunSeed(1, firstRuns[total.runs] ?? total.runs - firstRuns.length);
    const { failure, ...stats } = await runCampaign(target, { seed, steps: 1 });
    expect(formatFuzzFailure(failure)).toBeUndefined();
    addStats(total, stats);
  }
  expect(getMissing()).toEqual([]);
}

test("every promise holds through 200,000 steps, which reach every state, transition and fault", async () => {
  const { failure, steps, coverage } = await runCampaign(await openTarget("arm-and-mill"), { seed: 1, steps: 200_000 });

  expect(formatFuzzFailure(failure)).toBeUndefined();
  expect(steps).toBeGreaterThanOrEqual(200_000);
  expect([coverage.states, coverage.transitions, coverage.faults].flatMap(getUnreached)).toEqual([]);
});

test("fuzzing a machine tool reaches every offset limit", async () => {
  const expected = {
    moves: ["set_tool_offset"],
    refusals: ["range", "step", "min_gap", "drift"],
    transitions: ["source idle -ticked-> idle", "source idle -tool_changed-> idle"],
  };
  await expectCoverage(await openTarget("arm-and-mill", "mill"), expected, [1, 5]);
});

test("fuzzing Rapier reaches refused, disturbed, stopped and interrupted moves", async () => {
  const expected = {
    moves: ["set_position_target", "steps"],
    refusals: ["workspace", "interrupted"],
    transitions: ["source moving -disturbance_began-> moving", "proposal applying -stopped-> stopped"],
  };
  await expectCoverage(await openTarget("rapier"), expected);
});

test("fuzzing the demo cell in MuJoCo verifies every command and reaches every geometric limit", async () => {
  const expected = {
    moves: ["move_to_pose", "along a line", "set_gripper", "steps", "at a lower speed", "with an object", "recover"],
    refusals: ["zone", "clearance", "contact"],
  };
  await expectCoverage(await openFuzzTarget({ cell: DEMO_CELL }), expected, [24, 6]);
});

test.each([
  ["two bridges append identical source_started events", "identical-takeovers", "mill"],
  ["a stop of all sources is refused while one shuts down", "global-stop-during-shutdown", "mill"],
  ["the earlier of two bridges wins, with another setup", "earlier-bridge-wins", undefined],
  ["a report is corrupted after a large disturbance", "corrupt-report-after-large-push", undefined],
])("the stored scenario in which %s has no finding", async (_, name, source) => {
  const scenario = JSON.parse(readFileSync(`${import.meta.dirname}/scenarios/${name}.json`, "utf8"));
  const { finding, actions } = await runScenario(await openTarget("arm-and-mill", source), scenario);

  expect(finding).toBeUndefined();
  expect(actions).toBe(scenario.actions.length);
});

test("a seed always gives the same run and the same log hash", async () => {
  const target = await openTarget("joint1");
  const recordRun = async (seed: number) => {
    const { log, story, steps } = await runScenario(target, await generateScenario(seed), { withStory: true });
    return { head: await log.getHead("arm"), story, steps };
  };

  const [first, other, repeated] = [await recordRun(7), await recordRun(8), await recordRun(7)];
  expect(repeated).toEqual(first);
  expect(other.head).not.toEqual(first.head);
});

test("shrinking a failure that does not reproduce throws NotReproducibleError", async () => {
  await expect(shrinkFailure(await openTarget("joint1"), 7)).rejects.toThrow(NotReproducibleError);
});

test("the runs of a campaign reach every source of a large cell", async () => {
  const sources = Array.from({ length: 30 }, (_, index) => index);
  const firstSources = await Array.fromAsync({ length: 200 }, async (_, runIndex) => {
    const seed = getRunSeed(1, runIndex);
    return rotateSources({ sources }, seed).sources[(await generateScenario(seed)).conditions.terms.model];
  });

  expect(new Set(firstSources).size).toBe(30);
});
