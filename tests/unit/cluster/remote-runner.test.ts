import { describe, expect, it } from "vitest";
import { RemoteRunner } from "../../../src/cluster/remote-runner.js";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";
import { PROTOCOL_VERSION } from "../../../src/protocol/runner-messages.js";
import { advanceClock, buildReport, FakeRunnerChannel } from "../../support/cluster-fakes.js";

const HELLO = { v: PROTOCOL_VERSION, type: "hello", epoch: 1 };
const buildMessage = (type: string, overrides = {}) => ({
  v: PROTOCOL_VERSION,
  type,
  epoch: 1,
  runner: "runner_1",
  ...overrides,
});
const buildGoneMessage = (cause: string, runner = "runner_1") => ({ v: PROTOCOL_VERSION, type: "gone", runner, cause });

describe("RemoteRunner", () => {
  function createPort() {
    const channel = new FakeRunnerChannel();
    const clock = new SimulatedClock();
    const port = new RemoteRunner(channel, clock);
    const [received, exitCauses] = [[], []];
    port.listen(
      (message) => received.push(message),
      (cause) => exitCauses.push(cause),
    );
    return { channel, port, received, exitCauses, clock };
  }

  it("forwards every message to the bridge, including a malformed gone message", () => {
    const { channel, port, received } = createPort();
    const messages = [buildReport(), undefined, null, { type: "gone" }];

    port.send(HELLO);
    for (const message of messages) channel.emit(message);

    expect([channel.sent, received]).toEqual([[HELLO], messages]);
  });

  it("reports the exit of the attached runner, and ignores that of a standby", () => {
    const { channel, port, received, exitCauses } = createPort();
    port.send(buildMessage("recorded"));
    port.send(HELLO);

    channel.emit(buildGoneMessage("a spare ended", "runner_2"));
    channel.emit(buildGoneMessage("it crashed"));

    expect([received, exitCauses]).toEqual([[], ["it crashed"]]);
  });

  it("resends a request at most every 200 ms, and never throttles stops or confirmations", async () => {
    const { channel, port, clock } = createPort();
    const requests = [
      buildMessage("dry_run", { id: 1 }),
      buildMessage("move", { order_id: 7 }),
      buildMessage("recorded", { poll: true, stop_ids: [] }),
    ];
    const unthrottled = [
      HELLO,
      { type: "stop" },
      buildMessage("recorded", { poll: false }),
      buildMessage("recorded", { poll: true, stop_ids: ["s"] }),
    ];
    const sendAfterDelay = async (delayMs: number, messages: object[]) => {
      await advanceClock(clock, delayMs);
      for (const message of messages) port.send(message);
      return channel.sent.splice(0);
    };

    expect(await sendAfterDelay(0, [...requests, ...unthrottled])).toEqual([...requests, ...unthrottled]);
    expect(await sendAfterDelay(199, [...requests, ...unthrottled])).toEqual(unthrottled);
    expect(await sendAfterDelay(1, requests)).toEqual(requests);

    const others = [
      buildMessage("dry_run", { id: 2 }),
      buildMessage("dry_run", { id: 2, epoch: 5 }),
      buildMessage("move", { order_id: 8 }),
    ];
    expect(await sendAfterDelay(0, others)).toEqual(others);
  });

  it("has one listener at a time, and none once it is closed", () => {
    const { channel, port } = createPort();

    port.listen(
      () => {},
      () => {},
    );
    expect(channel.listeners.size).toBe(1);
    port.close();
    expect(channel.listeners.size).toBe(0);
  });
});
