import {
  AXIS_SIZE,
  type CollisionModel,
  type CollisionScene,
  type ContactList,
  POSE_SIZE,
} from "../../src/geometry/collision-scene.js";
import type { BodyIndex } from "./bodies.js";
import type { CompiledModel } from "./compiled-model.js";
import { CONTACT, type DataMemory, getAddress } from "./memory.js";

/** A grasp survives a loss of contact this long, so that contact chatter is not reported as a drop. */
const GRASP_GRACE_S = 0.05;
/** The largest dot product of two contact normals that counts as a grasp. */
const MAX_GRIP_ALIGNMENT = -0.5;

/** Saved state: `graspedBody` + 1, and the steps since the grasp was last detected. */
export const SCENE_STATE_SIZE = 2;

/** A body's offset in `poses`, and the engine addresses of its position and rotation. */
interface BodyFrame {
  poseOffset: number;
  xpos: number;
  xmat: number;
}

export class MujocoCollisionScene implements CollisionScene {
  readonly objects: number[];
  readonly positions: Float64Array;
  readonly previousPositions: Float64Array;
  readonly poses: Float64Array;
  readonly axes: Float64Array;
  graspedBody = -1;
  readonly touching: ContactList = { count: 0, first: [], second: [], value: [] };
  readonly forces: ContactList = { count: 0, first: [], second: [], value: [] };

  /** The address, in doubles, of each contact in `touching`. */
  private readonly contactAddresses: number[] = [];
  private readonly frames: BodyFrame[];
  private readonly movingFrames: BodyFrame[];
  private readonly addresses: { qpos: number; xanchor: number; xaxis: number };
  private readonly computeKinematics: () => void;
  /** The fraction of the last step that `poses` holds, and that the engine's own poses hold. NaN if it is stale. */
  private posesFraction = 1;
  private engineFraction = 1;
  private readonly isPyramidal: boolean;
  private readonly graceSteps: number;

  constructor(
    { mujoco, model: engineModel }: CompiledModel,
    private readonly memory: DataMemory,
    private readonly bodies: BodyIndex,
    readonly model: CollisionModel,
    private readonly state: Float64Array,
  ) {
    const { descriptions } = bodies;
    this.objects = descriptions.flatMap(({ role }, body) => (role === "object" ? [body] : []));
    this.frames = bodies.frames.map((frame, body) => ({
      poseOffset: POSE_SIZE * body,
      xpos: getAddress(memory.data.xpos) + 3 * frame,
      xmat: getAddress(memory.data.xmat) + 9 * frame,
    }));
    this.movingFrames = this.frames.filter((_, body) => descriptions[body]?.role !== "fixed");
    this.positions = new Float64Array(engineModel.nq);
    this.previousPositions = new Float64Array(engineModel.nq);
    this.poses = new Float64Array(POSE_SIZE * descriptions.length);
    this.axes = new Float64Array(AXIS_SIZE * engineModel.njnt);
    this.addresses = {
      qpos: getAddress(memory.data.qpos),
      xanchor: getAddress(memory.data.xanchor),
      xaxis: getAddress(memory.data.xaxis),
    };
    this.computeKinematics = mujoco.mj_kinematics.bind(mujoco, engineModel, memory.data);
    this.isPyramidal = engineModel.opt.cone === mujoco.mjtCone.mjCONE_PYRAMIDAL.value;
    this.graceSteps = Math.ceil(GRASP_GRACE_S / engineModel.opt.timestep);
  }

  /** Intermediate poses are computed in the engine's own data. Computing those of 1 again restores the same bits. */
  updatePoses(fraction = 1): void {
    if (fraction === this.posesFraction) return;

    if (fraction !== this.engineFraction) {
      const { doubles } = this.memory;
      for (const [index, end] of this.positions.entries()) {
        const start = this.previousPositions[index] as number;
        doubles[this.addresses.qpos + index] = fraction === 1 ? end : start + fraction * (end - start);
      }
      this.computeKinematics();
      this.engineFraction = fraction;
    }
    this.readPoses(this.movingFrames);
    this.posesFraction = fraction;
  }

  /** Call after positions change other than by a step. */
  refresh(): void {
    this.forces.count = 0;
    this.graspedBody = (this.state[0] as number) - 1;
    this.readPositions();
    this.previousPositions.set(this.positions);
    this.readPoses(this.frames);
    this.posesFraction = 1;
    this.engineFraction = 1;
    this.readContacts();
  }

  /** Call after `mj_step1`, which computes poses and contacts. */
  updateAfterStep(): void {
    this.posesFraction = Number.NaN;
    this.readPositions();
    this.readContacts();
    if (this.objects.length > 0) this.updateGrasp();
  }

  /** Call after `mj_step2`, which solves the forces of the contacts last read. */
  readForces(): void {
    const { touching, forces, contactAddresses } = this;
    forces.count = 0;
    if (touching.count === 0) return;

    const efc_force: Float64Array = this.memory.data.efc_force;
    const { words } = this.memory;

    for (let index = 0; index < touching.count; index++) {
      const wordAddress = 2 * (contactAddresses[index] as number);
      const dim = words[wordAddress + CONTACT.dim] as number;
      const address = words[wordAddress + CONTACT.efc_address] as number;

      // The normal force is the sum of a pyramidal cone's rows, or the first row of an elliptic cone.
      let normal = 0;
      const rows = this.isPyramidal && dim > 1 ? 2 * (dim - 1) : 1;
      for (let row = 0; row < rows; row++) normal += efc_force[address + row] as number;
      addPairValue(forces, touching.first[index] as number, touching.second[index] as number, normal);
    }
  }

  private readPositions(): void {
    const { positions, previousPositions } = this;
    const { doubles } = this.memory;

    for (let index = 0; index < positions.length; index++) {
      previousPositions[index] = positions[index] as number;
      positions[index] = doubles[this.addresses.qpos + index] as number;
    }
  }

  private readPoses(frames: BodyFrame[]): void {
    const { doubles } = this.memory;
    const { poses, axes } = this;
    const { xanchor, xaxis } = this.addresses;

    for (let offset = 0, source = 0; offset < axes.length; offset += AXIS_SIZE, source += 3) {
      for (let index = 0; index < 3; index++) {
        axes[offset + index] = doubles[xanchor + source + index] as number;
        axes[offset + 3 + index] = doubles[xaxis + source + index] as number;
      }
    }
    for (const { poseOffset, xpos, xmat } of frames) {
      for (let index = 0; index < 3; index++) poses[poseOffset + index] = doubles[xpos + index] as number;
      for (let index = 0; index < 9; index++) poses[poseOffset + 3 + index] = doubles[xmat + index] as number;
    }
  }

  readContacts(): void {
    const { touching, contactAddresses } = this;
    const contactCount = this.memory.contactCount;
    touching.count = 0;
    if (contactCount === 0) return;

    const { owners } = this.bodies;
    const { words } = this.memory;

    for (let contact = 0; contact < contactCount; contact++) {
      const contactAddress = this.memory.contactsAddress + CONTACT.size * contact;
      const wordAddress = 2 * contactAddress;
      const first = owners[words[wordAddress + CONTACT.geom] as number] ?? -1;
      const second = owners[words[wordAddress + CONTACT.geom + 1] as number] ?? -1;
      const isActive = (words[wordAddress + CONTACT.efc_address] as number) >= 0;
      if (!isActive || first < 0 || second < 0) continue;

      contactAddresses[touching.count] = contactAddress;
      touching.first[touching.count] = first;
      touching.second[touching.count++] = second;
    }
  }

  private updateGrasp(): void {
    const { state, graspedBody } = this;
    const candidates = this.touching.count < 2 ? [] : [graspedBody, ...this.objects];
    const grasped = candidates.find((body) => this.isGrasped(body)) ?? -1;

    if (grasped >= 0 && (grasped === graspedBody || graspedBody < 0)) {
      state[0] = grasped + 1;
      state[1] = 0;
    } else if (graspedBody >= 0) {
      state.set((state[1] as number) < this.graceSteps ? [graspedBody + 1, (state[1] as number) + 1] : [0, 0]);
    }

    this.graspedBody = (state[0] as number) - 1;
  }

  /** True if two gripper links press `object` from opposite sides. */
  private isGrasped(object: number): boolean {
    const { count, first, second } = this.touching;
    const { doubles } = this.memory;
    const fingerContacts: { finger: number; sign: number; normalAddress: number }[] = [];

    for (let index = 0; index < count; index++) {
      const sign = first[index] === object ? -1 : second[index] === object ? 1 : 0;
      const finger = (sign < 0 ? second[index] : first[index]) as number;
      if (sign === 0 || this.bodies.descriptions[finger]?.role !== "gripper") continue;

      const normalAddress = (this.contactAddresses[index] as number) + CONTACT.normal;
      for (const other of fingerContacts) {
        let alignment = 0;
        for (let axis = 0; axis < 3; axis++)
          alignment += (doubles[normalAddress + axis] as number) * (doubles[other.normalAddress + axis] as number);
        if (other.finger !== finger && sign * other.sign * alignment < MAX_GRIP_ALIGNMENT) return true;
      }
      fingerContacts.push({ finger, sign, normalAddress });
    }
    return false;
  }
}

function addPairValue(pairs: ContactList, a: number, b: number, value: number): void {
  const [first, second] = [Math.min(a, b), Math.max(a, b)];
  let index = 0;
  while (index < pairs.count && (pairs.first[index] !== first || pairs.second[index] !== second)) index++;

  pairs.value[index] = value + (index < pairs.count ? (pairs.value[index] as number) : 0);
  pairs.first[index] = first;
  pairs.second[index] = second;
  pairs.count = Math.max(pairs.count, index + 1);
}
