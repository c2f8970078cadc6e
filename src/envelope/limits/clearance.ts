import type { Body } from "../../events/scene.js";
import type { PosedBody } from "../../geometry/posed-bodies.js";
import type { ProximityPair } from "../../geometry/proximity.js";
import type { SceneTracker } from "../scene-tracker.js";
import { formatExemptions, isBodyListed, validateBodyNames } from "./body-names.js";
import { createDistanceProbe, isDistanceMeasured } from "./distance-probe.js";
import { type Limit, UNBOUNDED } from "./limit.js";

export const clearanceLimit: Limit = {
  quantity: "distance",
  isPositionDependent: true,

  validate: ({ clearance }, description) =>
    clearance ? validateBodyNames(description, "clearance", [["exempt"], clearance.exempt]) : [],

  buildBounds: ({ clearance }) =>
    clearance ? [{ part: "clearance", unit: "m", index: 0, lo: clearance.min, hi: UNBOUNDED }] : [],

  createProbe({ envelope: { clearance }, scene }) {
    if (!scene || !clearance) return undefined;

    const bound = [...scene.bodies.keys()].filter(
      (body) => !isBodyListed(scene.bodies[body] as Body, clearance.exempt),
    );
    const listPairs = (body: number, earlier: ReadonlySet<number>) =>
      bound.includes(body)
        ? bound.flatMap((other) => createClearancePair(scene, body, other, earlier, clearance.min) ?? [])
        : [];
    return createDistanceProbe([scene.trackProximity(clearance.min, listPairs)]);
  },

  hasMargin: isDistanceMeasured,
  getEnvelopePath: () => ["clearance"],
  getLabel: () => "Clearance",
  describeViolation: ({ lo }, value, [body, other]) =>
    `${body} is ${value} m from ${other}, nearer than the clearance of ${lo} m`,

  formatSettings: ({ clearance }, { formatAmount }) =>
    clearance
      ? [["Clearance", `at least ${formatAmount(clearance.min, "m")}${formatExemptions(clearance.exempt)}`]]
      : [],
};

/**
 * An arm and the object that it grasps keep clear of every other body, another arm's included, except the arm's mount
 * and the bodies that they may touch.
 */
function createClearancePair(
  tracker: SceneTracker,
  body: number,
  other: number,
  earlier: ReadonlySet<number>,
  clearanceM: number,
): ProximityPair | undefined {
  const { bodies, scene, exemptions } = tracker;
  if (other === body || tracker.isAllowed(body, other)) return undefined;

  const isFixed = bodies[other]?.role === "fixed";
  const exemption = isFixed ? exemptions.findExemption(body, other) : undefined;
  const exempt = [
    ...((exemption?.reason === "home_overlap" && exemption.shapeIndices) || []),
    ...(isFixed ? exemptions.findMountShapes(body, other, clearanceM) : []),
  ];
  const shapes = (tracker.posedBodies[other] as PosedBody).shapes.filter((_, index) => !exempt.includes(index));
  if (shapes.length === 0) return undefined;

  const pair: ProximityPair = {
    body,
    other,
    createQueries: tracker.createQueries(shapes),
  };

  if (!tracker.isMachine(body)) {
    return tracker.isMachine(other) ? undefined : { ...pair, isActive: () => scene.graspedBody === body };
  }
  if (tracker.isMachine(other)) {
    const isExempt = earlier.has(other) || exemptions.isSameArm(body, other) || exemptions.findExemption(body, other);
    return isExempt ? undefined : pair;
  }

  const gripper = bodies.findLastIndex(({ role }) => role === "gripper");
  const canCarry = bodies[other]?.role === "object" && gripper >= 0 && exemptions.isSameArm(body, gripper);
  return canCarry ? { ...pair, isActive: () => scene.graspedBody !== other } : pair;
}
