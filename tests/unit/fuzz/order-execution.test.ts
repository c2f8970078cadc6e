import { expect, test } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import { OrderExecution } from "../../../src/fuzz/checker/order-execution.js";

const RECORDED = Uint8Array.of(1);

test.each([
  { name: "a bad reading is valid with the recorded hash", isImmediate: true, bytes: RECORDED, savedCount: 1 },
  { name: "a bad reading is invalid with another hash", isImmediate: true, bytes: Uint8Array.of(2), savedCount: 0 },
  { name: "a warning is invalid even with the recorded hash", isImmediate: false, bytes: RECORDED, savedCount: 0 },
])("the final state of a re-execution after $name", ({ isImmediate, bytes, savedCount }) => {
  const order = { type: "recover", state_hash: sha256(RECORDED) } as never;
  const entry = { proposed: { proposal: { expected_outcome: {} } } };
  const motion = { description: { joints: [] }, start: { step: 0 }, step: 1, entry } as never;
  const execution = new OrderExecution(
    order,
    motion,
    { readings: { pos: [] } } as never,
    () => {},
    () => 0,
  );

  execution.onFailure(isImmediate);
  execution.afterStep();
  execution.afterSave(bytes);
  expect(execution.savedStates).toHaveLength(savedCount);
});
