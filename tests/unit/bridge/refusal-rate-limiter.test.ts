import { expect, test } from "vitest";
import { REFUSALS_RECORDED_PER_MINUTE, RefusalRateLimiter } from "../../../src/bridge/refusal-rate-limiter.js";

function createExhaustedLimiter(startMs: number) {
  const limiter = new RefusalRateLimiter();
  for (let count = 0; count < REFUSALS_RECORDED_PER_MINUTE; count++) {
    expect(limiter.admitRefusal("agent:a", "range", startMs + count, [])).toBe(true);
  }
  return limiter;
}

test("refusals above a requester's limit are counted by code, and do not affect other requesters", () => {
  const limiter = createExhaustedLimiter(0);

  expect(["range", "range", "unit"].map((code) => limiter.admitRefusal("agent:a", code, 500, []))).toEqual([
    false,
    false,
    false,
  ]);
  expect(limiter.admitRefusal("agent:b", "range", 500, [])).toBe(true);
  expect(limiter.takeDueCounts(70_000)).toEqual([
    { type: "refusals_counted", by: "agent:a", counts: { range: 2, unit: 1 } },
  ]);
});

test("the count is due once, a minute after the first refusal, and then the limit resets", () => {
  const limiter = createExhaustedLimiter(40_000);
  limiter.admitRefusal("agent:a", "range", 50_000, []);

  expect(limiter.takeDueCounts(99_999)).toEqual([]);
  expect(limiter.takeDueCounts(100_000)).toHaveLength(1);
  expect(limiter.takeDueCounts(200_000)).toEqual([]);
  expect(limiter.admitRefusal("agent:a", "range", 100_000, [])).toBe(true);
});

test("a window below the limit produces no count", () => {
  expect(createExhaustedLimiter(0).takeDueCounts(60_000)).toEqual([]);
});
