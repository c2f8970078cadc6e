import { describe, expect, test } from "vitest";
import type { Vector } from "../../../src/events/values.js";
import type { Solid } from "../../../src/geometry/collision-scene.js";
import { PosedSolid } from "../../../src/geometry/posed-solid.js";
import { computeSeparation } from "../../../src/geometry/separation.js";
import { addVectors, computeLength, dot, scaleVector, subtractVectors } from "../../../src/geometry/vector.js";
import { buildPose, createBox, createSolid, createVectorGenerator } from "../../support/solids.js";

/** A solid at a place and a turn, behind another body's pose, with the same map for points of its frame. */
function createPosedSolid(solid: Solid, position: Vector = [0, 0, 0], angles: Vector = [0, 0, 0]) {
  const pose = buildPose(position, angles);
  const toWorld = (point: Vector) =>
    position.map((at, row) => at + dot(pose.slice(3 + 3 * row, 6 + 3 * row) as Vector, point)) as Vector;
  return Object.assign(new PosedSolid(solid, Float64Array.of(...pose.map(() => 9), ...pose), 12), { map: toWorld });
}

const computeGap = (a: PosedSolid, b: PosedSolid) => computeSeparation(a, b, [0, 0, 1]);
const createPoint = (position: Vector) => createPosedSolid(createSolid([[0, 0, 0]]), position);

/** A cylinder of radius 0.5 whose axis, 3 long, leans along every axis of its frame. */
const ENDS: Vector[] = [
  [1, 1, 1],
  [2, 3, 3],
];
const [ACROSS, OTHER_WAY]: Vector[] = [
  [2 / 3, 1 / 3, -2 / 3],
  [2 / 3, -2 / 3, 1 / 3],
];
const RIMS = ENDS.flatMap((end) =>
  Array.from({ length: 720 }, (_, step) => {
    const angle = (step * Math.PI) / 360;
    return end.map((at, axis) => at + 0.5 * (Math.cos(angle) * ACROSS[axis] + Math.sin(angle) * OTHER_WAY[axis]));
  }),
) as Vector[];
const CORNERS: Vector[] = [
  [1, 2, 3],
  [3, 2, 1],
  [2, 6, 2],
  [2.5, 3, 5],
];

const SHAPES = [
  ["a rounded tetrahedron", CORNERS, 0.25, 0, CORNERS],
  ["a cylinder", ENDS, 0, 0.5, RIMS],
] as const;

describe("a solid", () => {
  test("lies in a ball about the middle of its vertices", () => {
    expect(createPosedSolid(createSolid(CORNERS, 0.25))).toMatchObject({
      localCenter: [2, 4, 3],
      boundingRadius: Math.sqrt(9) + 0.25,
    });
    expect(createPosedSolid(createSolid(ENDS, 0.25, 2))).toMatchObject({
      localCenter: [1.5, 2, 2],
      boundingRadius: 2.75,
    });
  });

  test.each(SHAPES)(
    "such as %s knows its furthest point and its height over a plane",
    (_, vertices, radius, disc, surface) => {
      const random = createVectorGenerator(1);

      for (let trial = 0; trial < 8; trial++) {
        const solid = createPosedSolid(createSolid(vertices, radius, disc), random.vector(2), random.vector(3));
        const points = surface.map(solid.map);
        const [point, normal] = [random.vector(4), random.direction()];

        const furthest = Math.max(...points.map((each) => computeLength(subtractVectors(each, point))));
        const lowest = Math.min(...points.map((each) => dot(subtractVectors(each, point), normal)));
        expect(solid.computeMaxDistance(point)).toBeCloseTo(furthest + radius, 4);
        expect(solid.computeHeightAbove({ point, normal })).toBeCloseTo(lowest - radius, 4);
      }
    },
  );

  test("that is a cylinder standing on its end has the height of that end", () => {
    const upright = createSolid(
      [
        [0, 0, 1],
        [0, 0, 3],
      ],
      0,
      0.5,
    );
    expect(createPosedSolid(upright).computeHeightAbove({ point: [0, 0, 0], normal: [0, 0, 1] })).toBe(1);
  });
});

describe("the separation", () => {
  test("of two balls is that of their centres less their radii, also when they overlap", () => {
    const ball = (position: Vector, radius: number) => createPosedSolid(createSolid([[0, 0, 0]], radius), position);

    expect(computeGap(ball([1, 1, 1], 0.5), ball([3, 4, 7], 1.5))).toBeCloseTo(5, 6);
    expect(computeGap(ball([1, 1, 1], 4), ball([3, 4, 7], 4))).toBeCloseTo(-1, 6);
    expect(computeGap(ball([1, 1, 1], 1), ball([1, 1, 1], 2))).toBeCloseTo(-3, 6);
  });

  test("of a point and a box at any turn is found at a face, an edge or a corner, and is never too large", () => {
    const random = createVectorGenerator(2);
    const half: Vector = [0.5, 1, 1.5];

    for (let trial = 0; trial < 60; trial++) {
      const box = createPosedSolid(createBox(half), random.vector(2), random.vector(3));
      const local = random.vector(2.5);
      const exact = computeLength(local.map((at, axis) => Math.max(0, Math.abs(at) - half[axis])) as Vector);
      const found = computeSeparation(createPoint(box.map(local)), box, random.direction());

      expect(found).toBeLessThanOrEqual(exact + 1e-12);
      if (exact > 0) expect(found).toBeGreaterThan(exact - 2e-5);
    }
  });

  test("of two solids that were pushed apart along a direction is that push", () => {
    const random = createVectorGenerator(3);

    for (let trial = 0; trial < 40; trial++) {
      const createRandomHull = () => createSolid(Array.from({ length: 12 }, () => random.vector(1)));
      const [one, other] = [trial % 2 ? createRandomHull() : createSolid(ENDS, 0, 0.5), createRandomHull()];
      const [direction, push] = [random.direction(), trial % 4 < 2 ? 0.003 : 0.7];

      const computeSupport = (solid: Solid, towards: Vector) => {
        const out = new Float64Array(3);
        createPosedSolid(solid).computeSupportPoint(...towards, out);
        return [...out] as Vector;
      };
      const position = subtractVectors(
        addVectors(computeSupport(one, direction), scaleVector(direction, push)),
        computeSupport(other, scaleVector(direction, -1)),
      );
      const found = computeGap(createPosedSolid(one), createPosedSolid(other, position));

      expect(found).toBeLessThanOrEqual(push + 1e-12);
      expect(found).toBeGreaterThan(push - 2e-5);
    }
  });

  test.each([0, 1, 2].flatMap((axis) => [1, -1].map((sign) => [axis, sign])))(
    "of boxes that overlap is the shortest way out, here along axis %d times %d",
    (axis, sign) => {
      const position = [0.1, 0.2, 0.3].with(axis, sign * 1.75) as Vector;

      expect(
        computeGap(createPosedSolid(createBox([1, 1, 1]), position), createPosedSolid(createBox([1, 1, 1]))),
      ).toBeCloseTo(-0.25, 9);
    },
  );

  test("leaves a hint that points from the second solid to the first, and then needs few looks", () => {
    const [a, b] = [createPosedSolid(createBox([1, 1, 1]), [5, 6, 7]), createPosedSolid(createBox([1, 1, 1]))];
    const hint: Vector = [0, 0, -1];
    computeSeparation(a, b, hint);
    expect(hint).toEqual([3, 4, 5]);

    let supportCalls = 0;
    const support = a.computeSupportPoint.bind(a);
    a.computeSupportPoint = (...direction) => support(...direction) ?? void supportCalls++;
    computeSeparation(a, b, hint);
    expect(supportCalls).toBe(1);
  });

  test("may stop short of the distance only at a bound that is enough, which saves looks", () => {
    const random = createVectorGenerator(5);
    const supportCalls = { "-0.7": 0, 0.1: 0, 99: 0 };

    for (let trial = 0; trial < 20; trial++) {
      const rod = createPosedSolid(createSolid(ENDS, 0.6, 0.5), random.vector(3), random.vector(3));
      const box = createPosedSolid(createBox([0.5, 1, 1.5]), random.vector(3), random.vector(3));
      const exact = computeGap(rod, box);
      const support = rod.computeSupportPoint.bind(rod);

      for (const cutoffM of [-0.7, 0.1, 99]) {
        rod.computeSupportPoint = (...direction) => support(...direction) ?? void supportCalls[cutoffM]++;
        expect(computeSeparation(rod, box, [0, 0, 1], cutoffM)).toBeGreaterThanOrEqual(Math.min(cutoffM, exact));
      }
    }
    expect(supportCalls[0.1]).toBeLessThan(0.7 * supportCalls[99]);
  });

  test("of a point inside a solid is known to be an overlap after few looks", () => {
    const random = createVectorGenerator(4);

    for (let trial = 0; trial < 20; trial++) {
      const box = createPosedSolid(createBox([1, 2, 3]), random.vector(2), random.vector(3));
      const point = createPoint(box.map(random.vector(0.9)));
      let supportCalls = 0;
      const support = point.computeSupportPoint.bind(point);
      point.computeSupportPoint = (...direction) => support(...direction) ?? void supportCalls++;

      expect(computeGap(point, box)).toBeLessThan(0);
      expect(supportCalls).toBeLessThan(14);
    }
  });

  test("of solids so large that rounding hides the last digits is given up after 48 looks", () => {
    const random = createVectorGenerator(6);
    const createHugeSolid = () => createSolid([random.vector(1e20), random.vector(1e20)], 0, 1e20);

    const counts = Array.from({ length: 300 }, () => {
      const one = createPosedSolid(createHugeSolid(), scaleVector(random.direction(), 6e20));
      let supportCalls = 0;
      const support = one.computeSupportPoint.bind(one);
      one.computeSupportPoint = (...direction) => support(...direction) ?? void supportCalls++;

      expect(computeGap(one, createPosedSolid(createHugeSolid()))).toBeGreaterThan(0);
      return supportCalls;
    });
    expect(Math.max(...counts)).toBe(48);
  });

  test("is not a number when a pose is not", () => {
    expect(computeGap(createPoint([Number.NaN, 0, 0]), createPosedSolid(createBox([1, 1, 1])))).toBeNaN();
  });
});
