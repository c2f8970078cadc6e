import { describe, expect, it } from "vitest";
import { buildPutBackSteps, readPickAndPlaceSteps } from "../../../../src/app/demo-steps.js";
import { DEMO_CELL } from "../../../../src/cell/cell.js";
import { getObservation } from "../../../support/arms.js";
import { AGENT, expectRefusal } from "../../../support/bridge-harness.js";
import { expectVerified, startCellHarness } from "../../../support/init.js";

describe("the demo cell", () => {
  it("lets the part go to the fixture and back, but not to the fixture twice", async () => {
    const harness = await startCellHarness(DEMO_CELL);

    for (let round = 0; round < 2; round++) {
      await expectVerified(harness, { steps: readPickAndPlaceSteps() });
      await harness.advanceClock(100);
      expect(expectRefusal(await harness.callGate("propose", AGENT, { steps: readPickAndPlaceSteps() })).in_step).toBe(
        6,
      );
      await expectVerified(harness, { steps: buildPutBackSteps((await getObservation(harness)).objects[0].position) });
    }
  });

  it.each([
    [4, [0.5, 0.5, 0.2], { code: "zone", part: "operator", in_step: 5 }],
    [1, [0.5, 0.2, 0.01], { code: "clearance", bodies: [expect.stringContaining("finger"), "table"], in_step: 2 }],
  ])("refuses the example with step index %i sent to %j, as its page says", async (index, position, refusal) => {
    const harness = await startCellHarness(DEMO_CELL);
    const steps = readPickAndPlaceSteps();
    steps[index].position = position;

    expect(expectRefusal(await harness.callGate("propose", AGENT, { steps }))).toMatchObject(refusal);
  });
});
