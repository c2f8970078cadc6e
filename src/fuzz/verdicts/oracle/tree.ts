import type { OriginalModel } from "./inputs.js";
import { type LoadedModel, toId } from "./load-model.js";
import { computeNorm, readVector } from "./vector.js";

/** By `mjtJoint`. */
const JOINT_TYPES = ["free", "ball", "slide", "hinge"] as const;
const [EQUALITY_CONNECT, EQUALITY_WELD, EQUALITY_JOINT] = [0, 1, 2];
/** How far a slide is assumed to pass its range, and to travel if it has none. Only pruning depends on them. */
const SLIDE_OVERSHOOT_M = 0.05;
const UNLIMITED_SLIDE_M = 10;

/** A hinge, a slide or a ball joint. A free joint is a `translation` and a `ball`. */
export interface Joint {
  id: string;
  type: "hinge" | "slide" | "ball" | "translation";
  /** Its index in the model, and in `qpos`. */
  index: number;
  address: number;
  isServo: boolean;
}

export interface Body {
  index: number;
  name: string;
  /** The name by which an envelope refers to it. The welded parts of a loose object share one. */
  id: string;
  role: "fixed" | "link" | "object";
  isGripper: boolean;
  parent: Body | undefined;
  /** The same for bodies that are rigidly joined, and 0 for fixed ones. */
  rigidGroup: number;
  /** Each joint that moves it, from the base outwards, with an upper bound on its distance from the body's origin. */
  chain: { joint: Joint; radiusM: number }[];
}

export function readNames({ model }: LoadedModel, kind: "body" | "jnt" | "geom" | "site" | "key"): string[] {
  const table = Buffer.from(model.names as Int8Array);
  return Array.from(model[`name_${kind}adr`] as Int32Array, (start) =>
    table.toString("utf8", start, table.indexOf(0, start)),
  );
}

/** The oracle's own reading of a model's kinematic tree. */
export class Tree {
  readonly bodies: Body[] = [];
  readonly joints: Joint[] = [];
  /** A follower's position is a polynomial of its leader's. */
  readonly couplings: { follower: Joint; leader: Joint; coefficients: number[] }[] = [];
  private readonly attachments: [Body, Body][] = [];
  private readonly modelExclusions: [Body, Body][];
  /** The first joint of each chain, mapped to one that stands for all the chains coupled to it. */
  private readonly mechanisms = new Map<Joint | undefined, Joint | undefined>();

  constructor(loaded: LoadedModel, original: OriginalModel) {
    this.readBodies(loaded, original);
    this.readEqualities(loaded);
    this.assignRoles();
    this.modelExclusions = Array.from(loaded.model.exclude_signature as Int32Array, (signature) => [
      this.getBody(signature >> 16),
      this.getBody(signature & 0xffff),
    ]);
  }

  getBody(index: number): Body {
    return this.bodies[index] as Body;
  }

  /** Returns true for two moving bodies that are rigidly joined, or joined by one body's joints or by a constraint. */
  isJoined(a: Body, b: Body): boolean {
    const isOrderedJoined = (child: Body, parent: Body) =>
      this.getBody(child.rigidGroup).parent?.rigidGroup === parent.rigidGroup ||
      this.attachments.some(
        ([one, other]) => one.rigidGroup === child.rigidGroup && other.rigidGroup === parent.rigidGroup,
      );
    if (a.role === "fixed" || b.role === "fixed") return false;
    return a.rigidGroup === b.rigidGroup || isOrderedJoined(a, b) || isOrderedJoined(b, a);
  }

  isSameArm(a: Body, b: Body): boolean {
    const hasOwnServo = (body: Body, other: Body) =>
      body.chain.some(({ joint }) => joint.isServo && !other.chain.some((link) => link.joint === joint));
    const isConnected = this.getMechanism(a) === this.getMechanism(b);
    return a.role === "link" && b.role === "link" && isConnected && !(hasOwnServo(a, b) && hasOwnServo(b, a));
  }

  isExcludedByModel(a: Body, b: Body): boolean {
    return this.modelExclusions.some((pair) => pair.includes(a) && pair.includes(b));
  }

  private getMechanism({ chain }: Body): Joint | undefined {
    return this.mechanisms.get(chain[0]?.joint);
  }

  private readBodies(loaded: LoadedModel, { servos, gripperLinks }: OriginalModel): void {
    const { body_parentid, body_pos, jnt_bodyid, jnt_type, jnt_qposadr, jnt_pos } = loaded.model;
    const jointsByBody = Map.groupBy(readNames(loaded, "jnt").entries(), ([index]): number => jnt_bodyid[index]);

    for (const [index, name] of readNames(loaded, "body").entries()) {
      const parent = this.bodies[body_parentid[index]];
      const chain = (parent?.chain ?? []).map((link) => ({ ...link }));
      const extendChain = (lengthM: number) => {
        for (const link of chain) link.radiusM += lengthM;
      };
      extendChain(computeNorm(readVector(body_pos, 3 * index)));

      for (const [jointIndex, jointName] of jointsByBody.get(index) ?? []) {
        const id = toId(jointName) || `joint_${jointIndex + 1}`;
        const type = JOINT_TYPES[jnt_type[jointIndex]] ?? "hinge";
        const offsetM = computeNorm(readVector(jnt_pos, 3 * jointIndex));
        extendChain(type === "slide" ? computeSlideTravel(loaded, jointIndex) : 2 * offsetM);

        const parts = type === "free" ? (["translation", "ball"] as const) : [type];
        for (const [part, partType] of parts.entries()) {
          const address = jnt_qposadr[jointIndex] + 3 * part;
          const joint = { id, type: partType, index: jointIndex, address, isServo: servos.includes(id) };
          this.joints.push(joint);
          chain.push({ joint, radiusM: offsetM });
        }
      }

      const id = toId(name) || `body_${index}`;
      const rigidGroup = jointsByBody.has(index) ? index : (parent?.rigidGroup ?? 0);
      const isGripper = gripperLinks.includes(id);
      this.bodies.push({ index, name, id, role: "fixed", isGripper, parent, rigidGroup, chain });
      this.mechanisms.set(chain[0]?.joint, chain[0]?.joint);
    }
  }

  /** A mechanism with a servo or a gripper is part of the machine. Any other is loose. */
  private assignRoles(): void {
    const movingBodies = this.bodies.filter(({ chain }) => chain.length > 0);
    const drivenBodies = movingBodies.filter(
      ({ chain, isGripper }) => isGripper || chain.some(({ joint }) => joint.isServo),
    );
    const drivenMechanisms = new Set(drivenBodies.map((body) => this.getMechanism(body)));

    for (const body of movingBodies) {
      body.role = drivenMechanisms.has(this.getMechanism(body)) ? "link" : "object";
      if (body.role === "object") body.id = this.getBody(body.rigidGroup).id;
    }
  }

  private readEqualities({ mujoco, model }: LoadedModel): void {
    for (let equality = 0; equality < model.neq; equality++) {
      const type: number = model.eq_type[equality];
      const objects: number[] = [model.eq_obj1id[equality], model.eq_obj2id[equality]];
      const isKnown = [EQUALITY_CONNECT, EQUALITY_WELD, EQUALITY_JOINT].includes(type);
      if (!isKnown || !model.eq_active0[equality] || objects.includes(-1)) continue;

      const isBySite = model.eq_objtype[equality] === mujoco.mjtObj.mjOBJ_SITE.value;
      const owners = type === EQUALITY_JOINT ? model.jnt_bodyid : isBySite ? model.site_bodyid : undefined;
      const bodies = objects.map((object) => this.getBody(owners?.[object] ?? object)) as [Body, Body];
      if (bodies.some(({ chain }) => chain.length === 0)) continue;

      const [kept, merged] = bodies.map((body) => this.getMechanism(body));
      for (const [key, mechanism] of this.mechanisms) if (mechanism === merged) this.mechanisms.set(key, kept);

      if (type !== EQUALITY_JOINT) this.attachments.push(bodies);
      else {
        const [follower, leader] = objects.map((object) => this.joints.find(({ index }) => index === object));
        const offset = (equality * model.eq_data.length) / model.neq;
        const coefficients = [...model.eq_data.subarray(offset, offset + 5)];
        this.couplings.push({ follower: follower as Joint, leader: leader as Joint, coefficients });
      }
    }
  }
}

function computeSlideTravel({ model }: LoadedModel, joint: number): number {
  if (!model.jnt_limited[joint]) return UNLIMITED_SLIDE_M;
  const zero = model.qpos0[model.jnt_qposadr[joint]];
  return SLIDE_OVERSHOOT_M + Math.max(zero - model.jnt_range[2 * joint], model.jnt_range[2 * joint + 1] - zero);
}
