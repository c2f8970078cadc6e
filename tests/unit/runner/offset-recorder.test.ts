import { expect, test } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import { predictMotion } from "../../../src/runner/dry-run.js";
import { createRecorder } from "../../../src/runner/plan-executors.js";
import { buildLatheOptions, buildOffsetArgs } from "../../support/lathe.js";
import { captureMoveOrder, createDisturbance, createStop, formatProgress } from "../../support/orders.js";

const STOP = createStop("s1");

async function startRecorder() {
  const captured = await captureMoveOrder(buildOffsetArgs(3), buildLatheOptions());
  const readOffsets = () => Array.from(captured.simulator.tools?.offsets ?? []);
  return { ...captured, readOffsets, recorder: createRecorder(captured.simulator, captured.move) };
}

test("offsets are set atomically at the first advance, read back, and take no step", async () => {
  const { recorder, readOffsets, snapshot, simulator } = await startRecorder();
  recorder.disturb(createDisturbance(1));
  expect(readOffsets()).toEqual([0, 0]);

  recorder.advance(25);
  recorder.advance(50);
  recorder.hold(STOP);
  expect(readOffsets()).toEqual([0, 3]);
  expect(recorder).toMatchObject({ ended: true, step: 0, hash: snapshot.hash, stop: undefined });
  expect(recorder.items).toMatchObject([
    { kind: "rest", settled: true, watched: 3, snapshot: { step: 0, hash: sha256(simulator.save()) } },
  ]);
});

test("a dry run of offsets ends in the state that setting them gives", async () => {
  const { recorder, simulator, snapshot, move } = await startRecorder();
  recorder.advance(1);
  const end_hash = sha256(simulator.save());

  expect(predictMotion(simulator, snapshot, move)).toEqual({
    end_step: 0,
    end_hash,
    readings: expect.objectContaining({ offsets: [0, 3] }),
    settled: true,
    watched: 3,
    extremes: [],
    violating_bodies: [],
    arrivals: [],
  });
});

test("an offset of -0 is set as 0, as the log would give it back", async () => {
  const { simulator, move, readOffsets } = await startRecorder();
  const plan = { ...move.plan, kind: "offsets" as const, offsets: [{ tool: 1, value: -0 }] };
  createRecorder(simulator, { ...move, plan }).advance(1);

  expect(readOffsets()).toEqual([0, 0]);
});

test("a stop that comes first leaves the offsets as they were", async () => {
  const { recorder, readOffsets } = await startRecorder();
  recorder.hold(STOP);
  recorder.hold(createStop("s2"));
  recorder.advance(1);

  expect(recorder.items).toMatchObject([
    { kind: "hold", step: 0, stop: STOP },
    { kind: "rest", watched: null },
  ]);
  expect(readOffsets()).toEqual([0, 0]);
});

test.each([
  [0, 30.5, "the offset of drill reads 30.5 um, outside its range of -20 to 30 um"],
  [1, -20.5, "the offset of cutter reads -20.5 um, outside its range of -20 to 30 um"],
  [1, Number.NaN, "the offset of cutter reads NaN um, outside its range of -20 to 30 um"],
])("tool %d that then reads %d is a fault, and the change is reverted", async (tool, value, cause) => {
  const { recorder, simulator, readOffsets } = await startRecorder();
  const tools = simulator.tools as NonNullable<typeof simulator.tools>;
  const { setOffset } = tools;
  tools.setOffset = () => setOffset(tool, value);
  recorder.advance(1);

  expect(formatProgress(recorder.items)).toBe("hold 0, rest 0");
  expect(recorder.stop).toEqual({
    stop_id: "stop_order_6",
    by: "runner",
    code: "fault",
    message: `the simulator failed: ${cause}`,
  });
  expect(readOffsets()).toEqual([0, 0]);
});

test("a simulator that is described with tools and has none is at fault", async () => {
  const { simulator, snapshot, move } = await startRecorder();

  expect(predictMotion({ ...simulator, tools: undefined }, snapshot, move)).toEqual({
    fault: "the simulator failed: the description lists tools, but simulator.tools is undefined",
  });
});

test("a tool that the envelope does not list may read nothing but 0", async () => {
  const { simulator, snapshot, move } = await startRecorder();

  expect(predictMotion(simulator, snapshot, { ...move, envelope: { ...move.envelope, targets: {} } })).toEqual({
    fault: "the simulator failed: the offset of cutter reads 3 um, outside its range of 0 to 0 um",
  });
});

test("an interrupted change is recovered as not applied, with the hold that had begun", async () => {
  const { recorder, readOffsets } = await startRecorder();
  recorder.fastForward(0, undefined);
  expect(recorder.stop).toBeUndefined();

  recorder.fastForward(0, { step: 0, stop: STOP });
  recorder.advance(1);
  expect([formatProgress(recorder.items), readOffsets()]).toEqual(["rest 0", [0, 0]]);
});
