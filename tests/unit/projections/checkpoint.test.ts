import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BundleReader } from "../../../src/log/bundle/bundle-reader.js";
import { iterateEvents } from "../../../src/log/chain.js";
import { readCheckpoint } from "../../../src/log/load.js";
import { SourceState } from "../../../src/projections/source-state.js";
import { buildGantryOptions, buildSlideArgs } from "../../support/gantry.js";
import { buildLatheOptions, buildOffsetArgs } from "../../support/lathe.js";
import { captureMoveOrder } from "../../support/orders.js";

async function openReleasedBundle(name: string) {
  const bundle = await BundleReader.open(join(import.meta.dirname, "../../fixtures/format-1", name));
  onTestFinished(() => bundle.close());
  return bundle;
}

test("a released excerpt's starting checkpoint is read, and encodes to the same layout 1 bytes", async () => {
  const bundle = await openReleasedBundle("excerpt.zip");
  const text = String(await readCheckpoint(bundle, { source: "arm", ...bundle.getOrigin("arm") }));

  expect(SourceState.fromCheckpoint(text).toCheckpoint(1)).toBe(text);
});

test("folding a released log reproduces each of its layout 1 checkpoints", async () => {
  const bundle = await openReleasedBundle("incident.zip");
  let checkpointCount = 0;

  for (const { id } of await bundle.listSources()) {
    const state = SourceState.createEmpty(id);
    for await (const { event } of iterateEvents(bundle, id)) {
      if (event.type === "checkpointed") {
        expect(state.toCheckpoint(1)).toBe(String(await readCheckpoint(bundle, event)));
        checkpointCount++;
      }
      state.apply(event);
    }
  }
  expect(checkpointCount).toBeGreaterThan(0);
});

test.each([
  ["motion", buildSlideArgs("x", 0.1), buildGantryOptions],
  ["offsets", buildOffsetArgs(3), buildLatheOptions],
])("an active plan of kind %s is restored from either layout", async (kind, args, buildOptions) => {
  const { state } = (await captureMoveOrder(args, buildOptions())).harness;
  const { data, proposals } = JSON.parse(state.toCheckpoint(1));

  for (const plan of [data.run.plan, proposals.live[0].filed.plan]) {
    expect(plan).not.toHaveProperty("kind");
    expect(plan).toHaveProperty("segments");
  }
  for (const layout of [1, 2]) {
    const restored = SourceState.fromCheckpoint(state.toCheckpoint(layout));
    expect(restored.activeMotion.plan.kind).toBe(kind);
    expect(restored.toCheckpoint()).toBe(state.toCheckpoint());
  }
});
