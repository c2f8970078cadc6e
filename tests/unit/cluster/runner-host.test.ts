import { describe, expect, it } from "vitest";
import { RunnerHost } from "../../../src/cluster/runner-host.js";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";
import { PROTOCOL_VERSION } from "../../../src/protocol/runner-messages.js";
import { advanceClock, buildReport, trackPromise } from "../../support/cluster-fakes.js";

const HELLO = { v: PROTOCOL_VERSION, type: "hello", epoch: 1 };
const buildMessage = (type: string, overrides = {}) => ({
  v: PROTOCOL_VERSION,
  type,
  epoch: 1,
  runner: "runner_1",
  ...overrides,
});
const buildGoneMessage = (cause: string, runner = "runner_1") => ({ v: PROTOCOL_VERSION, type: "gone", runner, cause });
const buildProgressReport = (kinds: string[], order_id = 7) =>
  buildReport({ progress: { order_id, from: 3, items: kinds.map((kind) => ({ kind })) } });

describe("RunnerHost", () => {
  function createHost(canReplace = true) {
    const clock = new SimulatedClock();
    const thread = { sent: [], replaceCount: 0, emit: undefined, reportExit: undefined };
    const published = [];
    const port = {
      send: (message) => thread.sent.push(message),
      listen: (emit, reportExit) => Object.assign(thread, { emit, reportExit }),
      ...(canReplace && { replace: () => thread.replaceCount++ }),
    };
    const host = new RunnerHost(port, (message) => published.push(message), clock);
    const advanceBy = (durationMs = 0) => advanceClock(clock, durationMs);

    const sendHellos = async (count: number, intervalMs = 400) => {
      for (let index = 0; index < count; index++) await advanceBy(intervalMs).then(() => host.receive(HELLO));
    };
    return { host, thread, published, advanceBy, sendHellos };
  }

  function createMovingHost() {
    const fixture = createHost();
    fixture.thread.emit(buildReport());
    fixture.host.receive(buildMessage("move", { order_id: 7 }));
    return fixture;
  }

  it("relays messages unchanged in both directions, and tolerates malformed ones", () => {
    const { host, thread, published } = createHost();
    const rejection = buildMessage("rejected");

    for (const message of [HELLO, undefined, null, 5, "text", buildMessage("recorded")]) host.receive(message);
    for (const message of [buildReport(), rejection, buildProgressReport([]), buildProgressReport(["rest"])])
      thread.emit(message);

    expect(thread.sent).toEqual([HELLO, 5, "text", buildMessage("recorded")]);
    expect(published).toEqual([buildReport(), rejection, buildProgressReport([]), buildProgressReport(["rest"])]);
  });

  it("publishes a runner's exit once, with a sanitized cause", () => {
    const { thread, published } = createHost();
    thread.emit(buildReport());

    thread.reportExit("it\ncrashed");
    thread.reportExit("its replacement did not open");

    expect(published.slice(1)).toEqual([buildGoneMessage("it crashed")]);
  });

  it("replaces a runner at the fifth consecutive unanswered hello", async () => {
    const { host, thread, sendHellos, advanceBy } = createHost();

    for (const interrupt of [() => thread.emit(buildReport()), () => thread.reportExit("it crashed"), () => {}]) {
      await sendHellos(4);
      await advanceBy(500).then(() => host.receive(buildMessage("recorded")));
      interrupt();
    }
    expect(thread.replaceCount).toBe(0);

    await sendHellos(1);
    expect(thread.replaceCount).toBe(1);
    await createHost(false).sendHellos(5);
  });

  it("replaces a runner that has never answered at all", async () => {
    const { thread, sendHellos } = createHost();

    await sendHellos(5);

    expect(thread.replaceCount).toBe(1);
  });

  it("counts a burst of hellos once", async () => {
    const { thread, sendHellos, advanceBy } = createHost();
    await advanceBy(10_000);

    await sendHellos(30, 10);

    expect(thread.replaceCount).toBe(0);
  });

  it("closes immediately with no stop if the machine is at rest or the order was for another runner", async () => {
    const { host, thread, published } = createHost();
    host.receive({ type: "move", order_id: 6 });
    thread.emit(buildReport());
    host.receive(buildMessage("move", { order_id: 7, runner: "runner_2" }));
    host.receive(buildMessage("dry_run"));

    await host.close();

    expect([thread.sent.length, published.at(-1)]).toEqual([3, buildGoneMessage("its adapter was shut down")]);
  });

  it("drops hellos after it has closed", async () => {
    const { host, thread, sendHellos } = createHost();

    await host.close();
    await sendHellos(5);

    expect([thread.sent, thread.replaceCount]).toEqual([[], 0]);
  });

  it.each(["rest", "abandoned"])(
    "stops a moving machine, and closes only once its %s item is recorded",
    async (kind) => {
      const { host, thread, advanceBy } = createMovingHost();
      thread.emit(buildProgressReport(["slice"]));
      thread.emit(buildProgressReport([kind], 6));
      const closed = trackPromise(host.close());

      const message = "The adapter was shut down while the machine was moving.";
      const stop = { stop_id: "stop_adapter_7", by: "runner", code: "shutdown", message };
      expect(thread.sent.at(-1)).toEqual({ v: PROTOCOL_VERSION, type: "stop", stop });

      thread.emit(buildProgressReport(["hold", "slice", kind]));
      for (const early of [
        buildMessage("recorded", { order_id: 7, count: 5 }),
        buildMessage("recorded", { order_id: 6, count: 6 }),
        buildMessage("disturb", { order_id: 7, count: 6 }),
      ]) {
        host.receive(early);
      }
      await advanceBy(100);
      expect(closed.done).toBe(false);

      host.receive(buildMessage("recorded", { order_id: 7, count: 6 }));
      await advanceBy();
      expect(closed.done).toBe(true);
    },
  );

  it("stops no motion that has ended, and waits two seconds at most for an owner to record it", async () => {
    const { host, thread, advanceBy } = createMovingHost();
    thread.emit(buildProgressReport(["rest"]));
    const closed = trackPromise(host.close());

    await advanceBy(1999);
    expect([closed.done, thread.sent.length]).toEqual([false, 1]);
    await advanceBy(1);
    expect(closed.done).toBe(true);
  });

  it.each([
    ["the machine was restored", ({ host }) => host.receive(buildMessage("restore"))],
    ["the runner was lost", ({ thread }) => thread.reportExit("it crashed")],
  ])("sends no stop after %s", async (_, triggerEvent) => {
    const fixture = createMovingHost();
    triggerEvent(fixture);

    await fixture.host.close();

    expect(fixture.thread.sent.map(({ type }) => type)).not.toContain("stop");
  });
});
