import { expect, onTestFinished, test } from "vitest";
import * as prediction from "../../src/decisions/prediction.js";
import { refuse } from "../../src/events/refusal.js";
import { findAcceptanceFailure } from "../../src/fuzz/verdicts/stats.js";
import { patchFunction } from "./planted-bugs.js";
import { PLANTED_VERDICT_BUGS } from "./planted-verdict-bugs.js";
import { fuzzMachines, machineFuzzer } from "./verdict-campaign.js";

const MAX_MACHINE_COUNT = 500;

test.for(PLANTED_VERDICT_BUGS)("a wrong verdict is found when $description", async ({ kinds, runIndex, install }) => {
  const restore = install();
  onTestFinished(restore);

  const { failure } = await fuzzMachines(MAX_MACHINE_COUNT, runIndex);
  if (!failure) throw new Error("The fuzzer did not find the bug.");
  expect(kinds, failure.message).toContain(failure.kind);

  restore();
  expect((await machineFuzzer.runSeed(failure.seed)).finding).toBeUndefined();
});

test("a failure shrinks to a small model and one move", async () => {
  const [{ install, runIndex }] = PLANTED_VERDICT_BUGS;
  onTestFinished(install());
  const { failure } = await fuzzMachines(MAX_MACHINE_COUNT, runIndex);
  const shrunk = await machineFuzzer.shrinkSeed(failure?.seed ?? 0);

  expect(shrunk).toMatchObject({ finding: { kind: "contact" }, commands: { length: 1 } });
  expect(shrunk?.files["model.xml"].match(/<geom /g)?.length).toBeLessThanOrEqual(4);
});

test("a gate that refuses each move of more than 100 steps fails", async () => {
  const install = patchFunction(prediction, "evaluatePrediction", (evaluate) => (state, draft, plan, result) => {
    const isLong = "end_step" in result && result.end_step - plan.start_step > 100;
    return isLong ? refuse("no_rest", "It takes too long.") : evaluate(state, draft, plan, result);
  });
  onTestFinished(install());

  const { stats, failure } = await fuzzMachines(50);
  expect(failure).toBeUndefined();
  expect(findAcceptanceFailure(stats, 50)).toContain("expected at least 95%");
});
