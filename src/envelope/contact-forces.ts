import type { Envelope } from "../events/envelope.js";
import { type BodyPair, getPairKey } from "../geometry/collision-scene.js";
import type { SceneTracker } from "./scene-tracker.js";

/** The value of a forbidden contact that has no force. */
export const FIRST_TOUCH_N = 0.001;
/** In a recovery, a contact may press this much harder than it began. */
const RECOVERY_SLACK = { fraction: 0.1, forceN: 1 };

/** Reads the engine's contacts of moving bodies, either those that are allowed or those that are forbidden. */
export class ContactForceTracker {
  /** The largest force at this step. */
  forceN = 0;
  /** The two bodies of the largest force so far, the machine's first. */
  bodies: BodyPair | undefined;

  private maxForceN = 0;
  private previousGraspedBody: number;
  /** In a recovery: the pairs that touched at the start, with the force that each may reach once that is known. */
  private readonly tolerated = new Map<number, number | undefined>();

  constructor(
    private readonly envelope: Envelope,
    private readonly tracker: SceneTracker,
    private readonly kind: "allowed" | "forbidden",
  ) {
    this.previousGraspedBody = tracker.scene.graspedBody;
    const { count, first, second } = tracker.scene.touching;
    for (let index = 0; tracker.isRecovery && index < count; index++) {
      this.tolerated.set(getPairKey(first[index] as number, second[index] as number), undefined);
    }
    this.recordTouches();
  }

  update(): void {
    this.forceN = 0;
    this.recordTouches();

    // The forces acted during the step, so a grasp that began at its end does not count for them.
    const { forces, graspedBody } = this.tracker.scene;
    const { count, first, second, value } = forces;
    for (let index = 0; index < count; index++) {
      const a = first[index] as number;
      const b = second[index] as number;
      const forceN = value[index] as number;
      if (this.isTracked(a, b, this.previousGraspedBody) && !this.isTolerated(a, b, forceN))
        this.recordForce(a, b, forceN);
    }
    this.previousGraspedBody = graspedBody;
  }

  /** Counts `forceN` between two bodies at this step. */
  recordForce(a: number, b: number, forceN: number): void {
    this.forceN = Math.max(this.forceN, forceN);
    if (forceN < this.maxForceN) return;

    const pair: BodyPair = this.getRank(a) >= this.getRank(b) ? [a, b] : [b, a];
    // A grasp also forbids the object's contact with its support, so a tie goes to the machine's own contact.
    if (forceN === this.maxForceN && !(this.bodies && this.getRank(pair[0]) > this.getRank(this.bodies[0]))) return;
    this.maxForceN = forceN;
    this.bodies = pair;
  }

  /** A link outranks a grasped object, which outranks one that moves. */
  private getRank(body: number): number {
    const { tracker } = this;
    return (
      Number(tracker.isMoving(body)) + Number(body === tracker.scene.graspedBody) + 2 * Number(tracker.isMachine(body))
    );
  }

  private recordTouches(): void {
    if (this.kind === "allowed") return;

    const { touching, graspedBody } = this.tracker.scene;
    const { count, first, second } = touching;
    for (let index = 0; index < count; index++) {
      const a = first[index] as number;
      const b = second[index] as number;
      if (this.isTracked(a, b, graspedBody) && !this.tolerated.has(getPairKey(a, b)))
        this.recordForce(a, b, FIRST_TOUCH_N);
    }
  }

  private isTracked(a: number, b: number, graspedBody: number): boolean {
    const { tracker } = this;
    if (!tracker.isMoving(a) && !tracker.isMoving(b)) return false;
    return tracker.isAllowed(a, b)
      ? this.kind === "allowed"
      : this.kind === "forbidden" && !tracker.isSupport(a, b, graspedBody);
  }

  private isTolerated(a: number, b: number, forceN: number): boolean {
    const key = getPairKey(a, b);
    if (!this.tolerated.has(key)) return false;

    const initialLimitN = forceN * (1 + RECOVERY_SLACK.fraction) + RECOVERY_SLACK.forceN;
    const limitN = this.tolerated.get(key) ?? Math.max(initialLimitN, this.envelope.contacts?.force_max ?? 0);
    this.tolerated.set(key, limitN);
    return forceN <= limitN;
  }
}
