import { expect, test } from "vitest";
import { PICK_COMMANDS, PLACE_COMMANDS, startTableHarness } from "../support/arms.js";
import { AGENT, BridgeHarness, buildMoveArgs, expectOk } from "../support/bridge-harness.js";
import { buildArmEnvelope, buildArmSource } from "../support/cells.js";
import { openSource } from "../support/sources.js";

async function startRapierHarness() {
  return BridgeHarness.start({
    opened: await openSource(buildArmSource({ adapter: "rapier" })),
    envelope: buildArmEnvelope(),
  });
}

const ZONES = { post: { keep: "out", sphere: { center: [0.5, -0.05, 0.8], radius: 0.05 } } };

test.each([
  [
    "MuJoCo, with a grasp",
    () => startTableHarness({ zones: ZONES, clearance: { min: 0.001 } } as never),
    [
      { steps: [...PICK_COMMANDS, ...PLACE_COMMANDS], speed: 0.5 },
      { steps: PICK_COMMANDS, speed: 0.3 },
    ],
  ],
  ["Rapier", startRapierHarness, [0.5, -0.4].map((value) => buildMoveArgs(value, { speed: 0.05 }))],
])("dry runs that take turns on one twin give the previews that they give alone: %s", async (_, start, moves) => {
  const harness = await start();
  const preview = (index: number) =>
    harness.gate.propose({ ...AGENT, id: `agent:${index}` }, { ...moves[index], preview_only: true }).then(expectOk);
  const alone = [await harness.runUntilSettled(preview(0)), await harness.runUntilSettled(preview(1))];

  let restoreCount = 0;
  const restore = harness.twin.restore.bind(harness.twin);
  harness.twin.restore = (bytes) => void restoreCount++ ?? restore(bytes);

  expect(await harness.runUntilSettled(Promise.all([preview(0), preview(1)]))).toEqual(alone);
  expect(restoreCount).toBeGreaterThan(4);
});
