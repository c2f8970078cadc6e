import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { ConditionVariable } from "../../../src/bridge/condition-variable.js";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";

async function startWaiter(isReady: boolean) {
  const clock = new SimulatedClock();
  const condition = new ConditionVariable(clock);
  const caller = { isReady, checkCount: 0, isReleased: false };

  void condition
    .waitUntil(() => ++caller.checkCount > 0 && caller.isReady, 100)
    .then(() => {
      caller.isReleased = true;
    });
  await setImmediate();
  return { clock, condition, caller };
}

test("waitUntil resolves immediately if the predicate is already true", async () => {
  const { clock, caller } = await startWaiter(true);

  expect(caller.isReleased).toBe(true);
  expect(clock.fireNextTimer(1000)).toBe(false);
});

test("waitUntil resolves at the first notifyAll with a true predicate, and cancels its timer", async () => {
  const { clock, condition, caller } = await startWaiter(false);
  condition.notifyAll();
  await setImmediate();
  expect(caller.isReleased).toBe(false);

  caller.isReady = true;
  condition.notifyAll();
  condition.notifyAll();
  await setImmediate();
  expect(caller).toMatchObject({ isReleased: true, checkCount: 3 });
  expect(clock.fireNextTimer(1000)).toBe(false);
});

test("waitUntil resolves at its timeout", async () => {
  const { clock, caller } = await startWaiter(false);

  expect(clock.fireNextTimer(99)).toBe(false);
  clock.fireNextTimer(100);
  await setImmediate();
  expect(caller.isReleased).toBe(true);
});
