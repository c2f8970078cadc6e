import { describe, expect, it } from "vitest";
import { compileTestModel } from "../../../support/models.js";

/** Forward kinematics for Denavit-Hartenberg rows [a, d, alpha, theta], each applied as Rz Tz Tx Rx. */
function computeFlangePosition(rows: number[][]): number[] {
  return rows.reduceRight(
    ([x, y, z], [a, d, alpha, theta]) => {
      const [u, v] = [x + a, y * Math.cos(alpha) - z * Math.sin(alpha)];
      const w = y * Math.sin(alpha) + z * Math.cos(alpha) + d;
      return [u * Math.cos(theta) - v * Math.sin(theta), u * Math.sin(theta) + v * Math.cos(theta), w];
    },
    [0, 0, 0],
  );
}

const RIGHT_ANGLE = Math.PI / 2;
const POSE = [0.3, -0.9, 1.2, -1.7, 0.8, 2.1, -0.4];

const ARMS = {
  // Its first joint's zero is half a turn from the maker's, so that the arm reaches along +x.
  arm6: {
    flange: "wrist_3_link",
    rows: [
      [0, 0.1625, RIGHT_ANGLE, Math.PI],
      [-0.425, 0, 0, 0],
      [-0.3922, 0, 0, 0],
      [0, 0.1333, RIGHT_ANGLE, 0],
      [0, 0.0997, -RIGHT_ANGLE, 0],
      [0, 0.0996, 0, 0],
    ],
  },
  arm7: {
    flange: "link_7",
    rows: [
      [0, 0.333, -RIGHT_ANGLE, 0],
      [0, 0, RIGHT_ANGLE, 0],
      [0.0825, 0.316, RIGHT_ANGLE, 0],
      [-0.0825, 0, -RIGHT_ANGLE, 0],
      [0, 0.384, RIGHT_ANGLE, 0],
      [0.088, 0, RIGHT_ANGLE, 0],
      [0, 0.107, 0, 0],
    ],
  },
};

describe.each(Object.entries(ARMS))("the bundled %s", (name, { flange, rows }) => {
  it("starts clear of itself and of a table, with its tool pointing down", async () => {
    const { data } = await compileTestModel(name, { objects: { table: { shape: "plane", position: [0, 0, 0] } } });

    expect(data.ncon).toBe(0);
    expect(data.site_xmat[8]).toBeCloseTo(-1, 6);
  });

  it("has the published kinematics", async () => {
    const { mujoco, model, data, readField } = await compileTestModel(name);
    data.qpos.set(POSE.slice(0, rows.length));
    mujoco.mj_kinematics(model, data);

    const expected = computeFlangePosition(rows.map(([a, d, alpha, zero], joint) => [a, d, alpha, zero + POSE[joint]]));
    expect(readField(data.xpos, "link", flange, 3)).toEqual(expected.map((value) => expect.closeTo(value, 9)));
  });
});
