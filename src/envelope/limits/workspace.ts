import { ArcDeviation } from "../../geometry/arc-deviation.js";
import type { Vector } from "../../geometry/vector.js";
import { createIssue, type Limit } from "./limit.js";

const AXES = ["x", "y", "z"] as const;

export const workspaceLimit: Limit = {
  quantity: "position",
  isPositionDependent: true,

  validate: ({ workspace }, { points }) =>
    workspace && points.length === 0
      ? [createIssue(["workspace"], "cannot be checked: the model has no tracked point (a named site that moves)")]
      : [],

  buildBounds({ workspace }, { points }) {
    if (!workspace) return [];

    return points.flatMap((id, pointIndex) =>
      AXES.map((axis, axisIndex) => {
        const [lo, hi] = workspace[axis];
        return { part: `${id}_${axis}`, unit: "m", reading: "points", index: 3 * pointIndex + axisIndex, lo, hi };
      }),
    );
  },

  /** Covers the arc between two steps. A simulator with no scene says nothing of it, so its readings stand alone. */
  createProbe({ readings: { points }, scene: tracker }) {
    if (!tracker) return undefined;

    const { scene } = tracker;
    const arcs = scene.model.pointBodies.map(
      (body, point) => new ArcDeviation(scene, body, [...points.subarray(3 * point, 3 * point + 3)] as Vector),
    );
    const [values, maxValues, previous] = [points.slice(), points.slice(), points.slice()];

    return {
      values,
      maxValues,
      update() {
        for (let point = 0; point < arcs.length; point++) {
          const deviationM = (arcs[point] as ArcDeviation).computeDeviation();
          for (let index = 3 * point; index < 3 * point + 3; index++) {
            values[index] = Math.min(previous[index] as number, points[index] as number) - deviationM;
            maxValues[index] = Math.max(previous[index] as number, points[index] as number) + deviationM;
            previous[index] = points[index] as number;
          }
        }
      },
    };
  },

  getEnvelopePath: () => ["workspace"],
  getLabel: (part) => `${part} in the workspace`,
  describeViolation: ({ part, lo, hi }, value) =>
    `the position of ${part} is ${value} m, outside the workspace, ${lo} to ${hi} m`,

  formatSettings({ workspace }, { formatNumber, formatAmount }) {
    if (!workspace) return [];
    const ranges = AXES.map((axis) => [axis, ...workspace[axis]] as const);
    return [
      [
        "Workspace",
        ranges.map(([axis, lo, hi]) => `${axis} ${formatNumber(lo)} to ${formatAmount(hi, "m")}`).join(", "),
      ],
    ];
  },
};
