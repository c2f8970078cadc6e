import type { KinematicModel, Link } from "../../adapters/mujoco/kinematic-model.js";
import { samplePoses } from "./poses.js";

const SAMPLE_COUNT = 60;
/** The fraction of sampled poses in which nearby or distant links must touch to count as overlapping. */
const MIN_CONTACT_RATIO = { near: 0.5, apart: 0.95 };
/** Adjacent links whose penetration stays below this count as overlapping. */
const SHALLOW_DEPTH_M = 0.005;

/** Returns the link pairs whose shapes overlap by design, and would jam their joints unless excluded. */
export function findPermanentOverlaps(model: KinematicModel): [string, string][] {
  const { links } = model;
  const start = model.getKeyframePose();
  const poses = [start, ...samplePoses(model.modelIndex.description.joints, start, SAMPLE_COUNT)];

  const pairs = new Map<string, { indices: number[]; poses: Set<number[]>; depth: number }>();
  for (const pose of poses) {
    for (const { links: indices, depth } of model.findContacts(pose)) {
      const pair = pairs.getOrInsert(indices.join(), { indices, poses: new Set(), depth });
      pair.poses.add(pose);
      pair.depth = Math.max(depth, pair.depth);
    }
  }

  return [...pairs.values()].flatMap((pair) => {
    const [first, second] = pair.indices.map((index) => links[index]) as [Link, Link];
    const ratio = pair.poses.size / poses.length;

    const isPersistent = pair.poses.has(start) || ratio >= MIN_CONTACT_RATIO.near || pair.depth < SHALLOW_DEPTH_M;
    const parent = findSolidParent(links, second);
    // Large housings often overlap across a short link.
    const spansOneLink =
      ratio >= MIN_CONTACT_RATIO.near && parent !== undefined && findSolidParent(links, parent) === first;
    const isPermanent = ratio >= MIN_CONTACT_RATIO.apart || (isPersistent && parent === first) || spansOneLink;
    return isPermanent && !first.isLoose && !second.isLoose ? [[first.id, second.id] as [string, string]] : [];
  });
}

/** Returns the nearest ancestor with a shape above `link`'s joint. Never the world, so the floor is not excluded. */
function findSolidParent(links: Link[], link: Link): Link | undefined {
  const ancestors: Link[] = [];
  for (let each = link; each !== links[0]; each = links[each.parent] as Link) ancestors.push(each);

  const above = ancestors.slice(ancestors.findIndex(({ hasJoint }) => hasJoint) + 1);
  return above.find(({ solids }) => solids.length > 0);
}

/** Returns the moving, jointed links without any shape. */
export function findShapelessLinks({ links }: KinematicModel): string[] {
  const isSolid = (link: Link): boolean =>
    link.solids.length > 0 || links.some((child) => links[child.parent] === link && !child.hasJoint && isSolid(child));

  return links.filter((link) => link.isMoving && link.hasJoint && !isSolid(link)).map(({ id }) => id);
}
