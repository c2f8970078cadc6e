import { expect, test } from "vitest";
import { REFUSALS_RECORDED_PER_MINUTE } from "../../../src/bridge/refusal-rate-limiter.js";
import { MAX_QUEUED_PER_REQUESTER } from "../../../src/bridge/request-queue.js";
import { AGENT, ANA, BridgeHarness, expectOk, expectRefusal } from "../../support/bridge-harness.js";

test("refusals above the rate limit are all returned, and recorded as one count per minute", async () => {
  const harness = await BridgeHarness.start();
  for (let count = 0; count < REFUSALS_RECORDED_PER_MINUTE + 3; count++) {
    expect(expectRefusal(await harness.callGate("reset", AGENT)).code).toBe("forbidden");
  }
  expect(harness.getEvents("request_refused")).toHaveLength(REFUSALS_RECORDED_PER_MINUTE);

  await harness.advanceClock(60_500);
  expect(harness.getEvents("refusals_counted")).toMatchObject([{ by: AGENT.id, counts: { forbidden: 3 } }]);
});

test("a request past the queue's bound is refused at once, and counted by the time of the shutdown", async () => {
  const harness = await BridgeHarness.start();
  const resume = harness.log.stallAppends();
  const queued = Array.from({ length: MAX_QUEUED_PER_REQUESTER + 1 }, () => harness.gate.reset(ANA));

  expect(expectRefusal(await harness.runUntilSettled(harness.gate.reset(ANA), 0))).toEqual({
    code: "overloaded",
    message: "Too many requests are waiting for this source. Wait for an answer before asking again.",
  });
  resume();
  for (const answer of await harness.runUntilSettled(Promise.all(queued), 0)) expectOk(answer);
  await harness.close();
  expect(harness.getEvents("refusals_counted")).toMatchObject([{ by: ANA.id, counts: { overloaded: 1 } }]);
});

test("a count of refusals that could not be written is recorded later", async () => {
  const harness = await BridgeHarness.start();
  for (let count = 0; count < REFUSALS_RECORDED_PER_MINUTE + 2; count++) await harness.callGate("reset", AGENT);

  const clearFault = harness.log.failAppends();
  await harness.advanceClock(61_000);
  clearFault();
  await harness.advanceClock(62_000);

  expect(harness.getEvents("refusals_counted")).toMatchObject([{ by: AGENT.id, counts: { forbidden: 2 } }]);
});
