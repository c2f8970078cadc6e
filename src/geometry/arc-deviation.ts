import { AXIS_SIZE, type BodyKinematics, type CollisionScene, type Coordinate } from "./collision-scene.js";
import { computeDistance, type Vector } from "./vector.js";

/** Bounds how far a point on a body strays, during a step, from the straight line between its two ends. */
export class ArcDeviation {
  private readonly coordinates: { index: number; kind: Coordinate["kind"]; origin: number }[];
  /** The length of the chain from the first joint's anchor to the point. No rotation changes it. */
  private readonly chainLengthM: number;

  /** The scene's poses must be up to date, and `point` must be in world axes. */
  constructor(
    private readonly scene: CollisionScene,
    body: number,
    point: Vector,
  ) {
    const { model, axes, positions } = scene;
    const chain = (model.bodies[body] as BodyKinematics).coordinates.map((index) => {
      const { kind, joint } = model.coordinates[index] as Coordinate;
      const anchor = [...axes.subarray(AXIS_SIZE * joint, AXIS_SIZE * joint + 3)] as Vector;
      return { index, kind, origin: positions[index] as number, anchor };
    });
    this.coordinates = chain;
    this.chainLengthM = chain.reduce(
      (sum, { anchor }, index) => sum + computeDistance(anchor, chain[index + 1]?.anchor ?? point),
      0,
    );
  }

  /** With a total rotation θ and slide s in the step, the point's acceleration is at most θ² × reach + 2 θ s. */
  computeDeviation(): number {
    const { positions, previousPositions } = this.scene;
    let angle = 0;
    let slideM = 0;
    let reachM = this.chainLengthM;

    for (const { index, kind, origin } of this.coordinates) {
      const position = positions[index] as number;
      const change = Math.abs(position - (previousPositions[index] as number));
      if (kind === "slide") {
        slideM += change;
        reachM += Math.abs(position - origin) + change;
      } else {
        angle += kind === "hinge" ? change : Math.PI * change;
      }
    }
    return (angle * (angle * reachM + 2 * slideM)) / 8;
  }
}
