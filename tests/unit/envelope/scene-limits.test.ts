import { describe, expect, test } from "vitest";
import { buildAllowedPairPredicate } from "../../../src/envelope/allowed-pairs.js";
import { buildLimitBounds } from "../../../src/envelope/bounds.js";
import { computeMargins } from "../../../src/envelope/margins.js";
import { Monitor } from "../../../src/envelope/monitor.js";
import type { Description } from "../../../src/events/description.js";
import { type Envelope, OBSERVE_ONLY } from "../../../src/events/envelope.js";
import type { Plan } from "../../../src/events/motion.js";
import type { Body } from "../../../src/events/scene.js";
import type { CollisionModel } from "../../../src/geometry/collision-scene.js";
import { buildContactList, createSphere, SlidingScene } from "../../support/sliding-scene.js";

type Contact = [number, number, number?];

const [TABLE, POST, ELBOW, FINGER, CUP, LID] = [0, 1, 2, 3, 4, 5];
const BODIES = ["table fixed", "post fixed", "elbow link", "finger gripper", "cup object", "lid object"].map((text) => {
  const [id, role] = text.split(" ");
  return { id, role, parent: null } as Body;
});
/** Spheres of radius 0.1 above the plane z = 0. The cup and the lid rest on it. */
const START = [
  [0, 0, 0],
  [2, 0, 1],
  [0, 0, 1],
  [0, 1, 1],
  [0, 2, 0.1],
  [1, 2, 0.1],
];
const GRASP = { contacts: { allowed: [["gripper", "cup"]], force_max: 20 } };
const WALL_ZONE = { zones: { wall: { keep: "out", plane: { point: [0, 3, 0], normal: [0, 1, 0] } } } };

interface MonitorOptions {
  model?: Partial<CollisionModel>;
  isRecovery?: boolean;
  prepare?: (scene: SlidingScene) => void;
}

function createMonitor(limits: object = {}, { model, isRecovery, prepare }: MonitorOptions = {}) {
  const shapes = [
    { body: TABLE, point: [0, 0, 0], normal: [0, 0, 1] },
    ...[POST, ELBOW, FINGER, CUP, LID].map((body) => createSphere(body, 0.1)),
  ];
  const scene = new SlidingScene(BODIES, shapes as never, START, model);
  prepare?.(scene);

  const episode = { max_sim_time_s: 9, max_steps: 9 };
  const envelope = { ...OBSERVE_ONLY, observe_only: false, episode, ...limits } as Envelope;
  const description = { step_s: 0.1, joints: [], points: [], scene: { bodies: BODIES } } as unknown as Description;
  const plan = isRecovery ? ({ kind: "motion", recovery: true } as Plan) : undefined;
  const monitor = new Monitor(envelope, description, { readings: {} as never, scene }, plan);

  /** Returns the violation of one step, as its code and bodies. */
  const step = (targets: [number, number[]][], ...contacts: Contact[]) => {
    scene.moveBodies(...targets);
    // Entries beyond `count` are left over from earlier steps.
    scene.touching = scene.forces = { ...buildContactList(...contacts, [ELBOW, LID, 999]), count: contacts.length };
    if (monitor.checkStep(1)) return undefined;
    const { code, bodies = [] } = monitor.listViolations(1)[0];
    return [code, ...bodies].join(" ");
  };
  const listMargins = () => computeMargins(buildLimitBounds(envelope, description), monitor.takeExtremes());
  return { scene, monitor, step, listMargins };
}

const setTouching =
  (...contacts: Contact[]) =>
  (scene: SlidingScene) => {
    scene.touching = buildContactList(...contacts);
  };

test("only the pairs that are listed may touch, in either order, and the gripper's links", () => {
  const isAllowed = buildAllowedPairPredicate({ ...OBSERVE_ONLY, ...GRASP } as Envelope, BODIES);
  const pairs = BODIES.flatMap((one, a) =>
    BODIES.flatMap((other, b) => (isAllowed(a, b) ? `${one.id} ${other.id}` : [])),
  );

  expect(pairs).toEqual(["finger finger", "finger cup", "cup finger"]);
});

describe("a contact that the engine does not report", () => {
  test.each([
    ["a fixed body", [4, 0, 1], "contact elbow post"],
    ["another arm", [0, 2, 1], "contact elbow finger"],
    ["a half-space", [0, 0, 0.099], "contact elbow table"],
    ["nothing", [1.799, 0, 1], undefined],
  ])("is found with %s, also in the middle of a step", (_, position, expected) => {
    expect(createMonitor().step([[ELBOW, position]])).toBe(expected);
  });

  test("is found before any step", () => {
    const { monitor } = createMonitor({}, { prepare: (scene) => scene.moveBodies([ELBOW, [1.9, 0, 1]]) });

    expect(monitor.getCurrentViolation()).toMatchObject({ code: "contact", bodies: ["elbow", "post"] });
  });

  test("is exempt if the cell excludes the pair, but not if only the model does", () => {
    const passThrough = (model: Partial<CollisionModel>) => createMonitor({}, { model }).step([[ELBOW, [4, 0, 1]]]);

    expect(passThrough({ cellExclusions: [[POST, ELBOW]] })).toBeUndefined();
    expect(passThrough({ modelExclusions: [[POST, ELBOW]] })).toBe("contact elbow post");
  });

  test("may be 1 mm deep for an allowed pair, and deeper only with a force that can be checked", () => {
    const allowed = { contacts: { allowed: [["elbow", "post"]], force_max: 20 } };

    expect(createMonitor(allowed).step([[ELBOW, [1.8009, 0, 1]]])).toBeUndefined();
    expect(createMonitor(allowed).step([[ELBOW, [1.8011, 0, 1]]])).toBe("contact elbow post");
    expect(createMonitor(allowed).step([[ELBOW, [1.81, 0, 1]]], [POST, ELBOW, 20])).toBeUndefined();
  });
});

describe("a contact that the engine reports", () => {
  test("counts before it has a force, even at the start", () => {
    const { monitor } = createMonitor(GRASP, { prepare: setTouching([TABLE, ELBOW]) });

    expect(monitor.getCurrentViolation()).toMatchObject({ value: 0.001, bodies: ["elbow", "table"] });
    expect(createMonitor(GRASP, { prepare: setTouching([FINGER, CUP]) }).monitor.getCurrentViolation()).toBeUndefined();
  });

  test("gives the step's largest force of each kind, and the bodies of the largest so far", () => {
    const { monitor, step } = createMonitor(GRASP);
    step([], [ELBOW, TABLE, 7], [FINGER, LID, 3], [CUP, FINGER, 12]);
    expect(monitor.readValues()).toEqual([7, 12]);

    expect(step([], [LID, FINGER, 6])).toBe("contact elbow table");
    expect(monitor.readValues()).toEqual([6, 0]);
    expect(step([], [LID, FINGER, 8])).toBe("contact finger lid");
    expect(step([], [CUP, FINGER, 21])).toBe("contact_force finger cup");
    expect(step([], [CUP, FINGER, Number.NaN])).toBe("contact_force finger cup");
  });

  test.each([
    [{}, 10, 12],
    [GRASP, 10, 20],
    [GRASP, 30, 34],
  ])("may go on in a recovery, and press a little harder", (limits, initialN, limitN) => {
    const { step } = createMonitor(limits, { isRecovery: true, prepare: setTouching([TABLE, ELBOW]) });

    expect(step([], [ELBOW, TABLE, initialN])).toBeUndefined();
    expect(step([], [ELBOW, TABLE, limitN])).toBeUndefined();
    expect(step([], [ELBOW, TABLE, limitN + 0.5])).toBe("contact elbow table");
  });
});

describe("a loose object", () => {
  test("has no limits while it rests", () => {
    const { step } = createMonitor({ zones: { all: { keep: "out", sphere: { center: [0, 2, 0], radius: 0.5 } } } });

    expect(step([[CUP, [0.00005, 2, 0.1]]], [CUP, TABLE, 5], [LID, CUP, 5])).toBeUndefined();
    expect(step([[CUP, [0.0002, 2, 0.1]]])).toBe("zone cup");
  });

  test("is bound by a zone from the step in which it moves, unless it is exempt", () => {
    const exempt = { zones: { wall: { ...WALL_ZONE.zones.wall, exempt: ["cup"] } } };

    expect(createMonitor(WALL_ZONE).step([[CUP, [0, 2.89, 0.1]]])).toBeUndefined();
    expect(createMonitor(WALL_ZONE).step([[CUP, [0, 2.91, 0.1]]])).toBe("zone cup");
    expect(createMonitor(exempt).step([[CUP, [0, 2.91, 0.1]]])).toBeUndefined();
  });

  test("may slide on what it rested on, and touch nothing else", () => {
    expect(createMonitor().step([[CUP, [0.5, 2, 0.1]]], [CUP, TABLE, 500])).toBeUndefined();
    expect(createMonitor().step([[CUP, [2, 2, 0.1]]], [CUP, TABLE, 5])).toBe("contact cup lid");
    expect(createMonitor().step([[CUP, [0.5, 2, 0.1]]], [POST, CUP, 5])).toBe("contact cup post");
    expect(createMonitor().step([[CUP, [0, 2, 0.09]]])).toBe("contact cup table");
  });

  test("may not touch what it rested on while it is grasped, or after it was", () => {
    const { scene, step } = createMonitor();
    scene.graspedBody = CUP;
    expect(step([], [TABLE, CUP, 5])).toBe("contact cup table");

    const released = createMonitor({}, { prepare: (each) => Object.assign(each, { graspedBody: CUP }) });
    released.scene.graspedBody = -1;
    expect(released.step([], [TABLE, CUP, 5])).toBe("contact cup table");
  });

  test("is bound by object_speed_max unless it is grasped", () => {
    const { scene, step, listMargins } = createMonitor({ object_speed_max: 1 });
    expect(step([[ELBOW, [0, 0, 2]]])).toBeUndefined();
    expect(listMargins()).toEqual([]);

    scene.graspedBody = CUP;
    expect(step([[CUP, [0, 2, 1]]])).toBeUndefined();
    scene.graspedBody = -1;
    expect(step([[CUP, [0, 2, 0.901]]])).toBeUndefined();
    expect(listMargins()).toMatchObject([{ code: "object_speed", worst: 0.99 }]);
    expect(step([[CUP, [0, 2, 0.8]]])).toBe("object_speed cup");
  });
});

describe("clearance", () => {
  const clearance = { min: 0.1 };

  test.each([
    ["a fixed body", [1.71, 0, 1], "clearance elbow post"],
    ["another arm", [0, 0.71, 1], "clearance elbow finger"],
    ["nothing nearer", [1.69, 0, 1], undefined],
  ])("is kept from %s", (_, position, expected) => {
    expect(createMonitor({ clearance }).step([[ELBOW, position]])).toBe(expected);
  });

  test("is not kept by or from an exempt body, nor between a pair that may touch", () => {
    const approach = (limits: object) => createMonitor(limits).step([[FINGER, [0, 2, 0.35]]]);

    expect(approach({ clearance })).toBe("clearance finger cup");
    expect(approach({ clearance, ...GRASP })).toBeUndefined();
    for (const name of ["cup", "gripper"])
      expect(approach({ clearance: { ...clearance, exempt: [name] } })).toBeUndefined();
  });

  test("is kept by an object only while it is grasped, and then from other arms too", () => {
    expect(createMonitor({ clearance, ...GRASP }).step([[CUP, [0.1, 2, 0.1]]])).toBeUndefined();

    const carry = (position: number[]) => {
      const prepare = (scene: SlidingScene) => Object.assign(scene, { graspedBody: CUP }).moveBodies([CUP, [0, 0, 2]]);
      return createMonitor({ clearance, ...GRASP }, { prepare }).step([[CUP, position]]);
    };
    expect(carry([2, 0, 1.29])).toBe("clearance cup post");
    expect(carry([0, 0, 1.29])).toBe("clearance elbow cup");
  });
});

test("a limit with nothing to measure has no margin", () => {
  const zones = { wall: { ...WALL_ZONE.zones.wall, exempt: ["elbow", "gripper"] } };
  const { step, listMargins } = createMonitor({ zones, clearance: { min: 0.1, exempt: ["elbow", "gripper"] } });
  step([]);

  expect(listMargins()).toEqual([]);
});
