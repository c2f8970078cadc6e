import { expect, test } from "vitest";
import { checkRateLimit, filterRecentStarts } from "../../../src/envelope/rate.js";
import { type Envelope, OBSERVE_ONLY } from "../../../src/events/envelope.js";

const buildEnvelope = (max_commands_per_s: number): Envelope => ({ ...OBSERVE_ONLY, rate: { max_commands_per_s } });

test.each([
  [2, [5000, 5100], 6000],
  [2.5, [5000, 5100], 5800],
  [0.1, [5000], 15_000],
])("at %d a second, after starts at %j ms, the next may start at %d ms", (rate, starts, nextStartMs) => {
  expect(checkRateLimit(buildEnvelope(rate), starts.slice(1), 5100)).toBeUndefined();
  expect(checkRateLimit(buildEnvelope(rate), starts, nextStartMs - 1)?.code).toBe("rate");
  expect(checkRateLimit(buildEnvelope(rate), starts, nextStartMs)).toBeUndefined();
});

test("a breach gives the limit, the rate that it would be, and how long to wait", () => {
  expect(checkRateLimit(buildEnvelope(2.5), [5300, 5000], 5300.5)).toEqual({
    code: "rate",
    message: "At most 2.5 moves may start each second. The next may start in 500 ms: propose it again.",
    limit: 2.5,
    value: 3.75,
    unit: "1/s",
  });
});

test("starts from before the clock was set back do not count, and one at this very moment does", () => {
  expect(filterRecentStarts(buildEnvelope(1), [4000, 4001, 5000, 5001], 5000)).toEqual([4001, 5000]);
});

test("an envelope with no rate allows one move a second", () => {
  expect(checkRateLimit(OBSERVE_ONLY, [5000], 5999)?.limit).toBe(1);
});
