import { expect, test } from "vitest";
import { systemClock } from "../../../src/runner/clock.js";

test("the system clock gives the wall time, and a time that never goes back", () => {
  const [wall, elapsed] = [Date.now(), performance.now()];

  expect(systemClock.getTimeMs()).toBeGreaterThanOrEqual(wall);
  expect(systemClock.getMonotonicMs()).toBeGreaterThanOrEqual(elapsed);
  expect(systemClock.getMonotonicMs()).toBeLessThanOrEqual(performance.now());
});

test("the system clock runs callbacks later, except those that were cancelled", async () => {
  const calls: string[] = [];
  systemClock.setImmediate(() => calls.push("immediate"));
  systemClock.setTimeout(1, () => calls.push("timeout"));
  systemClock.setTimeout(1, () => calls.push("cancelled"))();
  expect(calls).toEqual([]);

  await new Promise((resolve) => setTimeout(() => setImmediate(resolve), 1));
  expect(calls.sort()).toEqual(["immediate", "timeout"]);
});
