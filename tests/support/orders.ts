import type { Disturbance, Stop } from "../../src/events/motion.js";
import type { Progress } from "../../src/protocol/motion-reports.js";
import type { OrderByType } from "../../src/protocol/runner-messages.js";
import { BridgeHarness, type HarnessOptions } from "./bridge-harness.js";

export function createStop(stop_id: string): Stop {
  return { stop_id, by: "person:ana", code: "stopped", message: "Hold it." };
}

/** A torque on joint_1 that has not begun. */
export function createDisturbance(torque: number, overrides: Partial<Disturbance> = {}): Disturbance {
  return {
    id: 50,
    load: { joint: "joint_1", torque },
    delay_steps: 0,
    duration_steps: 20,
    from_step: null,
    ...overrides,
  };
}

/**
 * Returns the production bridge's move order without delivering it, so that runner tests need not build plans. The
 * harness is left in the state `moving`, with no slice.
 */
export async function captureMoveOrder(args: number | object = 0.5, options: HarnessOptions = {}) {
  const harness = await BridgeHarness.start(options);
  harness.transport.drop("move");
  await harness.startMove(args);
  await harness.runUntil(() => harness.state.data.run);

  const order = harness.transport.getSent("move")[0] as OrderByType<"move">;
  const { description, snapshot } = harness.state.machine;
  const setting = { description, envelope: harness.state.setup.envelope };
  return {
    harness,
    order,
    description,
    setting,
    snapshot,
    simulator: harness.simulator,
    move: { ...order, ...setting },
  };
}

/** Formats `items` on one line, each as its kind and step. */
export function formatProgress(items: readonly Progress[] = []): string {
  const getStep = (item: Progress) =>
    "step" in item ? item.step : "from_step" in item ? item.from_step : "snapshot" in item ? item.snapshot.step : "";
  return items.map((item) => `${item.kind} ${getStep(item)}`.trim()).join(", ");
}
