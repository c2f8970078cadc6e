import {
  init,
  JointData,
  MotorModel,
  type RevoluteImpulseJoint,
  RigidBodyDesc,
  version,
  World,
} from "@dimforge/rapier3d-deterministic-compat";
import { BASE_HEIGHT_M, getLinkLengths } from "../../src/device/reference-arms.js";
import type { Tool } from "../../src/events/scene.js";

// The package has one engine per thread, and a second `init` would discard its worlds.
await init();

export const ENGINE_VERSION = version();
export const STEP_S = 0.005;
export const JOINT_RANGE: [number, number] = [-3.1, 3.1];
const SOLVER_ITERATIONS = 16;
const RADIUS = 0.025;
const JOINT_DAMPING = 0.05;

type Drive = [mass: number, kp: number, kv: number];

/** Each link's mass in kg and its servo's gains, as in the MuJoCo models of the same names. */
const DRIVES: Record<string, Drive[]> = {
  joint1: [[1, 10, 1]],
  arm2: [
    [1, 10, 4],
    [0.6, 6, 1.2],
  ],
  arm3: [
    [1, 10, 4],
    [0.7, 7, 2],
    [0.4, 5, 1.5],
  ],
};

export type Link = ReturnType<typeof buildLinks>[number];

/** `hingeX` is the hinge's x at the zero pose. */
export function buildLinks(name: string) {
  let end = 0;
  return getLinkLengths(name).map((length, index) => {
    const [mass, stiffness, kv] = (DRIVES[name] as Drive[])[index] as Drive;
    const hingeX = end;
    end += length;
    return { length, hingeX, mass, stiffness, damping: kv + JOINT_DAMPING };
  });
}

export function buildTool(links: Link[]): Tool {
  const totalLength = links.reduce((sum, { length }) => sum + length, 0);
  return {
    point: 0,
    chain: links.map(({ hingeX }, joint) => ({ joint, zero: 0, anchor: [hingeX, 0, BASE_HEIGHT_M], axis: [0, 1, 0] })),
    rest: { position: [totalLength, 0, BASE_HEIGHT_M], orientation: [1, 0, 0, 0] },
  };
}

/** Builds the arm at rest at the zero pose. The reference arms are gravity-compensated, so gravity is zero. */
export function buildWorld(links: Link[], forceLimit: number): World {
  const world = new World({ x: 0, y: 0, z: 0 });
  world.timestep = STEP_S;
  world.numSolverIterations = SOLVER_ITERATIONS;

  const createXVector = (x: number) => ({ x, y: 0, z: 0 });
  let parent = { body: world.createRigidBody(RigidBodyDesc.fixed().setTranslation(0, 0, BASE_HEIGHT_M)), length: 0 };

  for (const { length, hingeX, mass } of links) {
    const inertia = computeCapsuleInertia(mass, length);
    const body = world.createRigidBody(
      RigidBodyDesc.dynamic()
        .setTranslation(hingeX, 0, BASE_HEIGHT_M)
        .setCanSleep(false)
        .setAdditionalMassProperties(mass, createXVector(length / 2), inertia, { w: 1, x: 0, y: 0, z: 0 }),
    );

    // Only impulse joints have motors.
    const hinge = JointData.revolute(createXVector(parent.length), createXVector(0), { x: 0, y: 1, z: 0 });
    const joint = world.createImpulseJoint(hinge, parent.body, body, true) as RevoluteImpulseJoint;
    joint.configureMotorModel(MotorModel.ForceBased);
    joint.setMotorMaxForce(forceLimit);
    parent = { body, length };
  }
  return world;
}

/** For a solid capsule along x. */
function computeCapsuleInertia(mass: number, length: number) {
  const radiusSquared = RADIUS * RADIUS;
  const cylinderMass = (mass * length) / (length + (4 * RADIUS) / 3);
  const capMass = mass - cylinderMass;

  const transverseInertia =
    cylinderMass * ((length * length) / 12 + radiusSquared / 4) +
    capMass * (0.4 * radiusSquared + (length * length) / 4 + (3 * length * RADIUS) / 8);
  return { x: (cylinderMass / 2 + 0.4 * capMass) * radiusSquared, y: transverseInertia, z: transverseInertia };
}
