import { computeNorm } from "../../geometry/vector.js";
import { createIssue, type Limit, UNBOUNDED } from "./limit.js";

export const toolSpeedLimit: Limit = {
  quantity: "speed",
  isPositionDependent: false,

  validate: ({ tool_speed_max }, { points }) =>
    tool_speed_max && points.length === 0
      ? [createIssue(["tool_speed_max"], "cannot be checked: the model has no tracked point")]
      : [],

  buildBounds: ({ tool_speed_max: hi }, { points }) =>
    hi ? points.map((part, index) => ({ part, unit: "m/s", index, lo: -UNBOUNDED, hi })) : [],

  createProbe({ description: { step_s }, readings: { points } }, bounds) {
    const previous = points.slice();
    const values = new Float64Array(bounds.length);
    const computeChange = (index: number) => (points[index] as number) - (previous[index] as number);

    return {
      values,
      update() {
        for (let point = 0, x = 0; point < values.length; point++, x += 3) {
          values[point] = computeNorm(computeChange(x), computeChange(x + 1), computeChange(x + 2)) / step_s;
        }
        previous.set(points);
      },
    };
  },

  getEnvelopePath: () => ["tool_speed_max"],
  getLabel: (part) => `${part} speed`,
  describeViolation: ({ part, hi }, value) => `the speed of ${part} is ${value} m/s, above the limit of ${hi} m/s`,
  formatSettings: ({ tool_speed_max }, { formatAmount }) =>
    tool_speed_max ? [["Tool speed", `at most ${formatAmount(tool_speed_max, "m/s")}`]] : [],
};
