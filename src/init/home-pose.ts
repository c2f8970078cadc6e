import type { KinematicModel } from "../../adapters/mujoco/kinematic-model.js";
import type { Additions } from "../device/additions.js";
import { RANGE_SLACK } from "../envelope/limits/joint.js";
import type { Joint } from "../events/description.js";
import type { Tool } from "../events/scene.js";
import { rotateVector } from "../geometry/vector.js";
import { computeForwardKinematics, computeJacobianColumns } from "../planning/kinematics.js";
import { getJointSpan, samplePoses } from "./poses.js";

/** Penetration up to this depth is resting contact. */
const RESTING_DEPTH_M = 0.002;
/** Fractions of the arm's best dexterity. A pose below `POOR_DEXTERITY` is near a singularity. */
const POOR_DEXTERITY = 0.1;
const GOOD_DEXTERITY = 0.3;
/** Dexterity is not scored for shorter chains. */
const MIN_DEXTEROUS_JOINTS = 4;
/** The required distance from both ends of a joint's range, as a fraction of its span. */
const RANGE_MARGIN = 0.1;
/** A tool this close to the base axis defines no forward direction. */
const UPRIGHT_M = 0.05;
/** The fraction of a servo's rated force that gravity may require. */
const MAX_LOAD_RATIO = 0.7;
const MAX_GRID_POSES = 3 ** 7;
const SAMPLE_COUNT = 300;
const MAX_CANDIDATES = 400;

/** Returns another `home`, and the `defect` of the model's starting pose. Undefined if that pose is usable. */
export function chooseHomePose(model: KinematicModel): { home: Additions["home"]; defect: string } | undefined {
  const { joints } = model.modelIndex.description;
  const start = model.getKeyframePose();
  const outOfRange = model.findOutOfRangeJoints();
  const centre = joints.map((joint, index) => getCentre(joint, start[index] as number));
  const search = new PoseSearch(model, centre);

  // Only a violation overrides an authored keyframe. An all-zero pose is a default, so a defect overrides it too.
  const defect =
    findViolation(model, start) ??
    (model.keyframes.length > 0 && start.some(Boolean) ? undefined : search.findDefect(start));
  if (defect === undefined) {
    const [jointId] = Object.keys(outOfRange);
    return jointId ? { home: outOfRange, defect: `has ${jointId} outside its range` } : undefined;
  }

  const keyframe = model.keyframes.find((name, index) => {
    const pose = model.getKeyframePose(index);
    return name !== "" && !findViolation(model, pose, index) && !search.findDefect(pose);
  });
  if (keyframe) return { home: keyframe, defect };

  const pose = search.findBestPose();
  const positions = joints.flatMap(({ id, drive }, index) => (drive === "servo" ? [[id, pose?.[index]]] : []));
  return pose && { home: { ...Object.fromEntries(positions), ...outOfRange }, defect };
}

function findViolation(model: KinematicModel, pose: number[], keyframe?: number): string | undefined {
  const outside = model.modelIndex.description.joints.find(
    (joint, index) => joint.drive === "servo" && getRangeMargin(joint, pose[index] as number) < -RANGE_SLACK / 2,
  );
  if (outside) return `has ${outside.id} outside its range`;

  const contact = model.findContacts(pose, keyframe).find(({ depth }) => depth > RESTING_DEPTH_M);
  const [first, second] = contact?.links.map((link) => model.links[link]?.id) ?? [];
  return contact && `has ${second} inside ${first}`;
}

/** Returns the distance to the nearer end of the range; negative outside it. */
function getRangeMargin({ range }: Joint, position: number): number {
  return range ? Math.min(position - range[0], range[1] - position) : Number.POSITIVE_INFINITY;
}

function getSpanWidth(joint: Joint, position: number): number {
  const [low, high] = getJointSpan(joint, position);
  return high - low;
}

function getCentre(joint: Joint, position: number): number {
  const { drive, range } = joint;
  const hasMargin = getRangeMargin(joint, position) >= 3 * RANGE_MARGIN * getSpanWidth(joint, position);
  return drive !== "servo" || !range || hasMargin ? position : roundPosition((range[0] + range[1]) / 2);
}

function roundPosition(position: number): number {
  return Math.round(position * 1000) / 1000 + 0;
}

/** Searches for a collision-free pose with the tool raised, in front of the base and pointing down. */
class PoseSearch {
  private readonly joints: Joint[];
  private readonly tool: Tool | undefined;
  private readonly candidates: number[][];
  private readonly gridPoses: Set<number[]>;
  private readonly bestDexterity: number;

  constructor(
    private readonly model: KinematicModel,
    private readonly centre: number[],
  ) {
    const { joints, tool } = model.modelIndex.description;
    this.joints = joints;
    this.tool = tool;

    const samples = samplePoses(joints, centre, SAMPLE_COUNT).map((pose) => pose.map(roundPosition));
    this.gridPoses = new Set(this.buildGridPoses());
    this.candidates = [...this.gridPoses, ...samples.filter((pose) => !this.findJointNearLimit(pose))];
    this.bestDexterity = Math.max(...this.candidates.map((pose) => this.computeDexterity(pose)));
  }

  /** Returns why `pose` is a poor starting pose although it violates no limit. */
  findDefect(pose: number[]): string | undefined {
    const joint = this.findJointNearLimit(pose);
    if (joint) return `has ${joint.id} at the end of its range`;

    const contact = this.model.findContacts(pose).find(({ links: [first] }) => first > 0);
    const [first, second] = contact?.links.map((link) => this.model.links[link]?.id) ?? [];
    if (contact) return `has ${second} against ${first}`;
    if (this.model.computeGravityLoadRatio(pose) > 1) return "is more than its servos can hold";

    const isSingular = this.bestDexterity > 0 && this.computeDexterity(pose) < POOR_DEXTERITY * this.bestDexterity;
    return isSingular ? "is singular, so the tool could not move every way" : undefined;
  }

  findBestPose(): number[] | undefined {
    const ranked = this.candidates
      .map((pose) => ({ pose, score: this.scorePose(pose) + Number(this.gridPoses.has(pose)) }))
      .sort((a, b) => b.score - a.score)
      .map(({ pose }) => pose);
    const isClear = (pose: number[]) => this.model.findContacts(pose).length === 0;
    const isFeasible = (pose: number[]) => isClear(pose) && this.model.computeGravityLoadRatio(pose) < MAX_LOAD_RATIO;

    const robustPose = ranked
      .slice(0, MAX_CANDIDATES)
      .find((pose) => isFeasible(pose) && this.getNeighbours(pose).every(isFeasible));
    return (
      robustPose ??
      ranked.find(isFeasible) ??
      ranked.find(isClear) ??
      ranked.find((pose) => !findViolation(this.model, pose))
    );
  }

  /** Returns every combination of each hinge at its centre or offset by up to ±90°. */
  private buildGridPoses(): number[][] {
    let poses = [this.centre];
    for (const [index, joint] of this.joints.entries()) {
      if (joint.drive !== "servo" || joint.kind === "slide" || poses.length >= MAX_GRID_POSES) continue;

      const from = this.centre[index] as number;
      const bend = Math.min(Math.PI / 2, getRangeMargin(joint, from) - 1.5 * RANGE_MARGIN * getSpanWidth(joint, from));
      poses = poses.flatMap((pose) => [0, bend, -bend].map((offset) => pose.with(index, roundPosition(from + offset))));
    }
    return poses;
  }

  private getNeighbours(pose: number[]): number[][] {
    return this.joints.flatMap((joint, index) => {
      const from = pose[index] as number;
      const margin = RANGE_MARGIN * getSpanWidth(joint, from);
      return joint.drive === "servo" ? [pose.with(index, from - margin), pose.with(index, from + margin)] : [];
    });
  }

  private findJointNearLimit(pose: number[]): Joint | undefined {
    return this.joints.find((joint, index) => {
      const position = pose[index] as number;
      return joint.drive === "servo" && getRangeMargin(joint, position) < RANGE_MARGIN * getSpanWidth(joint, position);
    });
  }

  private scorePose(pose: number[]): number {
    const { joints, tool, centre } = this;
    const deviation = pose.reduce((sum, position, index) => sum + Math.abs(position - (centre[index] as number)), 0);
    if (!tool) return -deviation;

    const { position, orientation } = computeForwardKinematics({ joints, tool }, pose);
    const dexterityScore =
      this.bestDexterity > 0 ? Math.min(1, this.computeDexterity(pose) / (GOOD_DEXTERITY * this.bestDexterity)) : 0;
    const shoulderHeight = Math.max(UPRIGHT_M, tool.chain[0]?.anchor[2] ?? 0);
    const heightScore =
      Number(position[2] > shoulderHeight) + 0.25 * Number(this.getElbowHeight(tool, pose) > 1.5 * shoulderHeight);
    const downScore = -rotateVector(orientation, [0, 0, 1])[2];
    const [x, y] = computeForwardKinematics({ joints, tool }, centre).position;
    const forwardScore =
      Math.hypot(x, y) > UPRIGHT_M ? Math.sign(position[0] * x + position[1] * y) : 0.1 * Math.sign(position[0]);
    return 4 * dexterityScore + 2 * heightScore + 0.5 * (downScore + forwardScore) - 0.1 * deviation;
  }

  private getElbowHeight({ chain, ...tool }: Tool, pose: number[]): number {
    const elbow = Math.ceil(chain.length / 2) - 1;
    const rest = { ...tool.rest, position: chain[elbow]?.anchor ?? tool.rest.position };
    const upperArm = { ...tool, chain: chain.slice(0, elbow), rest };
    return computeForwardKinematics({ joints: this.joints, tool: upperArm }, pose).position[2];
  }

  /** Yoshikawa's manipulability: of position only, or with orientation for six or more joints. */
  private computeDexterity(pose: number[]): number {
    const { joints, tool } = this;
    if (!tool || tool.chain.length < MIN_DEXTEROUS_JOINTS) return 0;

    const frames = computeForwardKinematics({ joints, tool }, pose);
    const columns = computeJacobianColumns(frames).map((column) => column.flat());
    const rows = (columns.length < 6 ? [0, 1, 2] : [0, 1, 2, 3, 4, 5]).map((row) =>
      columns.map((column) => column[row] as number),
    );
    const volume = computeVolume(rows);
    return volume > 1e-9 ? volume : 0;
  }
}

/** Returns the volume that the vectors span, by Gram-Schmidt. */
function computeVolume([first, ...rest]: number[][]): number {
  if (!first) return 1;
  const dotWithFirst = (vector: number[]) => vector.reduce((sum, part, i) => sum + part * (first[i] as number), 0);
  const square = dotWithFirst(first);
  if (square < 1e-18) return 0;

  const residuals = rest.map((vector) => {
    const projection = dotWithFirst(vector) / square;
    return vector.map((part, index) => part - projection * (first[index] as number));
  });
  return Math.sqrt(square) * computeVolume(residuals);
}
