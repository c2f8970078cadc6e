import type { Link } from "../../adapters/mujoco/kinematic-model.js";
import type { ToolPoint } from "../device/additions.js";
import type { Quaternion } from "../events/scene.js";
import type { Vector } from "../events/values.js";
import { addVectors, dot, rotateVector, scaleVector, subtractVectors } from "../geometry/vector.js";

/** Conventional names of a grasp frame and a flange frame. */
const GRASP_FRAME = /tcp|grasp|pinch|grip.*(frame|cent)/i;
const FLANGE_FRAME = /(^|[_.-])(tool0?|ee|eef|end_?effector)($|[_.-])/i;
/** A branch with a longer joint chain is an arm, not a finger. */
const MAX_FINGER_JOINTS = 3;
/** The grasp point is this fraction of the finger length behind the tips. */
const FINGERTIP_SETBACK = 0.15;

const SIN_45 = Math.round(Math.SQRT1_2 * 1e6) / 1e6;
/** Each signed axis, with the rotation that aligns z with it. */
const AXES: { axis: Vector; orientation?: Quaternion }[] = [
  { axis: [0, 0, 1] },
  { axis: [0, 0, -1], orientation: [0, 1, 0, 0] },
  { axis: [1, 0, 0], orientation: [SIN_45, 0, SIN_45, 0] },
  { axis: [-1, 0, 0], orientation: [SIN_45, 0, -SIN_45, 0] },
  { axis: [0, 1, 0], orientation: [SIN_45, -SIN_45, 0, 0] },
  { axis: [0, -1, 0], orientation: [SIN_45, SIN_45, 0, 0] },
];

/** For a model without a site: a named tool frame, else the fingertips, else the tip of the last link. */
export function estimateToolPoint(links: Link[]): ToolPoint | undefined {
  const tree = new LinkTree(links);
  const wrist = tree.findWrist();
  if (!wrist) return undefined;

  const hand = tree.getSubtree(wrist, ({ hasJoint }) => !hasJoint);
  const fingers = tree.getSubtree(wrist).filter((link) => !hand.includes(link));
  const findFrame = (pattern: RegExp) => hand.findLast(({ id, solids }) => solids.length === 0 && pattern.test(id));

  const frame = findFrame(GRASP_FRAME) ?? (fingers.length === 0 ? findFrame(FLANGE_FRAME) : undefined);
  if (frame) return { link: frame.id };

  const hasFingers = fingers.length > 0;
  return { link: wrist.id, ...computeTipFrame(wrist, hasFingers ? fingers : hand, hasFingers ? FINGERTIP_SETBACK : 0) };
}

/** Returns vertices in the link's frame. A link without shapes is a segment centred on its centre of mass. */
function getVertices({ solids, centerOfMass }: Link): { local: Vector; radius: number }[] {
  if (solids.length === 0)
    return centerOfMass.some(Boolean)
      ? [0, 2].map((scale) => ({ local: scaleVector(centerOfMass, scale), radius: 0 }))
      : [];

  return solids.flatMap(({ vertices, radius }) =>
    Array.from({ length: vertices.length / 3 }, (_, index) => ({
      local: [...vertices.subarray(3 * index, 3 * index + 3)] as Vector,
      radius,
    })),
  );
}

/** Returns the tip of `parts` along their dominant axis, in `wrist`'s frame. */
function computeTipFrame(wrist: Link, parts: Link[], setback: number): Omit<ToolPoint, "link"> {
  const [w, x, y, z] = wrist.pose.orientation;
  const points = parts.flatMap((part) =>
    getVertices(part).map(({ local, radius }) => {
      const world = addVectors(part.pose.position, rotateVector(part.pose.orientation, local));
      return { position: rotateVector([w, -x, -y, -z], subtractVectors(world, wrist.pose.position)), radius };
    }),
  );
  if (points.length === 0) return {};

  const getExtent = (axis: Vector) =>
    points.reduce((max, { position, radius }) => Math.max(max, dot(position, axis) + radius), -1e9);
  const middle = AXES.reduce<Vector>(
    (sum, { axis }) => addVectors(sum, scaleVector(axis, getExtent(axis) / 2)),
    [0, 0, 0],
  );
  const { axis, orientation } = AXES.reduce((best, each) =>
    dot(each.axis, middle) > dot(best.axis, middle) + 1e-6 ? each : best,
  );

  const halfLength = getExtent(axis) - dot(middle, axis);
  const offset = addVectors(middle, scaleVector(axis, halfLength * (1 - 2 * setback)));
  return {
    offset: offset.map((part) => Math.round(part * 1000) / 1000 + 0) as Vector,
    ...(orientation && { orientation }),
  };
}

class LinkTree {
  constructor(private readonly links: Link[]) {}

  /** Returns the last jointed link of the longest chain, before any fingers. */
  findWrist(from = this.links[0] as Link, last?: Link): Link | undefined {
    const wrist = from.hasJoint ? from : last;
    const branches = this.getChildren(from)
      .filter((child) => this.getJointDepth(child) > 0)
      .sort((a, b) => this.getJointDepth(b) - this.getJointDepth(a));

    const [longest] = branches;
    if (!longest || longest.isFinger) return wrist;
    const forksIntoFingers = wrist && branches.length > 1 && this.getJointDepth(longest) <= MAX_FINGER_JOINTS;
    return forksIntoFingers ? wrist : this.findWrist(longest, wrist);
  }

  /** Returns `link` and its descendants, pruned at links that fail `predicate`. */
  getSubtree(link: Link, predicate: (link: Link) => boolean = () => true): Link[] {
    return [
      link,
      ...this.getChildren(link).flatMap((child) => (predicate(child) ? this.getSubtree(child, predicate) : [])),
    ];
  }

  private getJointDepth(link: Link): number {
    const local = Number(link.hasJoint && link.isMoving);
    return local + Math.max(0, ...this.getChildren(link).map((child) => this.getJointDepth(child)));
  }

  private getChildren(link: Link): Link[] {
    return this.links.filter((child) => child !== link && this.links[child.parent] === link);
  }
}
