import { type RevoluteImpulseJoint, type RigidBody, World } from "@dimforge/rapier3d-deterministic-compat";
import atan2 from "@stdlib/math-base-special-atan2";
import type { LiveReadings, Simulator } from "../../src/device/device.js";
import { BASE_HEIGHT_M } from "../../src/device/reference-arms.js";
import type { Load } from "../../src/events/motion.js";
import { JOINT_RANGE, type Link } from "./arms.js";

/** With a larger constraint error, the hinge's angle no longer describes the arm's pose. */
const MAX_HINGE_GAP_M = 0.02;

type SimulatedLink = Link & { body: RigidBody; hinge: RevoluteImpulseJoint };

/** Rapier stores body poses, from which joint positions and velocities are derived. */
export class RapierSimulator implements Simulator {
  readonly readings: LiveReadings;
  readonly setpoints: Float64Array;

  /** A saved state is these angles and setpoints, then the engine's snapshot. */
  private readonly jointState: Float64Array;
  private simulatedLinks: SimulatedLink[];
  private loads: readonly Load[] = [];
  private isSeparated = false;

  constructor(
    private readonly links: Link[],
    private world: World,
  ) {
    const count = links.length;
    this.jointState = new Float64Array(2 * count);
    this.setpoints = this.jointState.subarray(count);
    this.readings = {
      pos: this.jointState.subarray(0, count),
      vel: new Float64Array(count),
      force: new Float64Array(count).fill(Number.NaN),
      points: new Float64Array(3),
    };
    this.simulatedLinks = this.bindLinks();
    this.updateReadings();
  }

  step(): void {
    for (const [joint, { hinge, stiffness, damping }] of this.simulatedLinks.entries()) {
      hinge.configureMotorPosition(this.setpoints[joint] as number, stiffness, damping);
    }

    // A snapshot would include applied forces, so they are set only during the step.
    for (const load of this.loads) this.applyLoad(load);
    this.world.step();
    for (const { body } of this.loads.length > 0 ? this.simulatedLinks : []) {
      body.resetForces(false);
      body.resetTorques(false);
    }
    this.updateReadings();
  }

  hold(): void {
    this.setpoints.set(this.readings.pos.map((angle) => Math.max(JOINT_RANGE[0], Math.min(JOINT_RANGE[1], angle))));
  }

  load(loads: readonly Load[]): void {
    this.loads = loads;
  }

  sensors(): number[] {
    return [];
  }

  warning(): string | undefined {
    return this.isSeparated ? `a Rapier hinge separated by ${MAX_HINGE_GAP_M} m or more` : undefined;
  }

  save(): Uint8Array {
    return Buffer.concat([new Uint8Array(this.jointState.buffer), this.world.takeSnapshot()]);
  }

  restore(bytes: Uint8Array): void {
    const world = World.restoreSnapshot(bytes.subarray(this.jointState.byteLength));
    if (!world) throw new Error("the saved state is not a Rapier snapshot of this model");

    this.world.free();
    Object.assign(this, { world, loads: [], isSeparated: false });
    new Uint8Array(this.jointState.buffer).set(bytes.subarray(0, this.jointState.byteLength));
    this.simulatedLinks = this.bindLinks();
    this.updateReadings();
  }

  private bindLinks(): SimulatedLink[] {
    const hinges = this.world.impulseJoints.getAll() as RevoluteImpulseJoint[];
    return hinges.map((hinge, index) => ({ ...(this.links[index] as Link), hinge, body: hinge.body2() }));
  }

  /** A force on a link acts at its centre of mass, in world axes. */
  private applyLoad(load: Load): void {
    const index = Number(("joint" in load ? load.joint : load.link).split("_")[1]) - 1;
    const body = this.simulatedLinks[index]?.body;

    if ("joint" in load) {
      body?.addTorque({ x: 0, y: load.torque, z: 0 }, false);
      this.simulatedLinks[index - 1]?.body.addTorque({ x: 0, y: -load.torque, z: 0 }, false);
    } else {
      const [x, y, z] = load.force;
      body?.addForce({ x, y, z }, false);
    }
  }

  private updateReadings(): void {
    const { pos, vel, points } = this.readings;
    let parent = { w: 1, y: 0, speed: 0 };
    // During the loop, `points` is the distal end of the previous link.
    points.set([0, 0, BASE_HEIGHT_M]);

    for (const [joint, { body, length }] of this.simulatedLinks.entries()) {
      const { w, x, y, z } = body.rotation();
      const origin = body.translation();
      const speed = body.angvel().y;

      // The rotation about y relative to the parent. `Math.atan2` differs between processors.
      pos[joint] = 2 * atan2(parent.w * y - parent.y * w, parent.w * w + parent.y * y);
      vel[joint] = speed - parent.speed;
      parent = { w, y, speed };

      const gap =
        Math.abs(origin.x - (points[0] as number)) +
        Math.abs(origin.y - (points[1] as number)) +
        Math.abs(origin.z - (points[2] as number));
      if (!(gap < MAX_HINGE_GAP_M)) this.isSeparated = true;

      points[0] = origin.x + length * (1 - 2 * (y * y + z * z));
      points[1] = origin.y + length * 2 * (x * y + w * z);
      points[2] = origin.z + length * 2 * (x * z - w * y);
    }
  }
}
