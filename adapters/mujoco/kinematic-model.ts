import type { MjContact, MjData } from "@mujoco/mujoco";
import type { Device } from "../../src/device/device.js";
import { toDistinctIdentifiers } from "../../src/device/identifiers.js";
import type { Model } from "../../src/device/model.js";
import type { Pose, Quaternion } from "../../src/events/scene.js";
import type { Vector } from "../../src/events/values.js";
import type { Solid } from "../../src/geometry/collision-scene.js";
import { buildCellModelIndex } from "./cell-layout.js";
import { type CompiledModel, getJointKind, getStartKeyframe, readNames } from "./compiled-model.js";
import { applyCouplings, readCouplings } from "./couplings.js";
import { createDevice } from "./device.js";
import { compileModel } from "./engine.js";
import { buildFingerPredicate } from "./gripper-structure.js";
import type { ModelIndex } from "./model-index.js";
import { clampToRange, intersectRanges, type Range, readPair } from "./ranges.js";
import { listIndices, readVector } from "./tree.js";

/** A model body in the start pose. Index 0 is the world. */
export interface Link {
  id: string;
  parent: number;
  hasJoint: boolean;
  /** True for a moving part of the machine. */
  isMoving: boolean;
  isFinger: boolean;
  isLoose: boolean;
  pose: Pose;
  /** In the link's frame, as are `solids`. */
  centerOfMass: Vector;
  solids: Solid[];
  /** The names of its geoms that do not collide, and whether `solids` are made of them. */
  visualGeoms: string[];
  isVisualOnly: boolean;
}

/** Two indices into `links`, and their penetration depth in metres. */
export interface LinkContact {
  links: [number, number];
  depth: number;
}

/** Answers static queries at any pose, without stepping. A pose is indexed by the description's joints. */
export class KinematicModel {
  readonly modelIndex: ModelIndex;
  readonly links: Link[];
  readonly keyframes: string[];
  private readonly data: MjData;

  static async load(model: Model): Promise<KinematicModel> {
    return new KinematicModel(await compileModel(model), model);
  }

  private constructor(
    private readonly compiled: CompiledModel,
    source: Model,
  ) {
    const { mujoco, model } = compiled;
    this.modelIndex = buildCellModelIndex(compiled, source);
    this.keyframes = readNames(model, "keyframe");
    this.data = new mujoco.MjData(model);
    this.links = this.readLinks();
  }

  createDevice(): Device {
    return createDevice(this.compiled, this.modelIndex);
  }

  /** The default is the start keyframe, before the device settles. */
  getKeyframePose(keyframe = getStartKeyframe(this.compiled)): number[] {
    const { mujoco, model } = this.compiled;
    mujoco.mj_resetDataKeyframe(model, this.data, keyframe);
    return this.modelIndex.qpos.map((address) => this.data.qpos[address]);
  }

  /** Returns the machine's contacts with the servo joints at `pose` and all other joints as in `keyframe`. */
  findContacts(pose: number[], keyframe?: number): LinkContact[] {
    const { data } = this;
    const { mujoco, model } = this.compiled;
    this.setPose(pose, keyframe);
    mujoco.mj_kinematics(model, data);
    mujoco.mj_collision(model, data);

    using contacts = data.contact;
    const linkContacts = listIndices(data.ncon).map((index): LinkContact => {
      using contact = contacts.get(index) as MjContact;
      const [a, b]: [number, number] = [model.geom_bodyid[contact.geom1], model.geom_bodyid[contact.geom2]];
      return { links: [Math.min(a, b), Math.max(a, b)], depth: -contact.dist };
    });
    return linkContacts.filter(({ links }) => links.some((link) => this.links[link]?.isMoving));
  }

  /** Returns the largest fraction of its force limit that any servo needs to hold `pose` against gravity. */
  computeGravityLoadRatio(pose: number[]): number {
    const { mujoco, model } = this.compiled;
    const { servos, description } = this.modelIndex;
    this.setPose(pose);
    mujoco.mj_step1(model, this.data);

    const { qfrc_bias, qfrc_gravcomp } = this.data;
    const loadRatios = servos.map(
      ({ joint, dof }) =>
        Math.abs(qfrc_bias[dof] - qfrc_gravcomp[dof]) / (description.joints[joint]?.force_limit ?? Infinity),
    );
    return Math.max(0, ...loadRatios);
  }

  /** Returns the nearest valid position of each joint without an arm servo that starts outside its range or its rating. */
  findOutOfRangeJoints(ratings?: Map<string, { range: Range }>): Record<string, number> {
    const { model } = this.compiled;
    const { qpos, servos } = this.modelIndex;
    const servoAddresses = servos.map(({ joint }) => qpos[joint]);
    this.getKeyframePose();

    const entries = this.getScalarJoints().flatMap(({ id, joint }) => {
      const position: number = this.data.qpos[model.jnt_qposadr[joint]];
      const clampedPosition = clampToRange(
        position,
        intersectRanges(
          model.jnt_limited[joint] ? readPair(model.jnt_range, joint) : null,
          ratings?.get(id)?.range ?? null,
        ),
      );
      const isOutOfRange = Math.abs(clampedPosition - position) > 1e-3;
      return isOutOfRange && !servoAddresses.includes(model.jnt_qposadr[joint]) ? [[id, clampedPosition] as const] : [];
    });
    return Object.fromEntries(entries);
  }

  /** Returns the joints with another actuator type or, in a model with no actuators, all but coupled followers. */
  findJointsWithoutServo(): string[] {
    const { mujoco, model } = this.compiled;
    const followers = readCouplings(this.compiled).map(({ follower }) => follower);
    const { description, dofs, gripper } = this.modelIndex;
    const servoDofs = dofs.filter((_, joint) => description.joints[joint]?.drive === "servo");

    const actuatedJoints = listIndices(model.nactuator).map((actuator) => {
      const [type, target] = [model.actuator_trntype[actuator], model.actuator_trnid[2 * actuator]];
      const wrap = model.tendon_adr[target];
      if (type === mujoco.mjtTrn.mjTRN_JOINT.value || type === mujoco.mjtTrn.mjTRN_JOINTINPARENT.value) return target;

      const isFixedTendon =
        type === mujoco.mjtTrn.mjTRN_TENDON.value && model.wrap_type[wrap] === mujoco.mjtWrap.mjWRAP_JOINT.value;
      return isFixedTendon && model.actuator_biasprm[10 * actuator + 1] === 0 ? model.wrap_objid[wrap] : -1;
    });

    return this.getScalarJoints()
      .filter(({ joint }) => (model.nactuator > 0 ? actuatedJoints.includes(joint) : !followers.includes(joint)))
      .filter(({ joint }) => !servoDofs.includes(model.jnt_dofadr[joint]) && !gripper?.joints.includes(joint))
      .map(({ id }) => id);
  }

  private setPose(pose: number[], keyframe?: number): void {
    const { compiled, data, modelIndex } = this;
    this.getKeyframePose(keyframe);
    for (const { joint } of modelIndex.servos) data.qpos[modelIndex.qpos[joint] as number] = pose[joint];
    applyCouplings(compiled, data, []);
  }

  /** Returns the id and the MuJoCo index of each hinge and slide. */
  getScalarJoints(): { id: string; joint: number }[] {
    return toDistinctIdentifiers(readNames(this.compiled.model, "joint"))
      .map((id, joint) => ({ id, joint }))
      .filter(({ joint }) => getJointKind(this.compiled, joint));
  }

  private readLinks(): Link[] {
    const { compiled, data } = this;
    const { mujoco, model } = compiled;
    const { descriptions, frames } = this.modelIndex.scene;
    const shapes = this.modelIndex.collisionModel.shapes.filter((shape) => !("isProxy" in shape && shape.isProxy));
    const isFinger = buildFingerPredicate(compiled);
    this.getKeyframePose();
    mujoco.mj_kinematics(model, data);

    return toDistinctIdentifiers(readNames(model, "link")).map((id, body) => {
      const role = descriptions[frames.indexOf(model.body_weldid[body])]?.role;
      const orientation = [...data.xquat.subarray(4 * body, 4 * body + 4)] as Quaternion;
      return {
        id,
        parent: model.body_parentid[body],
        hasJoint: model.body_jntnum[body] > 0,
        isMoving: role === "link" || role === "gripper",
        isFinger: isFinger(body),
        isLoose: role === "object",
        pose: { position: readVector(data.xpos, body), orientation },
        centerOfMass: model.body_mass[body] > 1e-4 ? readVector(model.body_ipos, body) : [0, 0, 0],
        visualGeoms: compiled.visualGeoms?.[body] ?? [],
        isVisualOnly: compiled.visualOnlyBodies?.includes(body) ?? false,
        solids: shapes.flatMap((shape) => (frames[shape.body] === body && "vertices" in shape ? [shape] : [])),
      };
    });
  }
}
