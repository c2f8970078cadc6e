import { expect, it } from "vitest";
import { formatStopReason } from "../../../console/format/labels.js";
import { formatStops } from "../../../src/cli/terminal/stop-text.js";
import { SourceState } from "../../../src/projections/source-state.js";
import { describeEvent } from "../../../src/projections/timeline.js";
import { AGENT, ANA, BridgeHarness, expectOk } from "../../support/bridge-harness.js";
import { buildGantryOptions, buildSlideArgs, SLIDE_LIMITS } from "../../support/gantry.js";
import { replayTestLog } from "../../support/incident.js";

/** Starts a move of `joint1` with a push that violates its speed limit, and its range later in the hold. */
async function startPushedMove() {
  const harness = await BridgeHarness.start({ pace: 1 });
  expectOk(await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 30, after_s: 0.25, duration_s: 0.6 }));
  return { harness, proposal: await harness.startMove(0.8) };
}

const getHoldViolations = (harness: BridgeHarness) => harness.getEvents("came_to_rest")[0].hold_violations;

async function recordLiveHold() {
  const { harness, proposal } = await startPushedMove();
  const status = await harness.runUntilEnded(proposal);
  return { harness, status, violations: getHoldViolations(harness) };
}

it("a hold records each violated limit at the worst value of its slices", async () => {
  const { harness, violations } = await recordLiveHold();
  const [{ step }] = harness.getEvents("hold_began");
  const slices = harness.getEvents("slice_applied").filter((slice) => slice.step > step);

  const expected = harness.state.limitBounds.flatMap(({ code, lo, hi }, index) => {
    const values = slices.flatMap(({ extremes }) => extremes.slice(2 * index, 2 * index + 2));
    const [worst] = values.sort((a, b) => Math.max(lo - b, b - hi) - Math.max(lo - a, a - hi));
    return worst < lo || worst > hi ? [[code, expect.closeTo(worst, 5)]] : [];
  });
  expect(expected.map(([code]) => code)).toEqual(expect.arrayContaining(["range", "vel"]));
  expect(violations).toHaveLength(expected.length);
  expect(violations.map(({ code, value }) => [code, value])).toEqual(expect.arrayContaining(expected));
  expect((await replayTestLog(harness.log)).outcome).toBe("match");
});

it("the stop, the proposal, the observation, the timeline and the console name them until the stop is cleared", async () => {
  const { harness, status, violations } = await recordLiveHold();
  const [source] = expectOk(await harness.callGate("status", ANA)).sources;
  const observe = async () => expectOk(await harness.callGate("observe", AGENT));
  const [restoredStop] = SourceState.fromCheckpoint(harness.state.toCheckpoint()).data.stops;

  for (const holder of [source.stops[0], restoredStop, status, await observe()]) {
    expect(holder.hold_violations).toEqual(violations);
  }
  for (const text of [
    formatStops(source)[0],
    formatStopReason(source.stops[0]),
    status.message,
    describeEvent(harness.getEvents("came_to_rest")[0]),
  ]) {
    for (const { message } of violations) expect(text).toContain(message);
  }
  expectOk(await harness.callGate("clear", ANA));
  expect((await observe()).hold_violations).toBeUndefined();
});

it.each([0, 1, 4])("they are the same after a crash with %i slices of the hold recorded", async (sliceCount) => {
  const { harness } = await startPushedMove();
  let maxItemCount = Infinity;
  harness.transport.intercept((message) => {
    if (!message.progress) return message;
    const { from, items } = message.progress;
    const holdIndex = items.findIndex(({ kind }) => kind === "hold");
    if (holdIndex >= 0) maxItemCount = from + holdIndex + 1 + sliceCount;
    const progress = { ...message.progress, items: items.slice(0, Math.max(0, maxItemCount - from)) };
    return { ...message, progress: progress.items.length > 0 ? progress : undefined };
  });
  await harness.runUntil(() => harness.state.data.run?.hold);
  await harness.advanceClock(20);
  expect(harness.getEvents("came_to_rest")).toEqual([]);
  harness.crash();
  await harness.restart();

  const { violations } = await recordLiveHold();
  expect(getHoldViolations(harness)).toEqual(violations);
  expect(harness.state.data.stops[0].hold_violations).toEqual(violations);
});

it("a hold that a fault rewinds keeps only the violations of its recorded slices", async () => {
  const { harness: live } = await recordLiveHold();
  const [first] = live.getEvents("slice_applied").filter((slice) => slice.hold_violations);
  const { harness, proposal } = await startPushedMove();
  const step = harness.simulator.step.bind(harness.simulator);
  let stepCount = 0;
  harness.simulator.step = () => {
    if (++stepCount > first.step + 5) throw new Error("injected fault");
    step();
  };

  await harness.runUntilEnded(proposal);
  expect(harness.getEvents("came_to_rest")).toMatchObject([{ fault: expect.any(String) }]);
  expect(getHoldViolations(harness)).toEqual(first.hold_violations);
});

it("a hold inside the envelope records none", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const proposal = await harness.startMove(0.1);
  await harness.advanceClock(50);
  await harness.callGate("stop", ANA);

  expect((await harness.runUntilEnded(proposal)).hold_violations).toBeUndefined();
  expect(getHoldViolations(harness)).toBeUndefined();
});

it("a stop names every limit that its step violated, and a hold names the bodies of a contact", async () => {
  const options = buildGantryOptions();
  options.envelope.targets.x = { ...SLIDE_LIMITS, pos_max: 0.75 };
  const harness = await BridgeHarness.start(options);
  expectOk(await harness.callGate("disturb", ANA, { joint: "x", torque: 100, after_s: 0.95 }));
  const status = await harness.runMove(buildSlideArgs("x", 0.7));
  const [stop] = harness.state.data.stops;

  const violations = [stop.violation, ...stop.other_violations];
  expect(violations.map(({ code }) => code)).toEqual(["range", "vel", "force", "contact"]);
  for (const { message } of violations) expect(stop.message).toContain(message);
  expect(status.other_violations).toEqual(stop.other_violations);
  expect(stop.hold_violations).toContainEqual(expect.objectContaining({ code: "contact", bodies: ["hand", "wall"] }));
});
