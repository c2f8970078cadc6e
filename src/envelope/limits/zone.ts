import type { Zone } from "../../events/envelope.js";
import type { Body } from "../../events/scene.js";
import { NO_BODY } from "../../geometry/proximity.js";
import { createRegionQueries } from "../../geometry/regions.js";
import { formatExemptions, isBodyListed, validateBodyNames } from "./body-names.js";
import { createDistanceProbe, isDistanceMeasured } from "./distance-probe.js";
import { type FigureFormatter, type Limit, UNBOUNDED } from "./limit.js";

export const zoneLimit: Limit = {
  quantity: "distance",
  isPositionDependent: true,

  validate({ zones }, description) {
    if (!zones) return [];
    const lists = Object.entries(zones).map(([name, { exempt }]): [string[], string[] | undefined] => [
      [name, "exempt"],
      exempt,
    ]);
    return validateBodyNames(description, "zones", ...lists);
  },

  /** Sorted by name, because a stored envelope does not keep the order of its keys. */
  buildBounds: ({ zones = {} }) =>
    Object.keys(zones)
      .sort()
      .map((part, index) => ({ part, unit: "m", index, lo: 0, hi: UNBOUNDED })),

  createProbe({ envelope, scene }, bounds) {
    if (!scene) return undefined;

    const trackers = bounds.map(({ part }) => {
      const zone = envelope.zones?.[part] as Zone;
      const createQueries = createRegionQueries(zone);
      return scene.trackProximity(0, (body) =>
        isBodyListed(scene.bodies[body] as Body, zone.exempt) ? [] : [{ body, other: NO_BODY, createQueries }],
      );
    });
    return createDistanceProbe(trackers);
  },

  hasMargin: isDistanceMeasured,
  getEnvelopePath: (part) => ["zones", part],
  getLabel: (part) => `Distance to zone ${part}`,
  describeViolation: ({ part }, value, [body]) =>
    `${body} is ${-value} m on the wrong side of the edge of the zone ${part}`,

  formatSettings: ({ zones = {} }, formatter) =>
    Object.entries(zones).map(([name, zone]) => [
      `Zone ${name}`,
      `keep ${zone.keep === "out" ? "out of" : "inside"} ${formatShape(zone, formatter)}${formatExemptions(zone.exempt)}`,
    ]),
};

function formatShape({ box, sphere, plane }: Zone, { formatNumber, formatAmount, formatPosition }: FigureFormatter) {
  if (box) return `the box from ${formatPosition(box.min)} to ${formatPosition(box.max)}`;
  if (sphere) return `the sphere of radius ${formatAmount(sphere.radius, "m")} at ${formatPosition(sphere.center)}`;

  const { normal, point } = plane as NonNullable<Zone["plane"]>;
  const direction = normal.map((component) => formatNumber(component)).join(", ");
  return `the side towards (${direction}) of the plane through ${formatPosition(point)}`;
}
