import type { DeviceDescription } from "../../src/device/device.js";
import { assignIdentifiers } from "../../src/device/identifiers.js";
import { ModelError } from "../../src/device/model.js";
import { MAX_ENTITIES, MAX_SENSORS } from "../../src/events/description.js";
import type { Body } from "../../src/events/scene.js";
import type { CollisionModel } from "../../src/geometry/collision-scene.js";
import { type AdapterVersion, getAdapterVersion } from "./adapter-version.js";
import { type BodyIndex, buildBodyIndex } from "./bodies.js";
import { buildCollisionModel } from "./collision-model.js";
import { type CompiledModel, getJointKind, readNames } from "./compiled-model.js";
import { ENGINE_VERSIONS } from "./engine.js";
import type { Gripper } from "./grippers.js";
import { readSensors } from "./sensors.js";
import { readJointDrive, type Servo } from "./servos.js";
import { describeTool, findToolSite } from "./tool.js";
import { canMove, computeWorldFrames, type WorldFrames } from "./tree.js";

const MAX_POINTS = 64;

/** Maps each described item to its index in MuJoCo's arrays. */
export interface ModelIndex {
  description: DeviceDescription;
  qpos: number[];
  dofs: number[];
  servos: Servo[];
  /** `joint` is an index into the description's joints. */
  gripper: (Gripper & { joint: number }) | undefined;
  sites: number[];
  sensors: number[];
  /** MuJoCo body indices, by the link ids that a disturbance accepts. */
  bodies: Map<string, number>;
  scene: BodyIndex;
  collisionModel: CollisionModel;
}

/** `options.tool` may name the tool's site. */
export function buildModelIndex(
  compiled: CompiledModel,
  options: Record<string, unknown> = {},
  version = getAdapterVersion(compiled.mujoco),
): ModelIndex {
  const { mujoco, model } = compiled;
  const [worldFrames] = computeWorldFrames(compiled, [new Map()]) as [WorldFrames];

  const machineBodies = version.findMachineBodies(compiled);
  const sites = findTrackedSites(compiled, version, machineBodies);
  const toolSite = findToolSite(
    compiled,
    version,
    sites.map(({ index }) => index),
    options.tool,
  );
  const gripper = version.findGripper(compiled, toolSite);
  const identifyItems = <Item extends { name: string }>(items: Item[], limit: number) => {
    const ids = version.assignIds(items.map(({ name }) => name));
    return assignIdentifiers(
      items.map((item, index) => ({ ...item, name: ids[index] as string })),
      limit,
    );
  };
  const joints = identifyItems(describeJoints(compiled, version, gripper), MAX_ENTITIES);
  const sensors = identifyItems(readSensors(compiled), MAX_SENSORS);

  const scene = buildBodyIndex(compiled, version, (body): Body["role"] => {
    if (machineBodies.has(body)) return gripper?.bodies.has(body) ? "gripper" : "link";
    return canMove(compiled, body) ? "object" : "fixed";
  });
  const toolBody = toolSite === undefined ? Math.max(...machineBodies) : model.site_bodyid[toolSite];
  const bodies = getMovableBodies(scene, toolBody);

  const engineVersion = mujoco.mj_versionString();
  const earlierVersions = ENGINE_VERSIONS.slice(0, Math.max(0, ENGINE_VERSIONS.indexOf(engineVersion)));
  const point = sites.findIndex(({ index }) => index === toolSite);
  const indices = joints.kept.map(({ index }) => index);
  const gripperJoint = joints.kept.findIndex(({ joint }) => joint.drive === "gripper");

  return {
    description: {
      simulated: true,
      adapter: "mujoco",
      adapter_version: version.name,
      engine_version: engineVersion,
      ...(earlierVersions.length > 0 && {
        compatible_engine_versions: earlierVersions,
        compatible_adapter_versions: ["1"],
      }),
      seed: 0,
      step_s: model.opt.timestep,
      tolerance: 0.01,
      joints: joints.kept.map(({ id, kind, joint }) => ({ id, kind, ...joint })),
      points: sites.map(({ id }) => id),
      sensors: sensors.kept.map(({ id, kind, unit }) => ({ id, kind, unit })),
      links: [...bodies.keys()],
      scene: { bodies: scene.descriptions },
      ...(toolSite !== undefined && { tool: describeTool(compiled, worldFrames, toolSite, point, indices) }),
      ...(model.nflex > 0 && { unmeasured: ["contact" as const] }),
      dropped: joints.dropped + sensors.dropped,
      truncated: joints.truncated || sensors.truncated,
    },
    qpos: indices.map((index) => model.jnt_qposadr[index]),
    dofs: indices.map((index) => model.jnt_dofadr[index]),
    servos: joints.kept.flatMap(({ servo }, joint) => (servo ? [{ ...servo, joint }] : [])),
    gripper: gripper && gripperJoint >= 0 ? { ...gripper, joint: gripperJoint } : undefined,
    sites: sites.map(({ index }) => index),
    sensors: sensors.kept.map(({ address }) => address),
    bodies,
    scene,
    collisionModel: buildCollisionModel(compiled, scene, {
      sites: sites.map(({ index }) => index),
      servoAddresses: joints.kept.flatMap(({ servo, index }) => (servo ? [model.jnt_qposadr[index]] : [])),
    }),
  };
}

/** Returns the machine's named sites. Throws rather than drop one, which would escape the workspace check. */
function findTrackedSites({ model }: CompiledModel, version: AdapterVersion, machineBodies: Set<number>) {
  const sites = version
    .assignIds(readNames(model, "site"))
    .map((id, index) => ({ id, index }))
    .filter(({ id, index }) => id !== "" && machineBodies.has(model.site_bodyid[index]));
  if (sites.length <= MAX_POINTS) return sites;
  throw new ModelError(`it has more than the limit of ${MAX_POINTS} named moving sites`);
}

/** Describes hinges and slides, then the gripper unless it replaces one. Other joints have no scalar position. */
function describeJoints(compiled: CompiledModel, version: AdapterVersion, gripper: Gripper | undefined) {
  const names = version.assignIds(readNames(compiled.model, "joint"));
  const joints = names.flatMap((name, index) => {
    const kind = getJointKind(compiled, index);
    const { joint, servo } = readJointDrive(compiled, index);
    if (!kind) return [];
    if (!gripper?.joints.includes(index)) return [{ name, kind, index, joint, servo }];
    return [{ name, kind, index, joint: { ...joint, drive: "other", force_limit: null }, servo: undefined } as const];
  });
  if (!gripper) return joints;

  const { singleJoint, kind, range, force_limit } = gripper;
  const defaultName = names.includes("gripper") ? "gripper_opening" : "gripper";
  const name = singleJoint === undefined ? defaultName : (names[singleJoint] as string);
  const joint = { drive: "gripper", range, force_limit } as const;
  const opening = { name, kind, index: gripper.joints[0] as number, joint, servo: undefined };
  if (singleJoint === undefined) return [...joints, opening];
  return joints.map((each) => (each.index === singleJoint ? opening : each));
}

/** `toolBody` comes first. */
function getMovableBodies({ descriptions, frames }: BodyIndex, toolBody: number): Map<string, number> {
  const movableBodies = descriptions.flatMap(({ id, role }, index) =>
    role === "fixed" ? [] : [[id, frames[index] as number] as const],
  );
  return new Map(
    movableBodies.toSorted((a, b) => Number(b[1] === toolBody) - Number(a[1] === toolBody)).slice(0, MAX_ENTITIES),
  );
}
