import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Claim, Limits } from "../../src/fuzz/verdicts/oracle/inputs.js";
import { loadModel } from "../../src/fuzz/verdicts/oracle/load-model.js";
import { Oracle } from "../../src/fuzz/verdicts/oracle/oracle.js";
import { type Convex, Scene } from "../../src/fuzz/verdicts/oracle/scene.js";
import { Trajectory } from "../../src/fuzz/verdicts/oracle/trajectory.js";
import { forAll } from "./arbitraries.js";

function buildOriginal(worldbody: string, servos: string[] = []) {
  const assets = '<asset><mesh name="wedge" vertex="0 0 0 .2 0 0 0 .1 0 0 0 .05"/></asset>';
  const files = {
    "m.xml": `<mujoco><option ccd_iterations="0"/>${assets}<worldbody>${worldbody}</worldbody></mujoco>`,
  };
  return { entry: "m.xml", files, gripperLinks: [], servos };
}

/** A ball of radius 0.01 on a slide along x, with a wall 2 mm thick at x = 1, and a post 0.05 from its path at x = -1. */
async function openSlider(limits: Partial<Limits> = {}) {
  const worldbody = `<body name="ball"><joint name="x" type="slide" axis="1 0 0"/><geom size=".01"/></body>
    <geom name="wall" type="box" size=".001 1 1" pos="1 0 0" contype="0" conaffinity="4"/>
    <geom name="post" type="cylinder" size=".04 1" pos="-1 .1 0"/>`;
  const oracle = await Oracle.open(buildOriginal(worldbody, ["x"]), { targets: { x: {} }, ...limits });
  oracle.setHome(Float64Array.of(0));
  return oracle;
}

/** An accepted move through `positions` that then rests. */
function buildClaim(positions: number[], margins: Claim["margins"] = []): Claim {
  const end = positions.at(-1) as number;
  const frames = [...positions, end, end].map((position) => Float64Array.of(position));
  return { move: { values: [end] }, isAccepted: true, margins, frames, stepS: 0.1 };
}

describe("the oracle", () => {
  test("finds a wall that is passed between two steps", async () => {
    using oracle = await openSlider();
    expect(oracle.judge(buildClaim([0, 0.9, 1.1])).finding?.message).toContain("ball touches wall");
    expect(oracle.judge(buildClaim([0, 0.9, 0.986]))).toEqual({ finding: undefined, isClear: false });
    expect(oracle.judge(buildClaim([0, 0.9, 0.983]))).toEqual({ finding: undefined, isClear: true });
  });

  test("accepts a margin up to the true one, and no larger", async () => {
    using oracle = await openSlider({ clearance: { min: 0.01 } });
    const judgeMargin = (margin: number) =>
      oracle.judge(buildClaim([0, -0.95, -1.06], [{ code: "clearance", part: "clearance", margin }])).finding?.kind;
    expect([0.03, 0.04, 0.04001].map(judgeMargin)).toEqual([undefined, undefined, "margin"]);
  });

  test("refuses a name that it cannot find, which would otherwise bind the wrong bodies", async () => {
    await expect(openSlider({ clearance: { min: 0.01, exempt: ["bal"] } })).rejects.toThrow("no body named bal");
  });

  test("prunes no sample that is below the threshold", async () => {
    const worldbody = `<body><joint name="a"/><geom type="mesh" mesh="wedge"/>
      <body pos=".3 0 0"><joint name="b" type="slide" axis="1 0 1" range="-.3 .3"/><geom type="box" size=".1 .01 .01"/>
      <body pos=".1 0 0"><joint name="c" axis="0 1 0" pos=".05 0 0"/><geom type="ellipsoid" pos=".2 0 0" size=".1 .01 .02"/></body></body></body>
      <geom name="post" type="cylinder" size=".01 .3" pos=".3 .4 0"/>`;
    using oracle = await Oracle.open(buildOriginal(worldbody, ["a", "b", "c"]), { targets: {} });
    oracle.setHome(new Float64Array(3));
    const position = fc.integer({ min: -300, max: 300 }).map((value) => value / 1000);
    const frame = fc.tuple(position, position, position).map(([a, b, c]) => Float64Array.of(5 * a, b, 5 * c));
    const queries = oracle.constraints.map((constraint) => ({ constraint, thresholdM: 0.02 }));
    let crossingCount = 0;

    await forAll(fc.array(frame, { minLength: 4, maxLength: 4 }), (frames) => {
      const trajectory = new Trajectory(oracle.scene, frames);
      const expectedStep = Array.from({ length: 34 }, (_, sample) => sample / 11).find((step) => {
        oracle.scene.setPositions(trajectory.computePositions(step));
        return queries.some(({ constraint, thresholdM }) => constraint.measure(thresholdM) < thresholdM);
      });
      if (expectedStep !== undefined) crossingCount++;
      expect(trajectory.findCrossing(queries)?.step).toBe(expectedStep);
    });
    expect(crossingCount).toBeGreaterThan(30);
  });
});

describe("the second means", () => {
  const geoms = [
    'size=".05"',
    'type="mesh" mesh="wedge"',
    ...["box", "ellipsoid", "capsule", "cylinder"].map((type) => `type="${type}" size=".03 .1 .002"`),
  ];
  const bodies = geoms.map((geom) => `<geom ${geom}/>`).join("");
  const original = buildOriginal(`${bodies}<body><freejoint/>${bodies}</body>`);

  test("agrees with mj_geomDistance for nearly every pair of shapes", async () => {
    using scene = new Scene(await loadModel(original), original);
    const solids = scene.shapes.map(({ geometry }) => geometry as Convex);
    const coordinate = fc.noBias(fc.integer({ min: -200, max: 200 }).map((value) => (value + 0.5) / 1000));

    await forAll(fc.array(coordinate, { minLength: 7, maxLength: 7 }), (pose) => {
      scene.setPositions(Float64Array.from(pose));
      // A threshold above every distance makes the second means measure each.
      for (const a of solids.slice(0, 6)) for (const b of solids.slice(6)) scene.measureDistance(a, b, 10);
    });
    expect(scene.counts.distances).toBe(300 * 36);
    expect(scene.counts.corrections).toBeLessThan(0.005 * scene.counts.distances);
  });

  test.each([0, 0.5, 2])(
    "corrects and counts a result of mj_geomDistance that is %d times the truth",
    async (factor) => {
      const { mujoco, model } = await loadModel(original);
      const mj_geomDistance: typeof mujoco.mj_geomDistance = (...args) => factor * mujoco.mj_geomDistance(...args);
      using scene = new Scene({ mujoco: { ...mujoco, mj_geomDistance }, model }, original);
      scene.setPositions(Float64Array.of(0.4, 0, 0, 1, 0, 0, 0));

      const [sphere, box] = [0, 8].map((index) => scene.shapes[index].geometry as Convex);
      expect(scene.measureDistance(sphere, box, 0)).toBeCloseTo(0.4 - 0.05 - 0.03, 7);
      expect(scene.counts.corrections).toBe(1);
    },
  );
});
