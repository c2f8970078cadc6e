import loadMujoco from "@mujoco/mujoco";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { buildModelIndex } from "../../../../adapters/mujoco/model-index.js";
import { MujocoSimulator } from "../../../../adapters/mujoco/simulator.js";
import { getPosedBodies } from "../../../../src/geometry/posed-bodies.js";
import { computeSeparation } from "../../../../src/geometry/separation.js";

const mujoco = await loadMujoco({ print: () => {} });

function openSimulator(xml) {
  const compiled = { mujoco, model: mujoco.MjModel.from_xml_string(xml) };
  return { model: compiled.model, simulator: new MujocoSimulator(compiled, buildModelIndex(compiled)) };
}

const GEOMS = {
  sphere: 'type="sphere" size="0.07"',
  capsule: 'type="capsule" size="0.04 0.15"',
  cylinder: 'type="cylinder" size="0.1 0.05"',
  box: 'type="box" size="0.12 0.02 0.06"',
  ellipsoid: 'type="ellipsoid" size="0.12 0.03 0.06"',
  mesh: 'type="mesh" mesh="wedge"',
};
const WEDGE = '<asset><mesh name="wedge" vertex="0 0 0  .2 0 0  0 .1 0  0 0 .15  .1 .1 .1  .03 .02 .02"/></asset>';
const arbitraryCoordinate = (range) => fc.integer({ min: -1000, max: 1000 }).map((value) => (value / 1000) * range);
const pose = fc.tuple(
  arbitraryCoordinate(0.2),
  arbitraryCoordinate(0.2),
  arbitraryCoordinate(0.2),
  fc.constant(0.3),
  arbitraryCoordinate(1),
  arbitraryCoordinate(1),
  arbitraryCoordinate(1),
);

describe("the distance between two solids", () => {
  const names = Object.keys(GEOMS);

  it.each(names.flatMap((a, index) => names.slice(index).map((b) => [a, b])))(
    "of a %s and a %s is MuJoCo's, and never more",
    async (a, b) => {
      const buildBodyMjcf = (name, geom) =>
        `<body name="${name}"><freejoint/><geom pos="0.01 0.02 0" euler="10 20 30" ${geom}/></body>`;
      const { model, simulator } = openSimulator(
        `<mujoco>${WEDGE}<worldbody>${buildBodyMjcf("a", GEOMS[a])}${buildBodyMjcf("b", GEOMS[b])}</worldbody></mujoco>`,
      );
      const [first, second] = getPosedBodies(simulator.scene.model, simulator.scene.poses).flatMap(
        ({ solids }) => solids,
      );
      const hint = [0, 0, 1];
      let separatedCount = 0;

      const expectAgreement = (poseA, poseB) => {
        simulator.data.qpos.set([...poseA, ...poseB]);
        simulator.refresh();
        const exact = mujoco.mj_geomDistance(model, simulator.data, 0, 1, 10, null);
        const measured = computeSeparation(first, second, hint);

        if (exact <= 0) return void expect(measured).toBeLessThanOrEqual(1e-6);
        separatedCount++;
        expect(measured).toBeLessThanOrEqual(exact + 2e-5);
        expect(measured).toBeGreaterThan(exact - 1e-4);
      };
      await fc.assert(fc.property(pose, pose, expectAgreement), { seed: 6, numRuns: 300 });

      expect(separatedCount).toBeGreaterThan(100);
      simulator.data.delete();
    },
  );

  it("is the depth of an overlap, as a negative number", () => {
    const buildBoxMjcf = (name, x) =>
      `<body name="${name}" pos="${x} 0 0"><freejoint/><geom type="box" size=".1 .1 .1"/></body>`;
    const { simulator } = openSimulator(
      `<mujoco><worldbody>${buildBoxMjcf("a", 0)}${buildBoxMjcf("b", 0.17)}</worldbody></mujoco>`,
    );
    simulator.refresh();

    const [first, second] = getPosedBodies(simulator.scene.model, simulator.scene.poses).flatMap(
      ({ solids }) => solids,
    );
    expect(computeSeparation(first, second, [0, 0, 1])).toBeCloseTo(-0.03, 9);
  });
});

describe("contacts read in place", () => {
  it.each(["pyramidal", "elliptic"])("are those that the bindings give, with a %s cone", (cone) => {
    const { model, simulator } = openSimulator(`<mujoco><option cone="${cone}"/><worldbody>
      <geom name="floor" type="plane" size="1 1 1"/><geom name="step" type="box" pos="0.5 0 0" size=".1 .1 .03"/>
      <body name="heel" pos="0 0 0.05"><joint name="lift" type="slide" axis="0 0 1"/><geom type="box" size=".05 .05 .05"/>
        <body name="toe" pos="0.5 0 0.03"><joint name="flex" type="slide" axis="0 0 1"/><geom size=".05" condim="1"/></body>
      </body></worldbody></mujoco>`);
    const { data, scene } = simulator;
    simulator.refresh();
    for (let step = 0; step < 500; step++) simulator.step();

    const force = new mujoco.DoubleBuffer(6);
    mujoco.mj_forward(model, data);
    const totals = {};
    for (let index = 0; index < data.ncon; index++) {
      mujoco.mj_contactForce(model, data, index, force);
      const key = [...data.contact.get(index).geom].sort().join();
      totals[key] = (totals[key] ?? 0) + force.GetView()[0];
    }

    expect(scene.touching.count).toBe(5);
    expect(scene.forces.count).toBe(2);
    expect(scene.forces.value[0]).toBeCloseTo(totals["0,2"], 2);
    expect(scene.forces.value[1]).toBeCloseTo(totals["1,3"], 2);
    expect(totals["0,2"]).toBeCloseTo(9.81, 1);
  });
});
