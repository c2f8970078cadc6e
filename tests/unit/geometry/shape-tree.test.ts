import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createDistanceQuery } from "../../../src/geometry/distances.js";
import { PosedSolid } from "../../../src/geometry/posed-solid.js";
import { createShapeQueries } from "../../../src/geometry/shape-tree.js";

/** A translation, and a quarter turn about z. */
const POSE = Float64Array.of(0.3, -0.2, 0.1, 0, -1, 0, 1, 0, 0, 0, 0, 1);
const coordinate = fc.integer({ min: -1000, max: 1000 }).map((millimetres) => millimetres / 1000);
const sphere = fc
  .tuple(coordinate, coordinate, coordinate)
  .map((center) => new PosedSolid({ vertices: Float64Array.from(center), radius: 0.02, disc: 0 }, POSE, 0));

test("many solids share one query, which gives the smallest distance or a lower bound above the cutoff", async () => {
  const property = fc.property(
    fc.array(sphere, { minLength: 17, maxLength: 200, size: "max" }),
    sphere,
    fc.constantFrom(0.05, 0.2, 100),
    (shapes, solid, cutoffM) => {
      const expectedM = Math.min(...shapes.map((shape) => createDistanceQuery(shape, solid).computeDistance(100)));
      const queries = createShapeQueries(shapes)(solid);
      const actualM = queries[0]?.computeDistance(cutoffM);

      expect(queries).toHaveLength(1);
      expect(queries[0]?.computeLowerBound()).toBeLessThanOrEqual(expectedM + 1e-5);
      expect(actualM).toBeLessThanOrEqual(expectedM + 1e-5);
      expect(actualM).toBeGreaterThanOrEqual(Math.min(expectedM, cutoffM) - 1e-5);
      expect(createShapeQueries(shapes, true)(solid)).toHaveLength(shapes.length);
    },
  );

  await fc.assert(property, { seed: 1, numRuns: 50 });
});
