import { expect, test } from "vitest";
import { buildLimitBounds } from "../../../src/envelope/bounds.js";
import { Monitor } from "../../../src/envelope/monitor.js";
import { buildEnvelope, type HarnessOptions } from "../../support/bridge-harness.js";
import { createGantry, SLIDE_LIMITS } from "../../support/gantry.js";

type Keys = HarnessOptions["envelope"];
const LOOSE = { ...SLIDE_LIMITS, vel_max: 1000 };
const FLOOR = { keep: "out", plane: { point: [0, 0, -0.25], normal: [0, 0, -1] } };

/** A monitor of the gantry, which `go` puts at a position in one step. */
function createMonitor(keys: object, start = [0, 0, 0], plan = {}) {
  const { description, device } = createGantry();
  const envelope = buildEnvelope(description, { targets: { y: LOOSE }, ...keys } as Keys);
  const simulator = device.createSimulator();
  const setPosition = (position: number[]) => {
    simulator.setpoints.set(position);
    simulator.step();
  };
  setPosition(start);

  const monitor = new Monitor(envelope, description, simulator, plan);
  const moveTo = (...position: number[]) => {
    setPosition(position);
    return monitor.checkStep(1) ? undefined : monitor.listViolations(1)[0];
  };
  return { description, envelope, simulator, monitor, moveTo };
}

test.each([
  ["pos", "range", 1],
  ["vel", "vel", 2],
  ["force", "force", 50],
] as const)("a joint's %s is inside at each bound, and outside beyond it or as NaN", (reading, code, bound) => {
  const { simulator, monitor } = createMonitor({ targets: { x: SLIDE_LIMITS, y: SLIDE_LIMITS } });

  for (const value of [bound, -bound, bound + 1e-9, -bound - 1e-9, Number.NaN]) {
    simulator.readings[reading][1] = value;
    const inside = Math.abs(value) <= bound;
    expect(monitor.checkStep(1)).toBe(inside);
    expect(monitor.getCurrentViolation()).toEqual(
      inside ? undefined : expect.objectContaining({ code, part: "y", value }),
    );
  }
});

test("a tracked point that the simulator does not give is outside the workspace", () => {
  const { description, envelope, simulator } = createMonitor({ workspace: { x: [-1, 1], y: [-1, 1], z: [-1, 1] } });
  const monitor = new Monitor(envelope, description, {
    readings: { ...simulator.readings, points: new Float64Array(3) },
  });

  expect(monitor.checkStep(1)).toBe(false);
  expect(monitor.listViolations(1)[0]).toMatchObject({ part: "tool_x", value: Number.NaN });
});

test("the episode's last step is inside, and the next is not", () => {
  const { monitor } = createMonitor({ episode: { max_sim_time_s: 60, max_steps: 7 } });

  expect([monitor.checkStep(7), monitor.checkStep(8)]).toEqual([true, false]);
  expect(monitor.listViolations(8)[0]).toMatchObject({ code: "max_steps", value: 8 });
});

test("extremes are those since they were last taken, and one NaN invalidates them", () => {
  const { monitor, moveTo } = createMonitor({});
  for (const y of [0.25, -0.5, 0.125]) moveTo(0, y, 0);
  expect(monitor.takeExtremes()).toEqual([-0.5, 0.25, -75, 62.5, 0, 0, 0, 0]);

  moveTo(0, 0.0625, 0);
  expect(monitor.takeExtremes().slice(0, 2)).toEqual([0.0625, 0.0625]);

  for (const y of [Number.NaN, 0]) moveTo(0, y, 0);
  expect(monitor.takeExtremes().slice(0, 2)).toEqual([Number.NaN, Number.NaN]);
});

test("acceleration is the change in a joint's own speed since the step before", () => {
  const { moveTo } = createMonitor({ targets: { y: { ...LOOSE, acc_max: 101 } } }, [0, 0.02, 0]);

  expect(moveTo(0.5, 0.05, 0)).toBeUndefined();
  expect(moveTo(0, 0.09, 0)).toBeUndefined();
  expect(moveTo(0, 0.11, 0)).toMatchObject({ code: "acc", part: "y", value: expect.closeTo(-200), limit: -101 });
});

test("a tracked point's speed is how far it went in the step, on all three axes", () => {
  const { monitor, moveTo } = createMonitor({ tool_speed_max: 7.1 }, [0.1, 0.2, 0.3]);

  expect(monitor.getCurrentViolation()).toBeUndefined();
  expect(moveTo(0.12, 0.23, 0.36)).toBeUndefined();
  expect(moveTo(0.14, 0.26, 0.42)).toBeUndefined();
  expect(moveTo(0.1, 0.2, 0.3)).toEqual({
    code: "tool_speed",
    message: "the speed of tool is 14 m/s, above the limit of 7.1 m/s",
    part: "tool",
    unit: "m/s",
    value: expect.closeTo(14),
    limit: 7.1,
  });
});

test("a zone binds the hand's surface, and its violation names the hand", () => {
  const { moveTo } = createMonitor({ zones: { floor: FLOOR } });

  expect(moveTo(0, 0, -0.199)).toBeUndefined();
  expect(moveTo(0, 0, -0.21)).toMatchObject({
    code: "zone",
    part: "floor",
    value: expect.closeTo(-0.01, 4),
    bodies: ["hand"],
  });
});

test("a violation of clearance names both bodies, and is seen before any step", () => {
  const keys = { clearance: { min: 0.1 }, zones: { floor: FLOOR } };
  const violation = { code: "clearance", value: expect.closeTo(0.09, 4), bodies: ["hand", "wall"] };
  const { monitor, moveTo } = createMonitor(keys);

  expect(moveTo(0.64, 0, 0)).toBeUndefined();
  expect(moveTo(0.66, 0, 0)).toMatchObject(violation);
  expect(monitor.getViolatingBodies()).toEqual([[], [], [], ["hand"], ["hand", "wall"], []]);
  expect(createMonitor(keys, [0.66, 0, 0]).monitor.getCurrentViolation()).toMatchObject(violation);
});

test("a zone from which everything is exempt has no culprit", () => {
  const { monitor, moveTo } = createMonitor({ zones: { floor: { ...FLOOR, exempt: ["hand"] } } });

  expect(moveTo(0, 0, -0.9)).toBeUndefined();
  expect(monitor.getViolatingBodies().flat()).toEqual([]);
});

test("any contact is a violation unless its pair is allowed, and then its force is limited", () => {
  const bodies = ["hand", "wall"];
  const { moveTo } = createMonitor({ contacts: { allowed: [bodies], force_max: 15 } });

  expect(createMonitor({}).moveTo(0.76, 0, 0)).toMatchObject({ code: "contact", value: expect.closeTo(10), bodies });
  expect(createMonitor({}, [0.76, 0, 0]).monitor.getCurrentViolation()).toMatchObject({ code: "contact", bodies });
  expect(moveTo(0.76, 0, 0)).toBeUndefined();
  expect(moveTo(0.77, 0, 0)).toMatchObject({ code: "contact_force", value: expect.closeTo(20), bodies });
});

test("a limit on geometry is never taken to hold when the simulator or its description has none", () => {
  const { description, envelope, simulator } = createMonitor({ zones: { floor: FLOOR } });
  const monitorsWithoutGeometry = [
    new Monitor(envelope, description, { readings: simulator.readings }),
    new Monitor(envelope, { ...description, scene: undefined }, simulator),
  ];

  for (const monitor of monitorsWithoutGeometry) {
    expect(monitor.getCurrentViolation()).toMatchObject({ code: "zone", value: Number.NaN });
    expect(monitor.checkStep(1)).toBe(false);
    expect(monitor.listViolations(1)[0].value).toBeNaN();
  }
});

test.each([
  ["range", [0, 1.2, 0], [0, 1.2005, 0], [0, 1.202, 0]],
  ["zone", [0, 0, -0.3], [0, 0, -0.3009], [0, 0, -0.3011]],
  ["contact", [0.76, 0, 0], [0.76, 0, 0], [0.77, 0, 0]],
])("in a recovery, a broken %s limit may stay broken, and may not get worse", (code, start, same, worse) => {
  const { moveTo } = createMonitor({ zones: { floor: FLOOR } }, start, { kind: "motion", recovery: true });

  expect(moveTo(...same)).toBeUndefined();
  expect(moveTo(...worse)?.code).toBe(code);
  expect(createMonitor({ zones: { floor: FLOOR } }, start).moveTo(...same)?.code).toBe(code);
});

test("the monitor keeps a pair of extremes for each bound that the bridge knows", () => {
  const { description, envelope, monitor } = createMonitor({ tool_speed_max: 1, zones: { floor: FLOOR } });
  monitor.checkStep(1);

  expect(monitor.takeExtremes()).toHaveLength(2 * buildLimitBounds(envelope, description).length);
});
