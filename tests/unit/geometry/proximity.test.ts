import { describe, expect, test } from "vitest";
import { Odometer } from "../../../src/geometry/displacement.js";
import { createDistanceQuery } from "../../../src/geometry/distances.js";
import { getPosedBodies } from "../../../src/geometry/posed-bodies.js";
import { FAR_M, type ProximityPair, ProximityTracker } from "../../../src/geometry/proximity.js";
import { createSphere, SlidingScene } from "../../support/sliding-scene.js";
import { createVectorGenerator } from "../../support/solids.js";

const [POST, ARM, CUP] = [0, 1, 2];
const ROLES = [{ role: "fixed" }, { role: "link" }, { role: "object" }] as const;

interface TrackerOptions {
  limitM?: number;
  ceilingM?: number;
  recoverySlackM?: number;
  overrides?: Partial<ProximityPair>;
}

/** Tracks points: the arm against the post, which is at the origin, and against the cup. */
function createTracker(arm: number[], cup = [0, 50, 0], options: TrackerOptions = {}) {
  const { limitM = 1, ceilingM, recoverySlackM, overrides } = options;
  const scene = new SlidingScene(
    ROLES,
    [POST, ARM, CUP].map((body) => createSphere(body, 0)),
    [[0, 0, 0], arm, cup],
  );
  const bodies = getPosedBodies(scene.model, scene.poses);
  const odometer = new Odometer(scene);
  const tracker = new ProximityTracker(odometer, bodies, limitM, ceilingM);
  const counts = { measurements: 0 };

  const createPair = (other: number): ProximityPair => ({
    body: ARM,
    other,
    createQueries(solid) {
      const { computeLowerBound, computeDistance } = createDistanceQuery(bodies[other].solids[0], solid);
      return [{ computeLowerBound, computeDistance: (cutoffM) => ++counts.measurements && computeDistance(cutoffM) }];
    },
    ...overrides,
  });
  tracker.addInitialPairs([createPair(CUP), createPair(POST)], recoverySlackM);

  const step = (...targets: [body: number, position: number[]][]) => {
    scene.moveBodies(...targets);
    odometer.update();
    tracker.update();
    return tracker.lowerBoundM;
  };
  return { scene, tracker, counts, step };
}

describe("before the first step", () => {
  test("the bound is the distance of the nearest pair, which alone is measured", () => {
    const { tracker, counts } = createTracker([3, 4, 0]);

    expect(tracker).toMatchObject({ lowerBoundM: expect.closeTo(5, 9), nearestPair: { other: POST } });
    expect(counts.measurements).toBe(1);
  });

  test("nothing is reported beyond the ceiling", () => {
    expect(createTracker([300, 0, 0]).step()).toBe(FAR_M);
    expect(createTracker([3, 0, 0], undefined, { ceilingM: 1 }).step([ARM, [1.001, 0, 0]])).toBe(1);
  });
});

describe("over a motion", () => {
  test.each([0.5, 0.999, 0.9999])("a pass at %d in the middle of one step violates a limit of 1", (distanceM) => {
    const { tracker, step } = createTracker([-7, distanceM, 0], undefined, { ceilingM: 1 });

    expect(step([ARM, [4, distanceM, 0]])).toBeLessThanOrEqual(distanceM);
    expect(tracker.nearestPair?.other).toBe(POST);
  });

  test.each([1.005, 1.5, 3])(
    "a pass at %d in the middle of one step is bounded from below, and closely",
    (distanceM) => {
      const boundM = createTracker([-7, distanceM, 0]).step([ARM, [4, distanceM, 0]]);

      expect(boundM).toBeLessThanOrEqual(distanceM);
      expect(boundM).toBeGreaterThan(distanceM - Math.max(0.1 * (distanceM - 1), 0.003));
    },
  );

  test("two bodies that cross within one step are found to meet", () => {
    const { tracker, step } = createTracker([-5, 9, 0], [0, 9, -5]);

    expect(step([ARM, [5, 9, 0]], [CUP, [0, 9, 5]])).toBeLessThanOrEqual(0);
    expect(tracker.nearestPair?.other).toBe(CUP);
  });

  test("the bound never exceeds the smallest distance along a random path, and stays within 10% of its margin", () => {
    const random = createVectorGenerator(7);

    for (let trial = 0; trial < 30; trial++) {
      let position = [3, 0, 0];
      let minM = 3;
      const { step } = createTracker(position, undefined, { limitM: 0 });

      for (let index = 0; index < 60; index++) {
        const change = random.vector(index % 10 === 0 ? 1 : 0.05);
        const along = -change.reduce((sum, each, axis) => sum + each * position[axis], 0) / Math.hypot(...change) ** 2;
        const fraction = Math.max(0, Math.min(1, along));
        minM = Math.min(minM, Math.hypot(...position.map((each, axis) => each + fraction * change[axis])));
        position = position.map((each, axis) => each + change[axis]);

        const boundM = step([ARM, position]);
        expect(boundM).toBeLessThanOrEqual(minM);
        expect(boundM).toBeGreaterThan(0.9 * minM - 0.001);
      }
    }
  });

  test("the limit is violated at the very step that passes it, after few measurements", () => {
    const { counts, step } = createTracker([5, 0, 0]);
    const bounds = Array.from({ length: 1025 }, (_, index) => step([ARM, [5.001 - (index + 1) / 256, 0, 0]]));

    expect(bounds.findIndex((boundM) => boundM < 1)).toBe(1024);
    expect(counts.measurements).toBeLessThan(200);
  });

  test("a pair that only vibrates is not measured again", () => {
    const { counts, step } = createTracker([5, 0, 0]);
    for (let index = 0; index < 100; index++) step([ARM, [5, (index % 2) / 10, 0]]);

    expect(counts.measurements).toBe(1);
  });

  test("the poses are those of the step's end afterwards", () => {
    const { scene, step } = createTracker([-7, 2, 0]);
    step([ARM, [4, 2, 0]]);

    expect(scene.poses[12 * ARM]).toBe(4);
  });

  test("the bound is NaN once a position is", () => {
    expect(createTracker([5, 0, 0]).step([ARM, [Number.NaN, 0, 0]])).toBeNaN();
  });
});

test("a pair counts only while it is active, from the start of the step in which it becomes so", () => {
  let isActive = false;
  const { step } = createTracker([-7, 0.5, 0], undefined, { overrides: { isActive: () => isActive } });
  expect([step([ARM, [0, 0.5, 0]]), step([ARM, [-7, 0.5, 0]])]).toEqual([FAR_M, FAR_M]);

  isActive = true;
  expect(step([ARM, [7, 0.5, 0]])).toBeLessThanOrEqual(0.5);
});

test("an allowance is added to the pair's distance", () => {
  const options = { ceilingM: 1, overrides: { allowanceM: 0.25 } };

  expect(createTracker([3, 0, 0], undefined, options).step([ARM, [0.76, 0, 0]])).toBe(1);
  expect(createTracker([3, 0, 0], undefined, options).step([ARM, [0.74, 0, 0]])).toBeLessThan(1);
});

test("in a recovery, a pair that starts too near may close only by the slack, and no other pair gains", () => {
  const createRecovery = () => createTracker([0.5, 0, 0], [3, 0, 0], { recoverySlackM: 0.25 });

  expect(createRecovery().tracker.lowerBoundM).toBeCloseTo(1.25, 9);
  expect(createRecovery().step([ARM, [0.26, 0, 0]])).toBeGreaterThanOrEqual(1);
  expect(createRecovery().step([ARM, [0.24, 0, 0]])).toBeLessThan(1);
  expect(createRecovery().step([CUP, [1.49, 0, 0]])).toBeLessThan(1);
});
