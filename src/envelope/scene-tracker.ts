import { isMachineBody } from "../events/bodies.js";
import type { Envelope } from "../events/envelope.js";
import type { Body } from "../events/scene.js";
import { type CollisionScene, getPairKey } from "../geometry/collision-scene.js";
import { DisplacementBound, Odometer } from "../geometry/displacement.js";
import { getPosedBodies, isBodyNear, type PosedBody } from "../geometry/posed-bodies.js";
import { NO_BODY, type ProximityPair, ProximityTracker } from "../geometry/proximity.js";
import { createShapeQueries } from "../geometry/shape-tree.js";
import { buildAllowedPairPredicate, type PairPredicate } from "./allowed-pairs.js";
import { ExemptionRules } from "./exemptions.js";

/** In a recovery, a shape that starts too near another may come this much nearer while the servos take up the load. */
const RECOVERY_SLACK_M = 0.001;
/** A loose object has moved once any point of it may be this far from where the motion found it. */
const MOVED_DISTANCE_M = 1e-4;
/** A loose object rests on, or against, each body that is this near it. */
const RESTING_DISTANCE_M = 0.001;

/** The geometric state that the limits of one motion share: above all, which bodies count as moving. */
export class SceneTracker {
  readonly posedBodies: PosedBody[];
  readonly isAllowed: PairPredicate;
  readonly exemptions: ExemptionRules;
  /** The machine's bodies, then each loose object from the step at which it was grasped or moved. */
  readonly movingBodies: number[];

  private readonly odometer: Odometer;
  private readonly isBodyMoving: boolean[];
  private restingObjects: { body: number; displacement: DisplacementBound }[];
  private readonly startPoses: Float64Array;
  private readonly graspedAtStart: number;
  private readonly supports = new Map<number, boolean>();
  private readonly listeners: ((body: number) => void)[] = [];

  constructor(
    envelope: Envelope,
    readonly bodies: readonly Body[],
    readonly scene: CollisionScene,
    readonly isRecovery: boolean,
  ) {
    scene.updatePoses();
    this.posedBodies = getPosedBodies(scene.model, scene.poses);
    this.isAllowed = buildAllowedPairPredicate(envelope, bodies);
    this.exemptions = ExemptionRules.forModel(scene.model, bodies);
    this.odometer = new Odometer(scene);
    this.startPoses = scene.poses.slice();
    this.graspedAtStart = scene.graspedBody;

    this.isBodyMoving = bodies.map((body, index) => isMachineBody(body) || index === scene.graspedBody);
    this.movingBodies = [...bodies.keys()].filter((body) => this.isBodyMoving[body]);
    this.restingObjects = scene.objects
      .filter((body) => !this.isBodyMoving[body])
      .map((body) => ({ body, displacement: new DisplacementBound(this.odometer, this.posedBodies, body, NO_BODY) }));
    for (const { displacement } of this.restingObjects) displacement.reset();
  }

  /** Must be called once after every step, before the probes are updated. */
  update(): void {
    const { positions, graspedBody } = this.scene;
    this.odometer.update();

    for (const { body, displacement } of this.restingObjects) {
      if (body === graspedBody || !(displacement.computeDisplacement(positions) < MOVED_DISTANCE_M)) {
        this.markMoving(body);
      }
    }
  }

  isMoving(body: number): boolean {
    return this.isBodyMoving[body] === true;
  }

  isMachine(body: number): boolean {
    return isMachineBody(this.bodies[body] as Body);
  }

  /** Returns true if one of the two is a loose object that rested on the other at the start, and neither is grasped. */
  isSupport(a: number, b: number, graspedBody = this.scene.graspedBody): boolean {
    const isLoose = (body: number) => !this.isMachine(body) && body !== this.graspedAtStart && body !== graspedBody;
    if (!isLoose(a) || !isLoose(b)) return false;

    return this.supports.getOrInsertComputed(getPairKey(a, b), () => {
      const startBodies = getPosedBodies(this.scene.model, this.startPoses);
      const [object, other] = this.bodies[a]?.role === "object" ? [a, b] : [b, a];
      return restsOn(startBodies[object] as PosedBody, startBodies[other] as PosedBody);
    });
  }

  /** A recovery's slack applies to each shape by itself, so its shapes do not share a query. */
  createQueries(shapes: PosedBody["shapes"]): ProximityPair["createQueries"] {
    return createShapeQueries(shapes, this.isRecovery);
  }

  /** Returns the indices of the shapes of `support` that `object` did not rest on at the start. */
  listUnsupportingShapes(object: number, support: number): number[] {
    const startBodies = getPosedBodies(this.scene.model, this.startPoses);
    return (startBodies[support] as PosedBody).shapes.flatMap((shape, index) =>
      isBodyNear(startBodies[object] as PosedBody, shape, RESTING_DISTANCE_M) ? [] : [index],
    );
  }

  /**
   * Tracks the pairs that `listPairs` gives for each moving body, and for each object that starts to move later.
   * `earlier` holds the moving bodies that have been listed already, so that a pair of two can be listed once.
   */
  trackProximity(
    limitM: number,
    listPairs: (body: number, earlier: ReadonlySet<number>) => ProximityPair[],
    ceilingM?: number,
  ): ProximityTracker {
    const tracker = new ProximityTracker(this.odometer, this.posedBodies, limitM, ceilingM);
    const listed = new Set<number>();
    const listNewPairs = (body: number) => {
      const pairs = listPairs(body, listed);
      listed.add(body);
      return pairs;
    };

    tracker.addInitialPairs(this.movingBodies.flatMap(listNewPairs), this.isRecovery ? RECOVERY_SLACK_M : undefined);
    this.listeners.push((body) => {
      for (const pair of listNewPairs(body)) tracker.addPair(pair);
    });
    return tracker;
  }

  private markMoving(body: number): void {
    this.restingObjects = this.restingObjects.filter((object) => object.body !== body);
    this.isBodyMoving[body] = true;
    this.movingBodies.push(body);
    for (const listener of this.listeners) listener(body);
  }
}

export function restsOn(object: PosedBody, support: PosedBody): boolean {
  return support.shapes.some((shape) => isBodyNear(object, shape, RESTING_DISTANCE_M));
}
