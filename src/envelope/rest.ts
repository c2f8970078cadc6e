import type { Simulator } from "../device/device.js";
import type { Description, Joint } from "../events/description.js";
import { isDriven } from "../events/joints.js";
import type { MotionPlan } from "../events/motion.js";
import type { CollisionScene } from "../geometry/collision-scene.js";
import { DisplacementBound, Odometer } from "../geometry/displacement.js";
import { getPosedBodies } from "../geometry/posed-bodies.js";
import { NO_BODY } from "../geometry/proximity.js";
import { computeStepTiming, REST_SPEED } from "../planning/timing.js";

/** In rad/s or m/s. A pendulum at its turning point is slow, but its speed changes by more within one window. */
const MAX_SPEED_CHANGE = 0.002;
/** Allows contact chatter, and the creep of a grasped object. */
const MAX_DISPLACEMENT_M = 0.001;
/** Bounds the difference between a body's displacements in the two halves of a window, to detect a turning point. */
const MAX_DISPLACEMENT_CHANGE_M = 0.0002;

/** Under rules 1, only driven joints had to be at rest. */
export function mustComeToRest(joint: Joint, { rules_version }: MotionPlan): boolean {
  return rules_version === undefined || isDriven(joint);
}

/** `movingStep` is the last step at which it was not at rest. */
interface RestSubject {
  id: string;
  movingStep: number;
}

/** Detects a window of consecutive steps in which every joint and every loose body is at rest. */
export class RestDetector {
  private readonly joints: (RestSubject & { index: number; maxSpeedChange: number; startSpeed: number })[];
  private readonly bodies: (RestSubject & { displacement: DisplacementBound })[];
  private readonly windowSteps: number;
  /** The scene's positions at the window's first step, and their change up to its middle step. */
  private readonly startPositions: Float64Array;
  private readonly firstHalfChanges: Float64Array;
  private step = 0;
  private restStepCount = 0;

  constructor(
    description: Description,
    private readonly simulator: Pick<Simulator, "readings" | "scene">,
    plan: MotionPlan,
  ) {
    const { scene } = simulator;
    const movingStep = Number.NEGATIVE_INFINITY;
    this.windowSteps = computeStepTiming(description.step_s).restSteps;
    this.joints = description.joints.flatMap((joint, index) => {
      const maxSpeedChange = isDriven(joint) ? Number.POSITIVE_INFINITY : MAX_SPEED_CHANGE;
      return mustComeToRest(joint, plan) ? [{ id: joint.id, movingStep, index, maxSpeedChange, startSpeed: 0 }] : [];
    });
    const bodies = scene && plan.rules_version === undefined ? boundLooseBodies(description, scene) : [];
    this.bodies = bodies.map((body) => ({ ...body, movingStep }));
    this.startPositions = new Float64Array(scene?.positions.length ?? 0);
    this.firstHalfChanges = this.startPositions.slice();
  }

  restart(): void {
    this.restStepCount = 0;
  }

  /** Must be called once after each `step` since `restart`. Returns true at the end of a whole window of rest. */
  update(step: number): boolean {
    const { scene } = this.simulator;
    this.step = step;
    const isAtRest = this.checkJoints() && (!scene || this.bodies.length === 0 || this.checkBodies(scene));
    this.restStepCount = isAtRest ? this.restStepCount + 1 : 0;
    return this.restStepCount >= this.windowSteps;
  }

  /** Returns the ids of the joints and bodies that were not at rest during the last window. */
  listMovingIds(): string[] {
    const moving = [...this.joints, ...this.bodies].filter((each) => each.movingStep > this.step - this.windowSteps);
    return [...new Set(moving.map(({ id }) => id))];
  }

  private checkJoints(): boolean {
    const { vel } = this.simulator.readings;
    let isAtRest = true;

    for (const joint of this.joints) {
      const speed = vel[joint.index] as number;
      if (this.restStepCount === 0) joint.startSpeed = speed;
      if (Math.abs(speed) < REST_SPEED && Math.abs(speed - joint.startSpeed) <= joint.maxSpeedChange) continue;

      joint.movingStep = this.step;
      isAtRest = false;
    }
    return isAtRest;
  }

  private checkBodies(scene: CollisionScene): boolean {
    const { positions } = scene;
    const { restStepCount, startPositions, firstHalfChanges } = this;
    const middleCount = this.windowSteps >> 1;

    if (restStepCount === 0) {
      scene.updatePoses();
      startPositions.set(positions);
      for (const { displacement } of this.bodies) displacement.reset();
    }
    if (restStepCount === middleCount) {
      firstHalfChanges.set(positions.map((position, index) => position - (startPositions[index] as number)));
    }
    if (!this.checkDisplacements(positions, MAX_DISPLACEMENT_M)) return false;
    if (restStepCount < this.windowSteps - 1 || middleCount === 0) return true;

    // At a constant velocity, removing the first half's rate of change gives the start positions again.
    const scale = restStepCount / middleCount;
    const residuals = positions.map((position, index) => position - scale * (firstHalfChanges[index] as number));
    return this.checkDisplacements(residuals, MAX_DISPLACEMENT_CHANGE_M);
  }

  private checkDisplacements(positions: Float64Array, limitM: number): boolean {
    let isAtRest = true;
    for (const body of this.bodies) {
      if (body.displacement.computeDisplacement(positions) < limitM) continue;

      body.movingStep = this.step;
      isAtRest = false;
    }
    return isAtRest;
  }
}

/** Bounds each loose object, and each link on a joint that may have no reading: a ball joint, or one that was left out. */
function boundLooseBodies({ scene: described, dropped, truncated }: Description, scene: CollisionScene) {
  const { model, poses } = scene;
  const odometer = new Odometer(scene);
  const mayBeUnread = (index: number) => {
    const coordinate = model.coordinates[index];
    return coordinate?.kind === "ball" || ((dropped > 0 || truncated) && !coordinate?.isServo);
  };

  return (described?.bodies ?? []).flatMap(({ id, role }, body) =>
    role === "object" || model.bodies[body]?.coordinates.some(mayBeUnread)
      ? [{ id, displacement: new DisplacementBound(odometer, getPosedBodies(model, poses), body, NO_BODY) }]
      : [],
  );
}
