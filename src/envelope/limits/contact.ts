import { type ContactList, getPairKey } from "../../geometry/collision-scene.js";
import type { PosedBody } from "../../geometry/posed-bodies.js";
import { PosedSolid } from "../../geometry/posed-solid.js";
import type { ProximityPair } from "../../geometry/proximity.js";
import { secondsToSteps } from "../../planning/timing.js";
import { buildAllowedPairPredicate, type PairPredicate } from "../allowed-pairs.js";
import { ContactForceTracker, FIRST_TOUCH_N } from "../contact-forces.js";
import type { SceneTracker } from "../scene-tracker.js";
import { validateBodyNames } from "./body-names.js";
import { createIssue, type Limit, UNBOUNDED } from "./limit.js";

/** Bodies that may touch may overlap this much while the engine reports no contact, and so no force, between them. */
const ALLOWED_OVERLAP_M = 0.001;
/** For this long after the engine's last contact of two bodies, they may graze each other as they separate. */
const CONTACT_GRACE_S = 0.05;

/**
 * The force between bodies that may not touch, which must be zero even if the envelope has no `contacts`. Shapes that
 * touch count whether or not the engine reports a contact between them.
 */
export const contactLimit: Limit = {
  quantity: "force",
  isPositionDependent: true,

  validate({ contacts }, description) {
    if (description.unmeasured?.includes("contact")) {
      const message = "cannot be checked against the model's deformable bodies. Remove those, or only observe it";
      return [createIssue(["contacts"], message)];
    }
    return contacts ? validateBodyNames(description, "contacts", [["allowed"], contacts.allowed.flat()]) : [];
  },

  buildBounds(envelope, { scene }) {
    if (!scene || envelope.observe_only) return [];

    const findBody = (id: string | undefined) => scene.bodies.findIndex((body) => body.id === id);
    const mayTouch = ([a, b]: readonly string[]) =>
      buildAllowedPairPredicate(envelope, scene.bodies)(findBody(a), findBody(b));
    return [{ part: "contacts", unit: "N", index: 0, lo: -UNBOUNDED, hi: 0, mayTouch }];
  },

  createProbe({ envelope, description, scene }) {
    if (!scene) return undefined;

    const forces = new ContactForceTracker(envelope, scene, "forbidden");
    const graceSteps = secondsToSteps(CONTACT_GRACE_S, description.step_s);
    const contactSteps = new Map<number, number>();
    let step = 0;
    const recordContacts = ({ count, first, second }: ContactList) => {
      for (let index = 0; index < count; index++) {
        contactSteps.set(getPairKey(first[index] as number, second[index] as number), step);
      }
    };
    const hasRecentContact = (a: number, b: number) =>
      step - (contactSteps.get(getPairKey(a, b)) ?? -Infinity) <= graceSteps;
    recordContacts(scene.scene.touching);

    const listPairs = (body: number, earlier: ReadonlySet<number>) =>
      [...scene.bodies.keys()].flatMap((other) =>
        earlier.has(other) ? [] : createContactPairs(scene, body, other, hasRecentContact),
      );
    const proximity = scene.trackProximity(0, listPairs, 0);

    const values = new Float64Array(1);
    const readValue = () => {
      const { lowerBoundM, nearestPair } = proximity;
      if (nearestPair && !(lowerBoundM >= 0)) forces.recordForce(nearestPair.body, nearestPair.other, FIRST_TOUCH_N);
      values[0] = forces.forceN;
    };
    readValue();

    return {
      values,
      update() {
        step++;
        recordContacts(scene.scene.touching);
        forces.update();
        if (proximity.lowerBoundM >= 0) proximity.update();
        readValue();
      },
      getBodies: () => forces.bodies ?? [],
    };
  },

  hasMargin: (forceN) => forceN !== 0,
  getEnvelopePath: () => ["contacts"],
  getLabel: () => "Forbidden contact",
  describeViolation: ({ mayTouch }, _value, bodies) =>
    mayTouch?.(bodies)
      ? `${bodies[0]} passes into ${bodies[1]} with no contact force, so \`contacts.force_max\` cannot be checked`
      : `${bodies[0]} touches ${bodies[1]}, and that pair is not allowed to touch`,
};

function createContactPairs(
  tracker: SceneTracker,
  body: number,
  other: number,
  hasRecentContact: PairPredicate,
): ProximityPair[] {
  const { posedBodies, exemptions, scene } = tracker;
  const exemption = exemptions.findExemption(body, other);
  if (exemption && !exemption.shapeIndices) return [];

  const mayTouch = tracker.isAllowed(body, other) || tracker.isSupport(body, other);
  const isBuiltIn = mayTouch && tracker.isMachine(body) && tracker.bodies[other]?.role === "fixed";
  const exempt = [
    ...(exemption?.shapeIndices ?? []),
    ...(isBuiltIn ? exemptions.findFilteredOverlaps(body, other) : []),
  ];
  const isChecked = (shape: object) => !(mayTouch && shape instanceof PosedSolid && shape.solid.isProxy);
  const createPair = (isIncluded: (shapeIndex: number) => boolean): ProximityPair => {
    const shapes = (posedBodies[other] as PosedBody).shapes.filter(
      (shape, index) => isChecked(shape) && !exempt.includes(index) && isIncluded(index),
    );
    return {
      body,
      other,
      solids: (posedBodies[body] as PosedBody).solids.filter(isChecked),
      createQueries: tracker.createQueries(shapes),
    };
  };

  const pair: ProximityPair = {
    ...createPair(() => true),
    allowanceM: mayTouch ? ALLOWED_OVERLAP_M : 0,
    // A contact that the engine reports is judged by its force.
    isActive: () => !hasRecentContact(body, other),
  };
  if (!mayTouch || tracker.isAllowed(body, other) || !scene.model.bodies[other]?.hasUnrelatedShapes) return [pair];

  // Resting on an unnamed floor does not permit contact with an unnamed wall.
  const forbidden = new Set(tracker.listUnsupportingShapes(body, other));
  return [pair, createPair((index) => forbidden.has(index))];
}
