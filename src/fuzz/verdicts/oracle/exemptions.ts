import { type Limits, type OriginalModel, UnreadableModelError } from "./inputs.js";
import type { Convex, Scene, Shape } from "./scene.js";
import type { Body } from "./tree.js";

/** The documented distances, plus the amount by which the gate may underestimate one. */
const MOUNT_DISTANCE_M = 0.056;
const OVERLAP_DISTANCE_M = 0.0012;

/** The oracle's own reading of which pairs a limit does not bind. `scene` must stay at the home pose while it is used. */
export class Exemptions {
  constructor(
    private readonly scene: Scene,
    private readonly original: OriginalModel,
    private readonly limits: Limits,
  ) {
    const names = [
      ...(original.exclude ?? []).flat(),
      ...(limits.contacts?.allowed ?? []).flat(),
      ...[limits.clearance, ...Object.values(limits.zones ?? {})].flatMap((limit) => limit?.exempt ?? []),
    ];
    const ids = new Set(["gripper", ...[...scene.shapes, ...scene.tree.bodies].map(({ id }) => id)]);
    const unknownName = names.find((name) => !ids.has(name));
    if (unknownName) throw new UnreadableModelError(`the oracle finds no body named ${unknownName}`);
  }

  isListed({ id, body }: Shape, names: readonly string[] = []): boolean {
    return names.includes(id) || (body.isGripper && names.includes("gripper"));
  }

  isAllowed(a: Shape, b: Shape): boolean {
    return this.isPairListed(a, b, this.limits.contacts?.allowed);
  }

  isExemptFromContact(shape: Shape<Convex>, other: Shape): boolean {
    const { tree } = this.scene;
    const [a, b] = [shape.body, other.body];
    if (tree.isJoined(a, b) || (a.isGripper && b.isGripper)) return true;
    if (this.isPairListed(shape, other, this.original.exclude)) return true;

    if (b.role !== "fixed") {
      const otherShapes = this.listShapes(b);
      const isOverlapping = () => otherShapes.some((each) => this.isNear(a, each, OVERLAP_DISTANCE_M));
      return tree.isSameArm(a, b) && (tree.isExcludedByModel(a, b) || isOverlapping());
    }

    const bases = listAncestors(a);
    if (bases.includes(b) && tree.getBody(a.rigidGroup).parent === b) return this.isNear(a, other, MOUNT_DISTANCE_M);
    return (bases.includes(b) || shape.geometry.radiusM === 0) && this.isNear(a, other, OVERLAP_DISTANCE_M);
  }

  /** The pair must not be exempt from contact. */
  needsClearance(shape: Shape, other: Shape): boolean {
    const { clearance } = this.limits;
    if (!clearance || shape.body.role !== "link" || this.isAllowed(shape, other)) return false;
    if ([shape, other].some((each) => this.isListed(each, clearance.exempt))) return false;
    if (other.body.role !== "fixed") return !this.scene.tree.isSameArm(shape.body, other.body);

    const chain = [shape.body, ...listAncestors(shape.body)].slice(0, 3);
    const mountedLinks = chain.slice(0, Math.max(0, chain.indexOf(other.body)));
    return !mountedLinks.some((link) => this.isNear(link, other, Math.max(MOUNT_DISTANCE_M, clearance.min)));
  }

  private isPairListed(a: Shape, b: Shape, pairs: readonly [string, string][] = []): boolean {
    const matches = (first: Shape, second: Shape) =>
      pairs.some(([one, other]) => this.isListed(first, [one]) && this.isListed(second, [other]));
    return matches(a, b) || matches(b, a);
  }

  private listShapes(body: Body): Shape[] {
    return this.scene.shapes.filter((shape) => shape.body === body);
  }

  private isNear(body: Body, other: Shape, distanceM: number): boolean {
    return this.listShapes(body).some(
      ({ geometry }) => this.scene.measureDistance(geometry as Convex, other.geometry, distanceM) < distanceM,
    );
  }
}

/** Nearest first, without the world. */
function listAncestors({ parent }: Body): Body[] {
  return parent?.parent ? [parent, ...listAncestors(parent)] : [];
}
