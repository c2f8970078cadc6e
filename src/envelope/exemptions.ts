import { isMachineBody } from "../events/bodies.js";
import type { Body } from "../events/scene.js";
import { type BodyKinematics, type CollisionModel, getPairKey, type HalfSpace } from "../geometry/collision-scene.js";
import { getPosedBodies, isBodyNear, type PosedBody } from "../geometry/posed-bodies.js";
import type { PosedSolid } from "../geometry/posed-solid.js";

/** A shape of the body that a link is mounted on is part of the mount if it is this near the link at home. */
const MOUNT_DISTANCE_M = 0.05;
/** Shapes this near at home count as overlapping: the distance has a tolerance, and servos yield a little. */
const OVERLAP_DISTANCE_M = 1e-4;

export type ExemptionReason = "rigid" | "adjacent" | "gripper" | "cell_exclusion" | "model_exclusion" | "home_overlap";

export interface Exemption {
  reason: ExemptionReason;
  /** Present when only these shapes of the second body are exempt, by their indices in its `shapes`. */
  shapeIndices?: number[];
}

const cache = new WeakMap<CollisionModel, ExemptionRules>();

/** Decides which pairs of bodies are not checked for contact. No collision filter of the engine plays a part. */
export class ExemptionRules {
  private readonly homeBodies: PosedBody[];
  private readonly cellExclusions: Set<number>;
  private readonly modelExclusions: Set<number>;
  private readonly homeContacts: Set<number>;
  private readonly exemptions = new Map<number, Exemption | undefined>();

  static forModel(model: CollisionModel, bodies: readonly Body[]): ExemptionRules {
    return cache.getOrInsertComputed(model, () => new ExemptionRules(model, bodies));
  }

  private constructor(
    private readonly model: CollisionModel,
    private readonly bodies: readonly Body[],
  ) {
    const toKeySet = (pairs: CollisionModel["cellExclusions"]) => new Set(pairs.map(([a, b]) => getPairKey(a, b)));
    this.homeBodies = getPosedBodies(model, model.home.poses);
    this.cellExclusions = toKeySet(model.cellExclusions);
    this.modelExclusions = toKeySet(model.modelExclusions);
    this.homeContacts = toKeySet(model.home.contacts);
  }

  /** `body` must be able to move. Returns undefined if every shape of the pair is checked. */
  findExemption(body: number, other: number): Exemption | undefined {
    return this.exemptions.getOrInsertComputed(getPairKey(body, other), () => this.decideExemption(body, other));
  }

  /** Two links are of different arms if a servo moves each without the other, or if nothing connects them. */
  isSameArm(a: number, b: number): boolean {
    const hasOwnServo = (body: number, other: number) =>
      this.getKinematics(body).coordinates.some(
        (index) => this.model.coordinates[index]?.isServo && !this.getKinematics(other).coordinates.includes(index),
      );
    return (
      [a, b].every((body) => isMachineBody(this.bodies[body] as Body)) &&
      this.getKinematics(a).mechanism === this.getKinematics(b).mechanism &&
      !(hasOwnServo(a, b) && hasOwnServo(b, a))
    );
  }

  /** Returns the shapes of `other` that `body` overlaps at home although the engine reports no contact of the two. */
  findFilteredOverlaps(body: number, other: number): number[] {
    return this.homeContacts.has(getPairKey(body, other)) ? [] : this.findNearShapes(body, other, OVERLAP_DISTANCE_M);
  }

  /**
   * The first two links of an arm are built close to its base. Returns the shapes of the fixed body `base` that such a
   * `link` keeps no clearance from: those that it or its parent is mounted on, or is within `clearanceM` of at home.
   */
  findMountShapes(link: number, base: number, clearanceM: number): number[] {
    const parent = this.bodies[link]?.parent ?? link;
    const links = parent === base ? [link] : this.bodies[parent]?.parent === base ? [link, parent] : [];
    return links.flatMap((each) => this.findNearShapes(each, base, Math.max(MOUNT_DISTANCE_M, clearanceM)));
  }

  private decideExemption(body: number, other: number): Exemption | undefined {
    const key = getPairKey(body, other);
    const [own, others] = [this.getKinematics(body), this.getKinematics(other)];

    if (own.link === others.link) return { reason: "rigid" };
    if (others.link !== 0 && own.adjacentLinks.includes(others.link)) return { reason: "adjacent" };
    if (this.cellExclusions.has(key)) return { reason: "cell_exclusion" };
    if ([body, other].every((index) => this.bodies[index]?.role === "gripper")) return { reason: "gripper" };
    if (others.link === 0) return this.decideFixedExemption(body, other);

    if (!this.isSameArm(body, other)) return undefined;
    if (this.modelExclusions.has(key)) return { reason: "model_exclusion" };
    return this.findFilteredOverlaps(body, other).length > 0 ? { reason: "home_overlap" } : undefined;
  }

  /**
   * A fixed body is exempt only from the links that it carries, and from frames with no shape that start inside it.
   * A base can also hold a table or a wall, so its shapes are exempt one by one.
   */
  private decideFixedExemption(body: number, base: number): Exemption | undefined {
    const { link, bases } = this.getKinematics(body);
    const isFrame = (this.homeBodies[body] as PosedBody).solids.every(({ boundingRadius }) => boundingRadius === 0);
    if (!bases.includes(base) && !isFrame) return undefined;

    const isMount = this.bodies.some(({ parent }, index) => parent === base && this.getKinematics(index).link === link);
    const shapeIndices = isMount
      ? this.findNearShapes(body, base, MOUNT_DISTANCE_M)
      : this.findFilteredOverlaps(body, base);
    return shapeIndices.length > 0 ? { reason: isMount ? "adjacent" : "home_overlap", shapeIndices } : undefined;
  }

  private findNearShapes(body: number, other: number, distanceM: number): number[] {
    const isNear = (shape: PosedSolid | HalfSpace) => isBodyNear(this.homeBodies[body] as PosedBody, shape, distanceM);
    return (this.homeBodies[other] as PosedBody).shapes.flatMap((shape, index) => (isNear(shape) ? [index] : []));
  }

  private getKinematics(body: number): BodyKinematics {
    return this.model.bodies[body] as BodyKinematics;
  }
}
