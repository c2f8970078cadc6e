import { filterObjects } from "../../events/bodies.js";
import type { PosedBody } from "../../geometry/posed-bodies.js";
import { computeDistance, type Vector } from "../../geometry/vector.js";
import { validateBodyNames } from "./body-names.js";
import { type Limit, UNBOUNDED } from "./limit.js";

/** The speed of the center of each loose object that is not grasped. */
export const objectSpeedLimit: Limit = {
  quantity: "speed",
  isPositionDependent: false,

  validate: ({ object_speed_max }, description) =>
    object_speed_max ? validateBodyNames(description, "object_speed_max") : [],

  buildBounds: ({ object_speed_max: hi }, { scene }) =>
    hi && filterObjects(scene?.bodies).length > 0
      ? [{ part: "objects", unit: "m/s", index: 0, lo: -UNBOUNDED, hi }]
      : [],

  createProbe({ description: { step_s }, scene: tracker }) {
    if (!tracker) return undefined;

    const { scene, posedBodies } = tracker;
    const readCenter = (body: number, fraction: number): Vector => {
      scene.updatePoses(fraction);
      return [...(posedBodies[body] as PosedBody).boundingSphere.computeWorldCenter()];
    };
    // `center` is that of the previous step. It is undefined until the object moves.
    const objects = scene.objects.map((body) => ({ body, center: undefined as Vector | undefined }));
    const values = new Float64Array(1);
    const fastest = { speed: 0, bodies: [] as number[] };

    return {
      values,
      update() {
        values[0] = 0;
        for (const object of objects) {
          if (!tracker.isMoving(object.body)) continue;

          const previous = object.center ?? readCenter(object.body, 0);
          const center = readCenter(object.body, 1);
          const speed = object.body === scene.graspedBody ? 0 : computeDistance(center, previous) / step_s;
          object.center = center;
          values[0] = Math.max(values[0], speed);
          if (!(speed <= fastest.speed)) Object.assign(fastest, { speed, bodies: [object.body] });
        }
      },
      getBodies: () => fastest.bodies,
    };
  },

  hasMargin: (speed) => speed !== 0,
  getEnvelopePath: () => ["object_speed_max"],
  getLabel: () => "Speed of loose objects",
  describeViolation: ({ hi }, value, [body]) =>
    `${body} moves at ${value} m/s while it is not held, above the limit of ${hi} m/s`,
  formatSettings: ({ object_speed_max }, { formatAmount }) =>
    object_speed_max ? [["Object speed", `at most ${formatAmount(object_speed_max, "m/s")} unless held`]] : [],
};
