import { expect, test } from "vitest";
import { StopLatch } from "../../../src/runner/stop-latch.js";
import { createStop } from "../../support/orders.js";

function createLatch(count: number) {
  const latch = new StopLatch();
  for (let number = 1; number <= count; number++) expect(latch.latchStop(createStop(`s${number}`))).toBe(true);
  return latch;
}

test("before any stop, only an order that names none is admitted", () => {
  expect([null, "s1"].map((stopId) => createLatch(0).admitsOrder(stopId))).toEqual([true, false]);
});

test("an order is admitted only if it names the latest stop and every stop is recorded", () => {
  const latch = createLatch(2);
  latch.markRecorded(["s2"]);
  expect(latch.unrecordedStops).toEqual([createStop("s1")]);
  expect(latch.admitsOrder("s2")).toBe(false);

  latch.markRecorded(["s1"]);
  expect([null, "s1", "s2"].map((stopId) => latch.admitsOrder(stopId))).toEqual([false, false, true]);
});

test("a stop that is resent changes nothing, even after a later one", () => {
  const latch = createLatch(2);
  latch.markRecorded(["s1", "s2"]);

  expect(latch.latchStop(createStop("s1"))).toBe(false);
  latch.latchOwnStop("s1");
  expect(latch).toMatchObject({ latestStopId: "s2", unrecordedStops: [] });
});

test("the runner's own stop must be named too, and needs no record of its own", () => {
  const latch = createLatch(0);
  latch.latchOwnStop("own");

  expect([null, "own"].map((stopId) => latch.admitsOrder(stopId))).toEqual([false, true]);
});

test("of more than 64 unrecorded stops, the first and the latest are kept", () => {
  const ids = createLatch(65).unrecordedStops.map(({ stop_id }) => stop_id);

  expect([ids.length, ids[0], ids[1], ids.at(-1)]).toEqual([64, "s1", "s3", "s65"]);
});

test("the latest 256 stops are remembered, and an older one stops the machine again", () => {
  const latch = createLatch(257);

  expect(latch.latchStop(createStop("s2"))).toBe(false);
  expect(latch.latchStop(createStop("s1"))).toBe(true);
});
