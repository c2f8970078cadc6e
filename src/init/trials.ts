import type { Simulator } from "../device/device.js";
import { buildLimitBounds, type LimitBound } from "../envelope/bounds.js";
import { getExtremes } from "../envelope/margins.js";
import { getTargetRange, getTargetTolerance } from "../envelope/targets.js";
import { filterObjects } from "../events/bodies.js";
import type { Description, Joint, Snapshot } from "../events/description.js";
import type { Envelope, JointLimits } from "../events/envelope.js";
import { isDriven } from "../events/joints.js";
import { getJointLimits } from "../events/target-limits.js";
import { computeSegmentSteps } from "../planning/reference.js";
import { predictMotion } from "../runner/dry-run.js";

/** `short` gives the planner's highest acceleration. */
export const TRIAL_DISTANCES = { hinge: { long: 0.75, short: 0.13 }, slide: { long: 0.15, short: 0.03 } };
/** A trial that collides is retried at half the distance. */
const MAX_RETRIES = 2;
/** Fingers that meet within this fraction of their range count as closed. */
const GRIPPER_TOLERANCE_RATIO = 0.15;

interface Trial {
  joint: Joint;
  arrived: boolean;
  /** If `arrived` is false: `joint`, or another joint that was still moving. */
  faultyJoint: Joint;
  /** The final distance from the target, or 0 if that is within tolerance. */
  positionError: number;
  extremes: number[];
}

/** A joint index and a target that collided even after `MAX_RETRIES`. */
export interface BlockedMove {
  joint: number;
  value: number;
}

/** Moves each joint in turn from the starting pose on a twin, and records the extremes. */
export class TrialMoves {
  readonly blockedMoves: BlockedMove[] = [];
  private readonly bounds: LimitBound[];
  private readonly trials: Trial[];

  /** `envelope` supplies the speeds and allowed contacts. Its other limits do not end a trial. */
  constructor(
    private readonly twin: Simulator,
    private readonly description: Description,
    private readonly envelope: Envelope,
    private readonly home: Snapshot,
  ) {
    this.bounds = buildLimitBounds(envelope, description);
    this.trials = description.joints.flatMap((joint, index) => {
      if (!isDriven(joint)) return [];
      const { long, short } = TRIAL_DISTANCES[joint.kind];
      const travels = joint.drive === "gripper" ? [-Infinity, Infinity] : [-long, long, short];
      return travels.flatMap((travel) => this.runTrial(index, travel, MAX_RETRIES));
    });
  }

  /** Returns the minimum and maximum of one limit bound in each of `trials`. */
  getObservedExtremes(
    code: LimitBound["code"],
    part: string,
    trials = this.trials.filter(({ arrived }) => arrived),
  ): number[] {
    const index = this.bounds.findIndex((each) => each.code === code && each.part === part);
    return index < 0 ? [] : trials.flatMap(({ extremes }) => getExtremes(extremes, index));
  }

  getPeak(code: LimitBound["code"], part: string): number {
    return Math.max(0, ...this.getObservedExtremes(code, part).map(Math.abs));
  }

  getMaxPositionError(joint: Joint): number {
    return Math.max(
      0,
      ...this.trials.map((trial) => (trial.joint === joint && trial.arrived ? trial.positionError : 0)),
    );
  }

  /** Returns the joints that, without a collision, missed a target, did not settle or exceeded vel_max. */
  findUnstableJoints(): Joint[] {
    return this.description.joints.filter((joint) => {
      const jointTrials = this.trials.filter((trial) => trial.joint === joint);
      const maxSpeed = joint.drive === "gripper" ? Infinity : (getJointLimits(this.envelope, joint.id)?.vel_max ?? 0);
      const failed = this.trials.some(({ arrived, faultyJoint }) => !arrived && faultyJoint === joint);
      return failed || this.getObservedExtremes("vel", joint.id, jointTrials).some((vel) => Math.abs(vel) > maxSpeed);
    });
  }

  private runTrial(index: number, travel: number, retries: number): Trial[] {
    const { twin, description, envelope, home } = this;
    const joint = description.joints[index] as Joint;
    const from = home.setpoints[index] as number;
    const [low, high] = getTargetRange(getJointLimits(envelope, joint.id) as JointLimits, joint);
    const value = Math.max(low, Math.min(high, from + travel));

    const path = [home.setpoints, home.setpoints.with(index, value)];
    const steps = computeSegmentSteps(envelope, description, path);
    const segments = [{ steps, path, goal: { joints: [], releases: true } }];
    const watch = { step: steps, joint: index, quantity: "pos" } as const;
    const plan = { kind: "motion", start_step: 0, segments, watch } as const;

    const prediction = predictMotion(twin, home, { description, envelope, plan });
    if (!("extremes" in prediction))
      return [{ joint, arrived: false, faultyJoint: joint, positionError: 0, extremes: [] }];

    const distance = Math.abs((prediction.readings.pos[index] as number) - value);
    const positionError = distance <= getTargetTolerance(envelope, description, joint.id) ? 0 : distance;
    const allowedError = joint.drive === "gripper" ? GRIPPER_TOLERANCE_RATIO * (high - low) : 0;
    const arrived = prediction.settled && positionError <= allowedError;
    const faultyJoint =
      positionError <= allowedError ? (findFastestJoint(description, prediction.readings.vel) ?? joint) : joint;
    const trial = { joint, arrived, faultyJoint, positionError, extremes: prediction.extremes };

    const hasContactForce = (code: LimitBound["code"]) =>
      this.getObservedExtremes(code, "contacts", [trial]).some((newtons) => newtons > 0);
    // A trial that strikes a loose object can still arrive, and its peaks would loosen the limits.
    const pressedIds = prediction.violating_bodies[this.bounds.findIndex(({ code }) => code === "contact_force")] ?? [];
    const hasHitObject =
      home.readings.scene?.held === null &&
      filterObjects(description.scene?.bodies).some(({ id }) => pressedIds.includes(id));
    const isBlocked =
      hasContactForce("contact") ||
      (joint.drive === "servo" && (hasHitObject || (!arrived && hasContactForce("contact_force"))));
    if (!isBlocked) return [trial];
    if (retries > 0) return this.runTrial(index, (value - from) / 2, retries - 1);

    this.blockedMoves.push({ joint: index, value });
    return [];
  }
}

function findFastestJoint({ joints }: Description, speeds: readonly (number | null)[]): Joint | undefined {
  const getSpeed = (joint: Joint) => Math.abs(speeds[joints.indexOf(joint)] ?? 0);
  return joints.filter(isDriven).sort((a, b) => getSpeed(b) - getSpeed(a))[0];
}
