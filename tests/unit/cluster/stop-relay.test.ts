import { describe, expect, it } from "vitest";
import { StopRelay } from "../../../src/cluster/stop-relay.js";
import type { Stop } from "../../../src/events/motion.js";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";
import type { StopReceipt } from "../../../src/protocol/replies.js";
import { PROTOCOL_VERSION } from "../../../src/protocol/runner-messages.js";
import { advanceClock, buildReport, FakeRunnerChannel, trackPromise } from "../../support/cluster-fakes.js";
import { createStop } from "../../support/orders.js";

type Owner = (stop: Stop) => Promise<Partial<StopReceipt> | undefined>;
const replyWithNoOwner: Owner = async () => undefined;
const neverReply: Owner = () => new Promise(() => {});

function createRelay(replyAsOwner: Owner) {
  const [clock, channel] = [new SimulatedClock(), new FakeRunnerChannel()];
  const environment = { replyAsOwner, forwardedIds: [] as string[] };
  const sendToOwner = (stop: Stop) => {
    environment.forwardedIds.push(stop.stop_id);
    return environment.replyAsOwner(stop);
  };
  const relay = new StopRelay("arm", channel, sendToOwner, clock);

  const sendStop = (stop_id = "s1") => trackPromise(relay.stop(createStop(stop_id)));
  return { relay, channel, environment, sendStop, advanceBy: (durationMs = 0) => advanceClock(clock, durationMs) };
}

describe("a relayed stop", () => {
  it("is sent to the runner before the call returns, and resolves with the owner's receipt", async () => {
    const { channel, environment, sendStop, advanceBy } = createRelay(async () => ({ held: true, recorded: true }));

    const receipt = sendStop();
    expect(channel.sent).toEqual([{ v: PROTOCOL_VERSION, type: "stop", stop: createStop("s1") }]);
    await advanceBy();
    expect(receipt.value).toEqual({ source: "arm", stop_id: "s1", held: true, recorded: true });

    await advanceBy(5000);
    expect([channel.sent.length, environment.forwardedIds, channel.listeners.size]).toEqual([1, ["s1"], 0]);
  });

  it("resolves with held: false and recorded: true if the adapter is unreachable", async () => {
    const { sendStop, advanceBy } = createRelay(async () => ({ held: false, recorded: true }));

    const receipt = sendStop();
    await advanceBy();

    expect(receipt.value).toMatchObject({ held: false, recorded: true });
  });

  it("resolves on the runner's acknowledgement if there is no owner, and is recorded once there is one", async () => {
    const { channel, environment, sendStop, advanceBy } = createRelay(replyWithNoOwner);
    const receipt = sendStop();
    await advanceBy(120);
    expect([receipt.done, channel.sent.length]).toEqual([false, 3]);

    channel.emit(buildReport({ held: "s1" }));
    await advanceBy();
    expect(receipt.value).toMatchObject({ held: true, recorded: false });

    environment.replyAsOwner = async () => ({ held: false, recorded: false });
    await advanceBy(10_000);
    expect(channel.sent).toHaveLength(3);

    environment.replyAsOwner = async () => ({ held: true, recorded: true });
    environment.forwardedIds.length = 0;
    await advanceBy(10_000);
    expect(environment.forwardedIds).toEqual(["s1"]);
  });

  it("waits for a slow owner's receipt, with only one call in flight", async () => {
    const answer = Promise.withResolvers<Partial<StopReceipt>>();
    const { channel, environment, sendStop, advanceBy } = createRelay(() => answer.promise);
    const receipt = sendStop();

    channel.emit(buildReport({ held: "s1" }));
    await advanceBy(900);
    answer.resolve({ held: false, recorded: true });
    await advanceBy();

    expect([receipt.value, environment.forwardedIds]).toMatchObject([{ held: true, recorded: true }, ["s1"]]);
  });

  it("times out after 1.1 s, and is then resent every 500 ms until the relay closes", async () => {
    const { relay, channel, sendStop, advanceBy } = createRelay(neverReply);
    const receipt = sendStop();

    await advanceBy(1099);
    expect(receipt.done).toBe(false);
    await advanceBy(1);
    expect([receipt.value, channel.sent.length]).toMatchObject([{ held: false, recorded: false }, 23]);

    await advanceBy(499);
    expect(channel.sent).toHaveLength(23);
    await advanceBy(1501);
    expect(channel.sent).toHaveLength(27);
    relay.close();
    await advanceBy(2000);
    expect([channel.sent.length, channel.listeners.size]).toEqual([27, 0]);
  });

  it.each([
    ["a spare runner", buildReport({ held: "s1", epoch: 5, order_id: 5 })],
    ["a report on another stop", buildReport({ held: "s0" })],
    ["a report on no stop", buildReport()],
    ["a malformed report", { held: "s1", epoch: 1, order_id: 2 }],
  ])("is not acknowledged by %s", async (_, message) => {
    const { channel, sendStop, advanceBy } = createRelay(replyWithNoOwner);
    const receipt = sendStop();

    channel.emit(message);
    await advanceBy(1100);

    expect(receipt.value.held).toBe(false);
  });

  it("shares one subscription with other pending stops, and resubscribes after it has ended", async () => {
    const { channel, sendStop, advanceBy } = createRelay(async ({ stop_id }) => ({ recorded: stop_id === "s1" }));
    const [, second] = [sendStop("s1"), sendStop("s2")];
    await advanceBy();
    expect(channel.listeners.size).toBe(1);

    channel.emit(buildReport({ held: "s2" }));
    await advanceBy();
    expect(second.value.held).toBe(true);

    const again = createRelay(async () => ({ recorded: true }));
    again.sendStop("s1");
    await again.advanceBy();
    again.sendStop("s2");
    expect(again.channel.listeners.size).toBe(1);
  });

  it("is resent after an overflow only if it is the first or among the latest 31", async () => {
    const { channel, sendStop, advanceBy } = createRelay(neverReply);
    for (let index = 1; index <= 40; index++) sendStop(`s${index}`);
    expect(channel.sent.splice(0)).toHaveLength(40);

    await advanceBy(50);

    const latest = Array.from({ length: 31 }, (_, index) => `s${10 + index}`);
    expect(channel.sent.map(({ stop }) => stop.stop_id)).toEqual(["s1", ...latest]);
  });
});
