import sincos from "@stdlib/math-base-special-sincos";
import type { LiveReadings, Simulator } from "../../src/device/device.js";
import { BASE_HEIGHT_M } from "../../src/device/reference-arms.js";
import type { Load } from "../../src/events/motion.js";

export const STEP_S = 0.01;
export const ACCELERATION_CAP = 4;
const KP = 4;
const KD = 3;

/** Independent joints of unit inertia under a PD servo, with no gravity. Force equals commanded acceleration. */
export class BuiltinSimulator implements Simulator {
  readonly readings: LiveReadings;
  readonly setpoints: Float64Array;
  private readonly state: Float64Array;
  /** x and z of the base, then of each link's distal end. */
  private readonly linkEnds: Float64Array;
  private readonly direction = new Float64Array(2);
  private loads: readonly Load[] = [];

  constructor(private readonly lengths: number[]) {
    const jointCount = lengths.length;
    this.state = new Float64Array(4 * jointCount);
    const getSection = (index: number) => this.state.subarray(index * jointCount, (index + 1) * jointCount);

    this.readings = { pos: getSection(0), vel: getSection(1), force: getSection(2), points: new Float64Array(3) };
    this.setpoints = getSection(3);
    this.linkEnds = new Float64Array(2 * jointCount + 2);
    this.linkEnds[1] = BASE_HEIGHT_M;
    this.updateKinematics();
  }

  step(): void {
    const { pos, vel, force } = this.readings;

    for (let joint = 0; joint < pos.length; joint++) {
      const [position, speed] = [pos[joint] as number, vel[joint] as number];
      const demand = KP * ((this.setpoints[joint] as number) - position) - KD * speed;
      const effort = Math.max(-ACCELERATION_CAP, Math.min(ACCELERATION_CAP, demand));
      const nextSpeed = speed + (effort + this.computeExternalTorque(joint)) * STEP_S;

      force[joint] = effort;
      vel[joint] = nextSpeed;
      pos[joint] = position + nextSpeed * STEP_S;
    }
    this.updateKinematics();
  }

  hold(): void {
    this.setpoints.set(this.readings.pos);
  }

  load(loads: readonly Load[]): void {
    this.loads = loads;
  }

  sensors(): number[] {
    return [];
  }

  warning(): undefined {}

  save(): Uint8Array {
    return new Uint8Array(this.state.slice().buffer);
  }

  restore(bytes: Uint8Array): void {
    new Uint8Array(this.state.buffer).set(bytes);
    this.loads = [];
    this.updateKinematics();
  }

  /** A force on a link acts at its distal end. */
  private computeExternalTorque(joint: number): number {
    let torque = 0;

    for (const load of this.loads) {
      if ("joint" in load) {
        if (load.joint === `joint_${joint + 1}`) torque += load.torque;
        continue;
      }
      const end = Number(load.link.slice("link_".length));
      if (end <= joint) continue;

      const getLeverArm = (axis: number) =>
        (this.linkEnds[2 * end + axis] as number) - (this.linkEnds[2 * joint + axis] as number);
      torque += getLeverArm(1) * load.force[0] - getLeverArm(0) * load.force[2];
    }
    return torque;
  }

  private updateKinematics(): void {
    const { pos, points } = this.readings;
    const { direction, linkEnds, lengths } = this;
    let angle = 0;
    let x = 0;
    let z = BASE_HEIGHT_M;

    for (let joint = 0; joint < lengths.length; joint++) {
      angle += pos[joint] as number;
      // Unlike `Math.sin`, `sincos` gives the same bits on every processor.
      sincos.assign(angle, direction, 1, 0);
      x += (lengths[joint] as number) * (direction[1] as number);
      z -= (lengths[joint] as number) * (direction[0] as number);
      linkEnds[2 * joint + 2] = x;
      linkEnds[2 * joint + 3] = z;
    }
    points[0] = x;
    points[2] = z;
  }
}
