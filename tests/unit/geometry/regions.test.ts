import { describe, expect, test } from "vitest";
import type { Zone } from "../../../src/events/envelope.js";
import { PosedSolid } from "../../../src/geometry/posed-solid.js";
import { createRegionQueries } from "../../../src/geometry/regions.js";
import type { Vector } from "../../../src/geometry/vector.js";
import { buildPose, createSolid } from "../../support/solids.js";

/** Returns the distance and its lower bound from a zone to an upright rod of radius 0.5 and length 2. */
function measureRod([x, y, z]: Vector, zone: object) {
  const rod = createSolid(
    [
      [1, 2, 2],
      [1, 2, 4],
    ],
    0.5,
  );
  const pairs = createRegionQueries(zone as Zone)(
    new PosedSolid(rod, Float64Array.from(buildPose([x - 1, y - 2, z - 3])), 0),
  );

  for (const pair of pairs) expect(pair.computeLowerBound()).toBeLessThanOrEqual(pair.computeDistance() + 1e-4);
  const computeMin = (kind: "computeLowerBound" | "computeDistance") =>
    Math.round(Math.min(...pairs.map((pair) => pair[kind]())) * 1e4) / 1e4 + 0;
  return [computeMin("computeDistance"), computeMin("computeLowerBound")];
}

describe("a zone", () => {
  test("that is a plane lies where its normal points, whatever the normal's length", () => {
    const plane = { point: [1, 1, 1], normal: [0, 3, 4] };

    expect(measureRod([9, 4, 5], { keep: "in", plane })).toEqual([3.7, 3.5]);
    expect(measureRod([9, 4, 5], { keep: "out", plane })).toEqual([-6.3, -6.5]);
  });

  test("that is a sphere is kept out of by the nearest point, and kept in by the furthest", () => {
    const sphere = { center: [1, 2, 3], radius: 2 };

    expect(measureRod([3, 5, 10], { keep: "out", sphere })).toEqual([4.5, 4.374]);
    expect(measureRod([3, 5, 8], { keep: "in", sphere })).toEqual([-5.5, -5.6644]);
    expect(measureRod([1, 2, 3], { keep: "in", sphere })).toEqual([0.5, 0.5]);
  });

  const box = { min: [10, 20, 30], max: [20, 30, 40] };

  test.each([
    [[11, 25, 35], 0.5],
    [[19.75, 25, 35], -0.25],
    [[15, 21, 35], 0.5],
    [[15, 29, 35], 0.5],
    [[15, 25, 31], -0.5],
    [[15, 25, 38], 0.5],
  ])("that is a box to keep in has a wall near %j", (position, distance) => {
    expect(measureRod(position as Vector, { keep: "in", box })[0]).toBe(distance);
  });

  test.each([
    [[8, 17, 23], 6.5, 6.374],
    [[22, 33, 47], 6.5, 6.374],
    [[15, 33, 35], 2.5, 1.5],
    [[21, 25, 35], 0.5, Number.NEGATIVE_INFINITY],
    [[15, 25, 39], -2.5, Number.NEGATIVE_INFINITY],
  ])(
    "that is a box to keep out of is measured from %j, and estimated only from afar",
    (position, distance, estimate) => {
      expect(measureRod(position as Vector, { keep: "out", box })).toEqual([distance, estimate]);
    },
  );
});
