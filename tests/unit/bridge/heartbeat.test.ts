import { expect, test } from "vitest";
import { Heartbeat } from "../../../src/bridge/heartbeat.js";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";
import { advanceClock } from "../../support/cluster-fakes.js";

function createHeartbeat() {
  const clock = new SimulatedClock();
  const firedAtMs: number[] = [];
  return { clock, firedAtMs, heartbeat: new Heartbeat(clock, () => firedAtMs.push(clock.getMonotonicMs())) };
}

test("schedule never postpones a pending heartbeat", async () => {
  const { clock, firedAtMs, heartbeat } = createHeartbeat();

  for (const isBusy of [false, true, true, false]) {
    heartbeat.schedule(isBusy);
    await advanceClock(clock, 10);
  }
  await advanceClock(clock, 1000);
  expect(firedAtMs).toEqual([60]);
});

test("no heartbeat fires after stop", async () => {
  const { clock, firedAtMs, heartbeat } = createHeartbeat();
  heartbeat.stop();
  heartbeat.schedule(true);

  await advanceClock(clock, 1000);
  expect(firedAtMs).toEqual([]);
});
