import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { type OrderBody, RunnerLink, type RunnerPort } from "../../../src/bridge/runner-link.js";
import type { Progress } from "../../../src/protocol/motion-reports.js";
import { PROTOCOL_VERSION, type Report, type ToRunner } from "../../../src/protocol/runner-messages.js";
import { BridgeHarness } from "../../support/bridge-harness.js";
import { createStop } from "../../support/orders.js";

const ADDRESS = { v: PROTOCOL_VERSION, epoch: 5, runner: "r1" };
const FAULT = { fault: "it broke" };

const createOrder = (type: OrderBody["type"], order_id: number) => ({ type, order_id }) as OrderBody;
const createProgressItem = (id: number): Progress => ({ kind: "disturbance", id, from_step: 0 });
const buildStopMessage = (stop_id: string) => ({ v: PROTOCOL_VERSION, type: "stop", stop: createStop(stop_id) });

/** Creates a link in epoch 5. The test acts as its runner. */
function createDetachedLink(overrides: Partial<RunnerPort> = {}) {
  const sent: ToRunner[] = [];
  const port = { deliver: (_: unknown) => {}, reportExit: (_: string) => {} };
  let [updateCount, serial] = [0, 0];

  const listen: RunnerPort["listen"] = (deliver, reportExit) => Object.assign(port, { deliver, reportExit });
  const link = new RunnerLink({ send: (message) => sent.push(message), listen, ...overrides }, () => updateCount++);
  link.detach(5);

  /** Returns the number of `onUpdate` calls that `message` causes. */
  const deliver = (message: unknown) => {
    const before = updateCount;
    port.deliver(message);
    return updateCount - before;
  };
  const deliverReport = (fields: Partial<Report> = {}) =>
    deliver({
      ...ADDRESS,
      type: "report",
      serial: ++serial,
      order_id: 5,
      stop_id: null,
      unrecorded_stops: [],
      ...fields,
    });
  return { link, port, deliver, deliverReport, drainSent: () => sent.splice(0) };
}

function createAttachedLink(overrides: Partial<RunnerPort> = {}) {
  const fixture = createDetachedLink(overrides);
  fixture.link.attach("r1");
  return fixture;
}

async function captureHandshake() {
  return (await BridgeHarness.start()).transport.getSent("report")[0]?.hello;
}

function startDryRun(link: RunnerLink) {
  const results: unknown[] = [];
  void link.jobs
    .startJob<"dry_run">({ type: "dry_run" } as never)
    .result.then((reply) => results.push(reply?.prediction));
  return () => setImmediate(results);
}

describe("attachment", () => {
  test("a new link has no runner, stop or progress", () => {
    const link = new RunnerLink({ send() {}, listen() {} }, () => {});

    expect(link).toMatchObject({ isAttached: false, areStopsSynchronized: true, latestStopId: null, progress: [] });
  });

  test("a detached link with an epoch sends only hello, once per heartbeat", () => {
    const { link, drainSent } = createDetachedLink();
    link.sendOrder(createOrder("restore", 6));
    link.confirmRecorded(6, [], true);
    link.handleHeartbeat(5000);
    expect(drainSent()).toEqual([{ v: PROTOCOL_VERSION, type: "hello", epoch: 5 }]);
    expect(link).toMatchObject({ failure: undefined, isAwaitingReply: false });

    link.detach();
    link.handleHeartbeat(50);
    link.attach("r1");
    link.confirmRecorded(6, [], true);
    expect(drainSent()).toEqual([]);
  });

  test("the first handshake is kept until attachment, and other runners' are ignored", async () => {
    const hello = await captureHandshake();
    const { link, deliverReport } = createDetachedLink();

    expect(deliverReport({ stop_id: "early" })).toBe(1);
    expect(link).toMatchObject({ handshake: undefined, latestStopId: null });
    expect(deliverReport({ hello, stop_id: "s1" })).toBe(1);
    expect(deliverReport({ hello, runner: "r2", stop_id: "s2" })).toBe(1);
    expect(link).toMatchObject({ handshake: { ...hello, runner: "r1" }, latestStopId: "s1", isAttached: false });

    link.attach("r1");
    deliverReport({ hello });
    expect(link).toMatchObject({ handshake: undefined, isAttached: true });
  });

  test("rejecting a runner resets the report serial", async () => {
    const hello = await captureHandshake();
    const { link, deliverReport } = createDetachedLink();
    deliverReport({ hello, serial: 90 });
    link.handshake = undefined;
    deliverReport({ hello, runner: "r2", serial: 1, stop_id: "s2" });

    expect(link.latestStopId).toBe("s2");
  });

  test("detach resets all runner state", () => {
    const { link, deliverReport, drainSent } = createAttachedLink();
    link.sendOrder(createOrder("move", 8));
    deliverReport({
      serial: 70,
      unrecorded_stops: [createStop("s1")],
      progress: { order_id: 8, from: 0, items: [createProgressItem(1)] },
    });
    link.markRecorded(1);
    deliverReport({
      serial: 71,
      unrecorded_stops: [createStop("s1")],
      progress: { order_id: 8, from: 1, items: [createProgressItem(2)] },
    });
    link.handleHeartbeat(2000);

    link.detach(9);
    expect(link).toMatchObject({ isAttached: false, progress: [], runnerStops: [] });
    link.attach("r2");
    drainSent();
    link.handleHeartbeat(2000);
    link.confirmRecorded(9, []);
    expect(drainSent()).toMatchObject([{ type: "recorded", epoch: 9, runner: "r2", order_id: 0, count: 0 }]);

    deliverReport({ epoch: 9, runner: "r2", serial: 1, stop_id: "s2" });
    expect(link).toMatchObject({ latestStopId: "s2", failure: undefined });
  });
});

describe("orders", () => {
  test("are sent one at a time, and each is resent until a report acknowledges it", () => {
    const { link, deliverReport, drainSent } = createAttachedLink();
    expect(link.isAwaitingReply).toBe(false);
    link.sendOrder(createOrder("restore", 6));
    link.sendOrder(createOrder("disturb", 7));
    expect(drainSent()).toEqual([{ ...ADDRESS, type: "restore", order_id: 6 }]);

    deliverReport({ order_id: 5 });
    link.handleHeartbeat(50);
    expect(drainSent()).toMatchObject([{ order_id: 6 }]);

    deliverReport({ order_id: 6 });
    expect(drainSent()).toMatchObject([{ order_id: 7 }]);
    expect(link.isAwaitingReply).toBe(true);

    deliverReport({ order_id: 8 });
    link.handleHeartbeat(50);
    expect(drainSent()).toEqual([]);
    expect(link.isAwaitingReply).toBe(false);
  });

  test("rejected for a state mismatch fail the link", () => {
    const { link, deliver } = createAttachedLink();

    expect(deliver({ ...ADDRESS, type: "rejected", cause: "state", seq: 7 })).toBe(1);
    expect(link.isAttached).toBe(false);
    expect(link.failure).toEqual({
      code: "bad_report",
      message: "The runner's state is not the one in the log, so it refused an order.",
    });
  });

  test("rejected for the current epoch fail the link with stale_epoch", () => {
    const { link, deliver } = createAttachedLink();
    const rejected = { ...ADDRESS, type: "rejected", cause: "epoch", seq: 12 };

    deliver({ ...rejected, epoch: 4 });
    expect(link.failure).toBeUndefined();
    deliver(rejected);
    expect(link.failure).toEqual({ code: "stale_epoch", seq: 12 });
  });
});

describe("progress", () => {
  test.each(["move", "recover"] as const)("of a %s is ordered, with no gaps or duplicates", (type) => {
    const { link, deliverReport } = createAttachedLink();
    const reportProgress = (from: number, ...ids: number[]) =>
      deliverReport({ progress: { order_id: 8, from, items: ids.map(createProgressItem) } });
    link.sendOrder(createOrder(type, 8));

    reportProgress(0, 0, 1);
    reportProgress(3, 3);
    reportProgress(1, 1, 2);
    deliverReport({ progress: { order_id: 7, from: 3, items: [createProgressItem(99)] } });
    expect(link.progress).toEqual([0, 1, 2].map(createProgressItem));

    link.markRecorded(2);
    link.sendOrder(createOrder("disturb", 9));
    reportProgress(0, 0, 1, 2, 3);
    reportProgress(4, 4);
    expect(link.progress).toEqual([2, 3, 4].map(createProgressItem));
  });

  test("is confirmed by a count that each motion resets", () => {
    const { link, deliverReport, drainSent } = createAttachedLink();
    link.sendOrder(createOrder("move", 8));
    deliverReport({ order_id: 8, progress: { order_id: 8, from: 0, items: [0, 1, 2, 3].map(createProgressItem) } });
    link.markRecorded(2);
    link.markRecorded(1);
    drainSent();

    link.confirmRecorded(11, []);
    expect(drainSent()).toEqual([
      { ...ADDRESS, type: "recorded", seq: 11, order_id: 8, count: 3, stop_ids: [], poll: false },
    ]);

    link.sendOrder(createOrder("move", 12));
    link.confirmRecorded(12, [], true);
    expect(drainSent().at(-1)).toMatchObject({ order_id: 12, count: 0, poll: true });
    expect(link.progress).toEqual([]);
  });
});

describe("a dry run", () => {
  test("is resent until the prediction with its id comes", async () => {
    const { link, deliverReport, drainSent } = createAttachedLink();
    const getResults = startDryRun(link);
    deliverReport({ dry_run: { id: 2, prediction: { fault: "another" } } });
    link.handleHeartbeat(50);
    expect(drainSent()).toEqual([1, 1].map((id) => ({ ...ADDRESS, type: "dry_run", id })));
    expect(link.isAwaitingReply).toBe(true);

    deliverReport({ dry_run: { id: 1, prediction: FAULT } });
    deliverReport({ dry_run: { id: 1, prediction: FAULT } });
    expect(await getResults()).toEqual([FAULT]);
    expect(link.isAwaitingReply).toBe(false);
  });

  test("is not resent while the runner lists it, and one that nobody awaits is cancelled", () => {
    const { link, deliverReport, drainSent } = createAttachedLink();
    startDryRun(link);
    drainSent();
    deliverReport({ job_ids: [1, 7] });
    link.handleHeartbeat(50);
    expect(drainSent()).toEqual([{ ...ADDRESS, type: "cancel", id: 7 }]);

    deliverReport();
    link.handleHeartbeat(50);
    expect(drainSent()).toEqual([{ ...ADDRESS, type: "dry_run", id: 1 }]);
  });

  test.each(["abandonAll", "detach"] as const)(
    "resolves with undefined after %s, and the next has a higher id",
    async (end) => {
      const { link, drainSent } = createAttachedLink();
      const getResults = startDryRun(link);
      if (end === "detach") link.detach(5);
      else link.jobs.abandonAll();
      link.attach("r1");
      link.handleHeartbeat(50);
      startDryRun(link);

      expect(await getResults()).toEqual([undefined]);
      expect(drainSent()).toMatchObject([{ id: 1 }, { id: 2 }]);
    },
  );
});

describe("a stop", () => {
  test("is sent immediately with no epoch or runner, and resent until acknowledged", () => {
    const { link, deliverReport, drainSent } = createDetachedLink();
    link.detach();
    const isAcknowledged = link.sendStop(createStop("s1"));
    link.handleHeartbeat(50);
    deliverReport();
    expect(drainSent()).toEqual([buildStopMessage("s1"), buildStopMessage("s1")]);
    expect([isAcknowledged(), link.areStopsSynchronized]).toEqual([false, false]);

    expect(deliverReport({ held: "s1" })).toBe(1);
    link.handleHeartbeat(50);
    expect(drainSent()).toEqual([]);
    expect([isAcknowledged(), link.areStopsSynchronized]).toEqual([true, true]);
  });

  test("is acknowledged with a later stop, but not with an earlier or unknown one", () => {
    const { link, deliverReport } = createAttachedLink();
    const stops = ["s1", "s2", "s3", "s4"].map((id) => link.sendStop(createStop(id)));
    const getAcknowledged = () => stops.map((isAcknowledged) => isAcknowledged());

    deliverReport({ held: "other" });
    expect(getAcknowledged()).toEqual([false, false, false, false]);
    deliverReport({ held: "s3" });
    deliverReport({ held: "s1" });
    expect(getAcknowledged()).toEqual([true, true, true, false]);
    expect(link.isAwaitingReply).toBe(true);
  });

  test("is not acknowledged by a runner other than the attached one", () => {
    const { link, deliverReport } = createAttachedLink();
    const isAcknowledged = link.sendStop(createStop("s1"));

    expect(deliverReport({ runner: "r2", held: "s1" })).toBe(0);
    expect(isAcknowledged()).toBe(false);
  });

  test("is resent only while it is among the latest 32", () => {
    const { link, drainSent } = createAttachedLink();
    const ids = Array.from({ length: 33 }, (_, n) => `s${n}`);
    for (const id of ids) link.sendStop(createStop(id));
    drainSent();
    link.handleHeartbeat(50);

    expect(drainSent()).toEqual(ids.slice(1).map(buildStopMessage));
  });

  test("that the runner reports as unrecorded is confirmed with poll: true once it is in the log", () => {
    const { link, deliverReport, drainSent } = createAttachedLink();
    deliverReport({ stop_id: "s2", unrecorded_stops: [createStop("s1"), createStop("s2")] });
    expect(link).toMatchObject({ latestStopId: "s2", areStopsSynchronized: false, isAwaitingReply: true });

    link.confirmRecorded(6, ["s0", "s1"]);
    expect(drainSent()).toMatchObject([{ stop_ids: ["s1"], poll: true }]);
  });

  test("is not discarded by a late or duplicate report, or one from another epoch", () => {
    const { link, deliverReport } = createAttachedLink();
    deliverReport({ serial: 7, stop_id: "s1", unrecorded_stops: [createStop("s1")] });
    deliverReport({ serial: 7 });
    deliverReport({ serial: 6 });
    deliverReport({ serial: 8, epoch: 4 });

    expect(link).toMatchObject({ latestStopId: "s1", runnerStops: [createStop("s1")] });
  });
});

describe("a runner", () => {
  test("that sends no new report for over 2 s times out and is replaced", () => {
    let replaceCount = 0;
    const { link, deliverReport, drainSent } = createAttachedLink({ replace: () => void replaceCount++ });
    link.sendOrder(createOrder("restore", 6));
    link.handleHeartbeat(1500);
    deliverReport({ serial: 1 });
    link.handleHeartbeat(1000);
    deliverReport({ serial: 1 });
    link.handleHeartbeat(1000);
    expect(link.failure).toBeUndefined();

    drainSent();
    link.handleHeartbeat(1);
    expect(link.failure).toEqual({ code: "runner_silent", message: "The runner did not answer for 2 s." });
    expect([replaceCount, link.isAttached, drainSent()]).toEqual([1, false, []]);
  });

  test("times out even if its port has no replace method", () => {
    const { link } = createAttachedLink();
    link.handleHeartbeat(2001);

    expect(link.failure?.code).toBe("runner_silent");
  });

  test("that exits fails the link with a sanitized message, but only if it was attached", () => {
    const { link, port } = createDetachedLink();
    port.reportExit("too early");
    expect(link.failure).toBeUndefined();

    link.attach("r1");
    port.reportExit("out of\nmemory");
    expect(link.failure).toEqual({ code: "runner_replaced", message: "The runner ended: out of memory" });
    link.detach(9);
    expect(link.failure).toBeUndefined();
  });

  test("that sends a malformed report fails the link with the first two validation issues", () => {
    const { link, deliverReport } = createAttachedLink();
    deliverReport({ serial: -1, order_id: "x", stop_id: 3 } as never);

    expect(link.failure).toEqual({
      code: "bad_report",
      message:
        'The runner sent a malformed report: `serial` must be at least 0; `order_id` must be a finite number, not "x".',
    });
  });
});

test("an order that precedes attachment in the same epoch fails the link with stale_epoch", () => {
  const { link, deliverReport } = createDetachedLink();
  deliverReport({ order_id: 5 });
  expect(link.failure).toBeUndefined();

  deliverReport({ order_id: 6 });
  expect(link.failure).toEqual({ code: "stale_epoch", seq: 6 });
});
