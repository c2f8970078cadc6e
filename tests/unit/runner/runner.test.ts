import { describe, expect, test } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";
import { type FromRunner, PROTOCOL_VERSION, type Report } from "../../../src/protocol/runner-messages.js";
import { Runner } from "../../../src/runner/runner.js";
import { takeSnapshot } from "../../../src/runner/snapshots.js";
import { buildGantryOptions, buildSlideArgs, createGantry } from "../../support/gantry.js";
import { captureMoveOrder, createDisturbance, createStop, formatProgress } from "../../support/orders.js";

/** A runner in epoch 3 whose bridge is the test. Its move is order 6, and by default takes 50 steps. */
async function startRunner(args: object = buildSlideArgs("x", 0.1)) {
  const { order, snapshot } = await captureMoveOrder(args, buildGantryOptions());
  const { device, description } = createGantry();
  const [real, twin] = [device.createSimulator(), device.createSimulator()];
  const simulators = [twin, real];
  const clock = new SimulatedClock();
  const sent: FromRunner[] = [];

  const runner = new Runner({
    id: "r1",
    device: { ...device, createSimulator: () => simulators.pop() as typeof real },
    description,
    clock,
    send: (message) => sent.push(structuredClone(message)),
  });

  /** Each returns what the runner sent meanwhile. */
  const receive = (message: unknown) => runner.receive(message) ?? (sent.splice(0) as Report[]);
  const sendInEpoch = (body: object) => receive({ v: PROTOCOL_VERSION, epoch: 3, runner: "r1", ...body });
  const advanceClock = (durationMs = 0) => {
    const endMs = clock.getMonotonicMs() + durationMs;
    for (let turn = 0; turn < 999 && clock.fireNextTimer(endMs); turn++);
    return sent.splice(0) as Report[];
  };

  const fixture = {
    ...{ runner, order, real, twin, clock, snapshot, description, receive, sendInEpoch, advanceClock },
    sendHello: (epoch: number) => receive({ v: PROTOCOL_VERSION, type: "hello", epoch }),
    sendStop: (stop_id: string) => receive({ v: PROTOCOL_VERSION, type: "stop", stop: createStop(stop_id) }),
    sendMove: (changes: object = {}) => sendInEpoch({ ...order, epoch: 3, runner: "r1", ...changes }),
    sendDryRun: (id: number, urgent = false) =>
      sendInEpoch({ type: "dry_run", id, urgent, snapshot, plan: order.plan, envelope_json: order.envelope_json }),
    sendRecorded: (changes: object = {}) =>
      sendInEpoch({ type: "recorded", seq: 0, order_id: 6, count: 0, stop_ids: [], poll: false, ...changes }),
  };
  return { ...fixture, helloReports: fixture.sendHello(3) };
}

const formatReports = (reports: Report[]) => formatProgress(reports.flatMap(({ progress }) => progress?.items ?? []));
const buildRejection = (epoch: number, cause: string, seq: number) => [
  { v: PROTOCOL_VERSION, type: "rejected", runner: "r1", epoch, cause, seq },
];

/** A move of more steps than one turn takes. */
const LONG_MOVE = buildSlideArgs("y", 1, { speed: 0.1 });

describe("owners", () => {
  test("a hello is answered with the device and its home, as often as it comes", async () => {
    const { helloReports, sendHello, description, runner } = await startRunner();
    const state = { runner: "r1", epoch: 3, order_id: 3, stop_id: null, unrecorded_stops: [] };

    expect(helloReports).toEqual([
      {
        v: PROTOCOL_VERSION,
        type: "report",
        serial: 1,
        ...state,
        hello: { description, home: runner.home, step: null },
      },
    ]);
    expect(sendHello(3)).toEqual([{ ...helloReports[0], serial: 2 }]);
  });

  test("only the newest is obeyed", async () => {
    const { sendHello, sendMove, real } = await startRunner();

    expect(sendHello(2)).toEqual(buildRejection(2, "epoch", 3));
    expect(sendHello(4)).toMatchObject([{ type: "report", epoch: 4 }]);
    expect(sendMove()).toEqual(buildRejection(3, "epoch", 4));
    expect(sendMove({ epoch: 5 })).toEqual(buildRejection(5, "epoch", 4));
    expect(real.readings.pos[0]).toBe(0);
  });

  test("an epoch at or below a sequence that was durable is refused", async () => {
    const { sendHello, sendMove, sendRecorded } = await startRunner();
    sendMove();
    expect(sendHello(6)).toEqual(buildRejection(6, "epoch", 6));

    sendRecorded({ seq: 9 });
    sendRecorded({ seq: 7 });
    sendMove({ order_id: 8, start_hash: "0".repeat(64) });
    expect(sendHello(9)).toEqual(buildRejection(9, "epoch", 9));
  });

  test("a new one ends the motion and the dry run, and is told how far the machine had gone", async () => {
    const { sendHello, sendMove, advanceClock, sendDryRun, sendInEpoch, snapshot } = await startRunner(LONG_MOVE);
    sendMove({ pace: 1 });
    advanceClock(70);
    sendDryRun(5);

    expect(sendHello(10)).toMatchObject([{ hello: { step: 7 } }]);
    expect(advanceClock(1000)).toEqual([]);
    expect(sendHello(11)).toMatchObject([{ hello: { step: 7 } }]);

    sendInEpoch({ type: "restore", epoch: 11, order_id: 12, snapshot: { ...snapshot, step: 2 } });
    expect(sendHello(13)).toMatchObject([{ hello: { step: 2 } }]);
  });

  test("the same owner's late hello does not end its motion", async () => {
    const { sendHello, sendMove, advanceClock } = await startRunner();
    sendMove({ pace: 10 });
    sendHello(3);

    expect(formatReports(advanceClock(100))).toMatch(/rest 50$/);
  });

  test("what is malformed, or meant for another runner, is dropped", async () => {
    const { receive, sendMove } = await startRunner();

    expect(
      [
        receive("stop"),
        sendMove({ v: PROTOCOL_VERSION + 1 }),
        sendMove({ pace: 0 }),
        sendMove({ runner: "r2" }),
      ].flat(),
    ).toEqual([]);
  });
});

describe("orders", () => {
  test("a move runs once, however often it comes, and an earlier order not at all", async () => {
    const { sendMove, sendInEpoch, snapshot, real } = await startRunner();
    expect(formatReports(sendMove())).toBe("slice 10, slice 20, slice 30, slice 40, slice 50, rest 50");

    for (const reports of [sendMove(), sendInEpoch({ type: "restore", order_id: 5, snapshot })]) {
      expect(reports).toMatchObject([{ type: "report", order_id: 6 }]);
      expect(formatReports(reports)).toBe("");
    }
    expect(real.readings.pos[0]).toBe(0.1);
  });

  test("a move is refused unless the machine rests in the state that it names", async () => {
    const { sendMove, advanceClock, real } = await startRunner();
    expect(sendMove({ start_hash: "0".repeat(64) })).toEqual(buildRejection(3, "state", 6));

    sendMove({ order_id: 7, pace: 10 });
    expect(sendMove({ order_id: 8 })).toEqual(buildRejection(3, "state", 8));
    advanceClock(100);
    expect(sendMove({ order_id: 9, start_hash: sha256(real.save()) })).toMatchObject([{ progress: { order_id: 9 } }]);
  });

  test("a restore puts the machine in a state, and ends any motion", async () => {
    const { sendMove, sendInEpoch, advanceClock, real, twin } = await startRunner();
    twin.readings.pos[1] = 0.5;
    sendMove({ pace: 1 });

    expect(sendInEpoch({ type: "restore", order_id: 7, snapshot: takeSnapshot(twin, 0) })).toMatchObject([
      { order_id: 7 },
    ]);
    expect(advanceClock(500)).toEqual([]);
    expect([...real.readings.pos]).toEqual([0, 0.5, 0, 0.08]);
  });

  test("disturbances are scheduled with the move or during it, and one with no move is only acknowledged", async () => {
    const { sendMove, sendInEpoch, advanceClock } = await startRunner();
    expect(sendInEpoch({ type: "disturb", order_id: 4, disturbance: createDisturbance(1) })).toMatchObject([
      { order_id: 4 },
    ]);

    expect(formatReports(sendMove({ pace: 1, disturbances: [createDisturbance(1)] }))).toBe("disturbance 0");
    advanceClock(30);
    sendInEpoch({ type: "disturb", order_id: 7, disturbance: createDisturbance(1, { id: 7 }) });
    expect(formatReports(advanceClock())).toBe("slice 3, disturbance 3");
  });

  test("progress is sent again when it is polled for, less what is recorded of this order", async () => {
    const { sendMove, sendRecorded } = await startRunner();
    expect(sendRecorded({ poll: true })).toMatchObject([{ type: "report", progress: undefined }]);
    sendMove();

    expect(sendRecorded({ count: 3 })).toEqual([]);
    expect(formatReports(sendRecorded({ order_id: 5, count: 5, poll: true }))).toBe("slice 40, slice 50, rest 50");
  });
});

describe("a stop", () => {
  test("is obeyed with no epoch, acknowledged each time, and reported until it is recorded", async () => {
    const { sendStop, sendRecorded } = await startRunner();
    const acknowledged = [{ held: "s1", stop_id: "s1", unrecorded_stops: [createStop("s1")] }];

    expect(sendStop("s1")).toMatchObject(acknowledged);
    expect(sendStop("s1")).toMatchObject(acknowledged);
    expect(sendRecorded({ stop_ids: ["s1"], poll: true })).toMatchObject([{ stop_id: "s1", unrecorded_stops: [] }]);
  });

  test("holds a moving machine at that step, and brings it to rest without waiting for the clock", async () => {
    const { sendMove, advanceClock, sendStop } = await startRunner();
    sendMove({ pace: 1 });
    advanceClock(75);
    sendStop("s1");

    expect(formatReports(advanceClock())).toBe("slice 7, hold 7, slice 17, slice 27, rest 27");
  });

  test("voids an order that does not name it, or that comes before it is recorded", async () => {
    const { sendMove, sendStop, sendRecorded, real } = await startRunner();
    sendStop("s1");
    const abandoned = [{ kind: "abandoned", message: "A stop reached the runner before the order did." }];

    expect(sendMove({ stop_id: "s1" })).toMatchObject([{ progress: { items: abandoned } }]);
    sendRecorded({ stop_ids: ["s1"] });
    expect(formatReports(sendMove({ order_id: 7 }))).toBe("abandoned");
    expect(real.readings.pos[0]).toBe(0);
    expect(formatReports(sendMove({ order_id: 8, stop_id: "s1" }))).toMatch(/rest 50$/);
  });

  test("that is resent after its clear does not stop the next move", async () => {
    const { sendMove, sendStop, sendRecorded, advanceClock } = await startRunner();
    sendStop("s1");
    sendRecorded({ stop_ids: ["s1"] });
    sendMove({ stop_id: "s1", pace: 10 });
    sendStop("s1");

    expect(formatReports(advanceClock(100))).not.toContain("hold");
  });

  test("of the monitor's own is the one that the next order must name", async () => {
    const { sendMove } = await startRunner();
    const reports = sendMove({ disturbances: [createDisturbance(0, { load: { joint: "y", torque: 30 } })] });

    expect(reports).toMatchObject([{ stop_id: "stop_order_6", unrecorded_stops: [] }]);
  });

  test("ends a dry run, which restarts if it is requested again", async () => {
    const { sendDryRun, sendStop, advanceClock } = await startRunner(LONG_MOVE);
    sendDryRun(1);
    sendStop("s1");
    expect(advanceClock()).toEqual([]);

    sendDryRun(1);
    expect(advanceClock()).toMatchObject([{ dry_run: { id: 1 } }]);
  });
});

describe("dry runs", () => {
  test("run on the twin alone, and give one report", async () => {
    const { sendDryRun, advanceClock, real, twin } = await startRunner();

    expect(sendDryRun(1)).toMatchObject([{ dry_run: { id: 1, prediction: { end_hash: sha256(twin.save()) } } }]);
    expect([twin.readings.pos[0], real.readings.pos[0], advanceClock(100)]).toEqual([0.1, 0, []]);
  });

  test("are not begun again while they run, and a new owner may reuse their ids", async () => {
    const { sendDryRun, advanceClock, twin, sendHello, sendInEpoch, snapshot } = await startRunner(LONG_MOVE);
    sendDryRun(2);
    const [y] = twin.readings.pos.subarray(1);
    twin.restore = () => expect.unreachable();
    expect([sendDryRun(2), twin.readings.pos[1]]).toEqual([[], y]);
    expect(advanceClock()).toMatchObject([{ dry_run: { id: 2, prediction: { settled: true } } }]);

    sendHello(9);
    const advance = { type: "advance", epoch: 9, id: 2, snapshot, change_tools: [], until_step: 0, sampled: false };
    expect(sendInEpoch(advance)).toMatchObject([{ advance: { id: 2 } }]);
  });

  test("that share the twin end as they do alone, but a warning fails the one that caused it", async () => {
    const { sendDryRun, advanceClock, twin } = await startRunner(LONG_MOVE);
    const runAll = (...ids: number[]) =>
      [...ids.flatMap((id) => sendDryRun(id)), ...advanceClock()].map(({ dry_run }) => dry_run);
    const [alone] = runAll(1);
    expect(runAll(2, 3)).toEqual([2, 3].map((id) => ({ ...alone, id })));

    sendDryRun(4);
    const restore = twin.restore.bind(twin);
    twin.warning = () => "it is unstable";
    twin.restore = (bytes) => {
      twin.warning = () => undefined;
      restore(bytes);
    };
    // The urgent job restores the twin, which clears the warning, before the other has read it.
    const results = [...sendDryRun(5, true), ...advanceClock()].map(({ dry_run }) => dry_run);
    expect(results).toEqual([
      { ...alone, id: 5 },
      { id: 4, prediction: { fault: "the simulator failed: it is unstable" } },
    ]);
  });
});

describe("a turn", () => {
  test("takes at most 1000 steps when the clock does not advance, and the next follows at once", async () => {
    const { sendMove, advanceClock, sendRecorded } = await startRunner(LONG_MOVE);
    sendMove();

    expect(formatReports(sendRecorded({ poll: true }))).toMatch(/slice 1000$/);
    expect(formatReports(advanceClock())).toMatch(/rest 1192$/);
  });

  test("ends after a millisecond, so that a stop is received", async () => {
    const { sendMove, real, clock } = await startRunner(LONG_MOVE);
    const step = real.step.bind(real);
    let steps = 0;
    real.step = () => step() ?? void steps++;
    clock.getMonotonicMs = () => 500 + steps / 50;
    sendMove();

    expect(steps).toBe(75);
  });

  test("is due every 10 ms at a pace, however many messages come, and none is due at rest", async () => {
    const { sendMove, advanceClock, clock, sendInEpoch } = await startRunner();
    const countTurns = (durationMs: number) => {
      const endMs = clock.getMonotonicMs() + durationMs;
      let count = 0;
      while (count < 99 && clock.fireNextTimer(endMs)) count++;
      return count;
    };

    sendMove({ pace: 4 });
    for (const order_id of [7, 8, 9]) sendInEpoch({ type: "disturb", order_id, disturbance: createDisturbance(1) });
    expect([countTurns(0), countTurns(50)]).toEqual([1, 5]);
    advanceClock(80);
    expect(countTurns(1000)).toBe(0);
  });

  test("is not due any more once the runner is closed", async () => {
    const { sendMove, runner, clock } = await startRunner();
    sendMove({ pace: 1 });
    runner.close();

    expect(clock.fireNextTimer(1000)).toBe(false);
  });
});

describe("unpaced slices", () => {
  /** The last item of each report, when the wall clock allows this many steps in a millisecond. */
  async function collectBatchEnds(stepsPerMs: number, afterMoveStarts = (_fixture) => {}) {
    const fixture = await startRunner(LONG_MOVE);
    const { real, clock, sendMove, advanceClock } = fixture;
    const step = real.step.bind(real);
    let steps = 0;
    real.step = () => step() ?? void steps++;
    clock.getMonotonicMs = () => 500 + steps / stepsPerMs;

    const reports = [...sendMove(), ...(afterMoveStarts(fixture) ?? []), ...advanceClock()];
    return reports.flatMap(({ progress }) => (progress ? formatProgress(progress.items.slice(-1)) : []));
  }

  test("go in batches of 32", async () => {
    expect(await collectBatchEnds(1e6)).toEqual(["slice 320", "slice 650", "slice 970", "rest 1192"]);
  });

  test("wait at most 10 ms", async () => {
    const due = ["slice 300", "slice 600", "slice 900", "rest 1192"];
    expect(await collectBatchEnds(30 - 1e-9)).toEqual(due);
  });

  test("do not wait once the machine is holding", async () => {
    const stopWhileMoving = ({ real, sendStop }) => {
      const step = real.step;
      let movingStepCount = 10;
      real.step = () => step() ?? void real.readings.vel.fill(movingStepCount-- > 0 ? 0.1 : 0);
      return sendStop("s1");
    };

    expect(await collectBatchEnds(10, stopWhileMoving)).toEqual(["slice 45", "rest 55"]);
  });
});

describe("an order's envelope", () => {
  test.each(["{", '{"envelope_version":0}'])("that reads %s has the order dropped, as if lost", async (json) => {
    const { sendMove, advanceClock } = await startRunner();

    expect([...sendMove({ envelope_json: json }), ...advanceClock()]).toEqual([]);
    expect(formatReports([...sendMove(), ...advanceClock()])).toMatch(/rest 50$/);
  });

  test("is the one that it carries, whatever came before", async () => {
    const { sendDryRun, sendMove, order } = await startRunner();
    const envelope = JSON.parse(order.envelope_json);
    envelope.targets.x.pos_max = 0.05;
    sendDryRun(1);

    expect(formatReports(sendMove({ envelope_json: JSON.stringify(envelope) }))).toContain("hold");
  });
});

test("a live feed begins to listen when its runner starts", () => {
  const { device, description } = createGantry();
  let listenCount = 0;
  const listen = () => void listenCount++;
  new Runner({ id: "r1", device: { ...device, listen }, description, clock: new SimulatedClock(), send() {} });

  expect(listenCount).toBe(1);
});

test("an order to recover replaces a motion, and holds at its recorded step", async () => {
  const { sendMove, sendInEpoch, advanceClock, order, real, snapshot } = await startRunner();
  sendMove({ pace: 1, disturbances: [createDisturbance(0)] });
  advanceClock(150);
  const recovery = { snapshot, step: 0, state_hash: snapshot.hash, hold_step: null, stop: createStop("s1") };
  const { plan, envelope_json } = order;
  sendInEpoch({ type: "recover", order_id: 7, plan, envelope_json, disturbances: [], ...recovery });

  expect([formatReports(advanceClock()), real.readings.pos[0]]).toEqual(["hold 0, slice 10, slice 20, rest 20", 0]);
});

test("ticks run for a second at most, and end with the tick that is under way", async () => {
  const { sendInEpoch, advanceClock, twin, clock, snapshot } = await startRunner();
  const step = twin.step.bind(twin);
  let elapsedMs = 0;
  clock.getMonotonicMs = () => elapsedMs;
  twin.step = () => {
    elapsedMs += 25;
    step();
  };
  const sent = [
    ...sendInEpoch({ type: "advance", id: 1, snapshot, change_tools: [], until_step: 99, sampled: false }),
    ...advanceClock(),
  ];

  expect(sent).toMatchObject([{ advance: { advanced: { snapshot: { step: 40 } } } }]);
});
