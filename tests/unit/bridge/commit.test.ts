import { expect, test } from "vitest";
import { SourceBridge } from "../../../src/bridge/source-bridge.js";
import type { Event } from "../../../src/events/events.js";
import { ANA, BridgeHarness, expectRefusal } from "../../support/bridge-harness.js";
import { FakeTransport } from "../../support/fake-transport.js";

test("a checkpoint is written every checkpointInterval events", async () => {
  const harness = await BridgeHarness.start({ checkpointInterval: 3 });
  for (let count = 0; count < 5; count++) await harness.callGate("reset", ANA);

  expect(harness.getEvents("checkpointed").map(({ seq, at }) => [seq, at])).toEqual(
    [4, 8].map((seq) => [seq, harness.clock.getTimeMs()]),
  );
});

test("onCommit receives every commit in order, and onError is optional", async () => {
  const harness = await BridgeHarness.start();
  await harness.close();
  const { log, clock, state } = harness;
  const received: Event[] = [];
  const common = { source: "arm", setup: state.setup, log, clock, pace: null, holdpointVersion: "test" };
  const bridge = await SourceBridge.start({
    ...common,
    port: new FakeTransport(clock),
    onCommit: (events) => received.push(...events),
  });
  const submitReset = () =>
    harness.runUntilSettled(bridge.submit({ by: ANA, request: { kind: "reset", arguments: {} } }));

  await submitReset();
  expect(received).toEqual(harness.getEvents().slice(4));
  expect(received).toHaveLength(2);

  log.failAppends();
  await submitReset();
  bridge.terminate({ cause: "ownership_lost", message: "The lease has expired." });
  expect(expectRefusal(await submitReset()).code).toBe("offline");
});
