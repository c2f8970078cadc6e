import type { Solid } from "../../src/geometry/collision-scene.js";
import { PosedSolid } from "../../src/geometry/posed-solid.js";
import { computeSeparation } from "../../src/geometry/separation.js";
import {
  addVectors,
  computeDistance,
  computeLength,
  cross,
  dot,
  scaleVector,
  subtractVectors,
  type Vector,
} from "../../src/geometry/vector.js";
import { listCollidingGeoms } from "./checked-geoms.js";
import { type CompiledModel, getJointKind } from "./compiled-model.js";
import { applyCouplings } from "./couplings.js";
import { computeTotalWeight, type FingerDrive } from "./grippers.js";
import { readGeomShapes } from "./shapes.js";
import { computeWorldFrames, getAncestry, listIndices, readVector, type WorldFrames } from "./tree.js";

const SAMPLE_COUNT = 9;
/** The cosine of the largest angle between a fingertip's motion and the line to the other fingertip. */
const MIN_ALIGNMENT = 0.5;
/** The smallest ratio between two opposed fingers' levers, and between their travels. */
const MIN_SIMILARITY = 0.4;
/** On a fixed jaw: the largest ratio of the closed gap to the open gap, and the smallest of the open gap to the lever. */
const GAP_RATIO = 0.3;
const MIN_TRAVEL_M = 1e-4;
/** A link that swings further is an arm. */
const MAX_SWING_RAD = 4;
const IDENTITY_POSE = Float64Array.of(0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1);

/** How a drive closes its fingers. */
export interface Closure {
  closesWithLength: boolean;
  /** True if the opposed finger moves independently, and the two could as well be one-joint arms. */
  resemblesArms: boolean;
  /** For each of the one or two fingers that it moves: the joint, and the tip's travel in metres. */
  travels: [joint: number, travel: number][];
}

/** A link that may be a finger, in world axes. */
interface Finger {
  joint: number;
  isSlide: boolean;
  anchor: Vector;
  axis: Vector;
  /** The tip at each sample of the drive's range. */
  path: Vector[];
  travel: number;
  /** The tip's distance from a hinge's axis. */
  lever: number;
  /** True if the link is longer across its joint's axis than along it. */
  isTransverse: boolean;
}

/** Moves `drive` through its range, and returns how the links of `joints` close on each other or on `hand`, if they do. */
export function findClosure(
  compiled: CompiledModel,
  drive: FingerDrive,
  hand: number,
  joints: number[],
): Closure | undefined {
  const { mujoco, model, checkedModel = model } = compiled;
  const checked = { mujoco, model: checkedModel };
  const [low, high] = drive.length;
  const poses = listIndices(SAMPLE_COUNT).map((sample) => {
    const position = (low + ((high - low) * sample) / (SAMPLE_COUNT - 1)) / computeTotalWeight(drive);
    return new Map(drive.joints.map(({ joint, weight }) => [joint, Math.sign(weight) * position]));
  });
  const samples = computeWorldFrames(checked, poses, (data, pose) => applyCouplings(checked, data, [...pose.keys()]));

  const fingers = joints.map((joint) => traceFinger(checked, samples, joint, hand));
  const movedFingers = fingers.filter(
    ({ travel, lever, isSlide }) => travel > MIN_TRAVEL_M && (isSlide || travel < MAX_SWING_RAD * lever),
  );
  // The most symmetric pair is the fingers, rather than one of them and the part that drives both.
  const [pair] = movedFingers
    .flatMap((finger) =>
      fingers.filter((other) => areOpposed(checked, finger, other)).map((other) => [finger, other] as const),
    )
    .sort(([a, b], [c, d]) => computeRatio(c.travel, d.travel) - computeRatio(a.travel, b.travel));
  if (pair) {
    const gaps = pair[0].path.map((tip, sample) => computeDistance(tip, pair[1].path[sample] as Vector));
    return buildClosure(gaps, pair);
  }

  for (const finger of movedFingers) {
    const gaps = findJawGaps(checked, samples[0] as WorldFrames, finger, hand);
    if (gaps) return buildClosure(gaps, [finger]);
  }
  return undefined;
}

function buildClosure(gaps: number[], fingers: readonly Finger[]): Closure {
  const isIndependent = fingers.some(({ travel }) => travel <= MIN_TRAVEL_M);
  return {
    resemblesArms: isIndependent && !fingers.every(({ isSlide, isTransverse }) => isSlide && isTransverse),
    // Equal gaps, as in a range that is symmetric about the closed position, must not depend on rounding.
    closesWithLength:
      (gaps.at(-1) as number) < 0.9 * (gaps[0] as number) ||
      gaps.every((gap, sample) => sample === 0 || gap < (gaps[sample - 1] as number)),
    travels: fingers.flatMap(({ joint, travel }) => (travel > MIN_TRAVEL_M ? [[joint, travel]] : [])),
  };
}

/** The tip is the mean of the vertices that are furthest from a hinge's axis, or from a slide's axis through `hand`. */
function traceFinger(compiled: CompiledModel, samples: WorldFrames[], joint: number, hand: number): Finger {
  const frames = samples[0] as WorldFrames;
  const body: number = compiled.model.jnt_bodyid[joint];
  const isSlide = getJointKind(compiled, joint) === "slide";
  const [anchor, axis] = [readVector(frames.xanchor, joint), readVector(frames.xaxis, joint)];
  const origin = isSlide ? readVector(frames.xpos, hand) : anchor;
  const computeRadius = (point: Vector) => computeLength(cross(axis, subtractVectors(point, origin)));

  const points = readLinkSolids(compiled, frames, body).flatMap(({ vertices }) =>
    listIndices(vertices.length / 3).map((vertex) => readVector(vertices, vertex)),
  );
  const [inner, outer] = computeExtent(points.map(computeRadius));
  const [back, front] = computeExtent(points.map((point) => dot(point, axis)));
  const tipPoints = points.filter((point) => computeRadius(point) >= inner + 0.8 * (outer - inner) - 1e-9);
  const tip = scaleVector(tipPoints.reduce(addVectors), 1 / tipPoints.length);

  const readRows = ({ xmat }: WorldFrames) => [0, 1, 2].map((row) => readVector(xmat, 3 * body + row));
  const offset = subtractVectors(tip, readVector(frames.xpos, body));
  const localTip = readRows(frames)
    .map((row, index) => scaleVector(row, offset[index] as number))
    .reduce(addVectors);
  const path = samples.map((each) =>
    addVectors(readVector(each.xpos, body), readRows(each).map((row) => dot(row, localTip)) as Vector),
  );

  const travel = path.slice(1).reduce((sum, point, sample) => sum + computeDistance(point, path[sample] as Vector), 0);
  return {
    joint,
    isSlide,
    anchor,
    axis,
    path,
    travel,
    lever: computeRadius(tip),
    isTransverse: outer - inner > 1.5 * (front - back),
  };
}

/** Returns the solids, in world axes, that are rigid with `link`. Without any, it is a segment about its centre of mass. */
function readLinkSolids(compiled: CompiledModel, frames: WorldFrames, link: number): Solid[] {
  const { model } = compiled;
  const solids = listCollidingGeoms(model)
    .filter((geom) => isRigidWith(compiled, model.geom_bodyid[geom], link))
    .flatMap((geom) => readGeomShapes(compiled, frames, geom, 0))
    .filter((shape) => "vertices" in shape);
  if (solids.length > 0) return solids;

  const origin = readVector(frames.xpos, link);
  return [buildPointSolid(origin, subtractVectors(scaleVector(readVector(frames.xipos, link), 2), origin))];
}

function isRigidWith({ model }: CompiledModel, body: number, link: number): boolean {
  return link > 0 && (body === link || model.body_weldid[body] === link);
}

function buildPointSolid(...points: Vector[]): Solid {
  return { vertices: Float64Array.from(points.flat()), radius: 0, disc: 0 };
}

/** True if the tips move towards or away from each other. `other` may have another drive, or follow through a linkage. */
function areOpposed(compiled: CompiledModel, finger: Finger, other: Finger): boolean {
  if (finger === other || finger.isSlide !== other.isSlide) return false;
  const isCoupled = other.travel > MIN_TRAVEL_M;
  if (isCoupled && computeRatio(finger.travel, other.travel) < MIN_SIMILARITY) return false;

  const bodies = [finger, other].map(({ joint }): number => compiled.model.jnt_bodyid[joint]);
  const isOneBranch = getAncestry(compiled, Math.max(...bodies)).includes(Math.min(...bodies));
  if (isOneBranch && !(finger.isSlide && isCoupled)) return false;
  const isWithinReach = computeDistance(finger.anchor, other.anchor) < 2 * (finger.lever + other.lever);
  if (!finger.isSlide && !(isWithinReach && computeRatio(finger.lever, other.lever) >= MIN_SIMILARITY)) return false;

  return listIndices(SAMPLE_COUNT - 1).some((sample) => {
    const getTip = ({ path }: Finger, offset = 0) => path[sample + offset] as Vector;
    const line = subtractVectors(getTip(other), getTip(finger));
    const computeAlignment = (motion: Vector) => dot(motion, line) / (computeLength(motion) * computeLength(line));
    const computeApproach = (each: Finger) => computeAlignment(subtractVectors(getTip(each, 1), getTip(each)));

    const approach = computeApproach(finger);
    const freeMotion = other.isSlide ? other.axis : cross(other.axis, subtractVectors(getTip(other), other.anchor));
    const otherApproach = isCoupled
      ? -Math.sign(approach) * computeApproach(other)
      : Math.abs(computeAlignment(freeMotion));
    return Math.min(Math.abs(approach), otherApproach) >= MIN_ALIGNMENT;
  });
}

/** Returns the tip's distances from `hand` if it closes on a jaw. A folding elbow or a retracting quill does not. */
function findJawGaps(compiled: CompiledModel, frames: WorldFrames, finger: Finger, hand: number): number[] | undefined {
  const { model } = compiled;
  const { path, anchor, lever } = finger;
  // A site on the hand marks a grasp point, which may lie beyond a simplified shape.
  const sites = listIndices(model.nsite)
    .filter((site) => isRigidWith(compiled, model.site_bodyid[site], hand))
    .map((site) => buildPointSolid(readVector(frames.site_xpos, site)));
  const solids = [...readLinkSolids(compiled, frames, hand), ...sites].map(
    (solid) => new PosedSolid(solid, IDENTITY_POSE, 0),
  );
  const computeGap = (tip: Vector) => {
    const point = new PosedSolid(buildPointSolid(tip), IDENTITY_POSE, 0);
    return Math.max(0, Math.min(...solids.map((solid) => computeSeparation(point, solid, [1, 0, 0]))));
  };

  const gaps = path.map(computeGap);
  const [closedGap, openGap] = computeExtent(gaps);
  const closedTip = path[gaps.indexOf(closedGap)] as Vector;
  if (finger.isSlide) {
    // A slide with a short stroke stops before the jaw, so its line is followed for one more stroke.
    const stroke = subtractVectors(closedTip, path[gaps.indexOf(openGap)] as Vector);
    const extendedGaps = listIndices(SAMPLE_COUNT).map((sample) =>
      computeGap(addVectors(closedTip, scaleVector(stroke, sample / SAMPLE_COUNT))),
    );
    return finger.isTransverse && Math.min(...extendedGaps) < GAP_RATIO * openGap ? gaps : undefined;
  }

  const proximalPoint =
    [...getAncestry(compiled, hand), 0]
      .map((body) => readVector(frames.xpos, body))
      .find((origin) => computeDistance(origin, anchor) > 0.1 * lever) ?? anchor;
  const isDistal = computeDistance(closedTip, proximalPoint) > computeDistance(anchor, proximalPoint) + lever / 2;
  return isDistal && closedGap <= GAP_RATIO * openGap && openGap >= GAP_RATIO * lever ? gaps : undefined;
}

function computeExtent(values: number[]): [min: number, max: number] {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

function computeRatio(a: number, b: number): number {
  return Math.min(a, b) / Math.max(a, b);
}
