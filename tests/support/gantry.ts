import type { DeviceDescription, Simulator } from "../../src/device/device.js";
import { hashModel } from "../../src/device/model.js";
import type { Description, Joint } from "../../src/events/description.js";
import type { Load } from "../../src/events/motion.js";
import { describeDevice } from "../../src/runner/snapshots.js";
import type { HarnessOptions, OpenedModel } from "./bridge-harness.js";
import { buildContactList, createSphere, SlidingScene } from "./sliding-scene.js";

export const [WALL, HAND, PART] = [0, 1, 2];
export const PART_POSITION = [0.2, 0.1, 0.3];
const GRIP = 3;
export const SLIDE_LIMITS = { pos_min: -1, pos_max: 1, vel_max: 2, force_max: 50 };

const STEP_S = 0.01;
const OPEN_M = 0.08;
const PART_WIDTH_M = 0.04;
const HAND_RADIUS_M = 0.05;
const WALL_X = 0.8;
const STIFFNESS = 1000;

function createSlide(id: string): Joint {
  return { id, kind: "slide", drive: "servo", range: [-2, 2], force_limit: 100 };
}

/** Builds a test model. `description` overrides the defaults. */
export function createTestModel(
  id: string,
  description: Partial<DeviceDescription>,
  createSimulator: () => Simulator,
): OpenedModel & { description: Description } {
  const hashed = hashModel({ adapter: "test", id, entry: null, files: {}, options: {} });
  const versions = { adapter: "test", adapter_version: "1", engine_version: "1" };
  const empty = { joints: [], points: [], sensors: [], links: [], dropped: 0, truncated: false };
  const common = { simulated: true as const, seed: 0, step_s: STEP_S, tolerance: 0.01, ...versions, ...empty };

  const device = { description: { ...common, ...description }, createSimulator };
  return { hashed, device, description: describeDevice(device, hashed) };
}

/**
 * Three slide joints that carry a spherical hand, a wall at x = 0.8 and a loose part. The servos are ideal, so expected
 * values are exact: each joint is at its setpoint, with a compliance of 1 mm/N.
 */
export function createGantry(overrides: Partial<DeviceDescription> = {}) {
  const axes: [number, number, number][] = [
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
  ];
  const description: Partial<DeviceDescription> = {
    joints: [
      createSlide("x"),
      createSlide("y"),
      createSlide("z"),
      { ...createSlide("grip"), drive: "gripper", range: [0, OPEN_M] },
    ],
    points: ["carriage", "tool"],
    links: ["hand"],
    scene: {
      bodies: [
        { id: "wall", role: "fixed", parent: null },
        { id: "hand", role: "gripper", parent: null },
        { id: "part", role: "object", parent: null },
      ],
    },
    tool: {
      point: 1,
      chain: axes.map((axis, joint) => ({ joint, zero: 0, anchor: [0, 0, 0], axis })),
      rest: { position: [0, 0, 0], orientation: [1, 0, 0, 0] },
    },
  };
  return createTestModel("gantry", { ...description, ...overrides }, () => new Gantry());
}

/** The options of a harness on the gantry, which allows every command that it can take. */
export function buildGantryOptions(
  envelope: HarnessOptions["envelope"] = {},
  overrides: Partial<DeviceDescription> = {},
) {
  const grip = { ...SLIDE_LIMITS, pos_min: 0, pos_max: OPEN_M };
  return {
    opened: createGantry(overrides),
    envelope: {
      allowed_commands: ["set_position_target", "move_to_pose", "set_gripper"],
      targets: { x: SLIDE_LIMITS, y: SLIDE_LIMITS, z: SLIDE_LIMITS, grip },
      ...envelope,
    },
  } satisfies HarnessOptions;
}

export const buildSlideArgs = (target: string, value: number, overrides: object = {}) => {
  return { command: "set_position_target", target, value, unit: "m", ...overrides };
};
export const buildPoseArgs = (position: number[], overrides: object = {}) => ({
  command: "move_to_pose",
  position,
  ...overrides,
});
export const buildGripArgs = (value: number, overrides: object = {}) => ({
  command: "set_gripper",
  value,
  unit: "m",
  ...overrides,
});

class Gantry implements Simulator {
  private readonly state = Float64Array.of(0, 0, 0, OPEN_M, ...new Array(8).fill(0), 0, 0, 0, OPEN_M, ...PART_POSITION);
  private readonly part = this.state.subarray(16);
  private loads: readonly Load[] = [];

  readonly setpoints = this.state.subarray(12, 16);
  readonly readings = {
    pos: this.state.subarray(0, 4),
    vel: this.state.subarray(4, 8),
    force: this.state.subarray(8, 12),
    points: new Float64Array(6),
  };
  readonly scene = new SlidingScene(
    [{ role: "fixed" }, { role: "gripper" }, { role: "object" }],
    [
      { body: WALL, point: [WALL_X, 0, 0], normal: [-1, 0, 0] },
      createSphere(HAND, HAND_RADIUS_M),
      createSphere(PART, PART_WIDTH_M / 2),
    ],
    [[0, 0, 0], [0, 0, 0], PART_POSITION],
    // The part is grasped at the center of the hand.
    { pointBodies: [HAND, HAND], cellExclusions: [[HAND, PART]] },
  );

  step(): void {
    const { pos, vel, force } = this.readings;
    const isGrasping = this.scene.graspedBody === PART;

    for (const [joint, id] of ["x", "y", "z", "grip"].entries()) {
      const loadN = this.loads.reduce((sum, load) => sum + ("joint" in load && load.joint === id ? load.torque : 0), 0);
      const target = (this.setpoints[joint] as number) + loadN / STIFFNESS;
      const next = joint === GRIP && (isGrasping || this.isAtPart()) ? Math.max(target, PART_WIDTH_M) : target;

      vel[joint] = (next - (pos[joint] as number)) / STEP_S;
      force[joint] = -loadN + 0;
      pos[joint] = next;
    }
    if (isGrasping) this.part.set(pos.subarray(0, 3));
    this.updateScene();
  }

  hold(): void {
    this.setpoints.set(this.readings.pos.subarray(0, GRIP));
  }

  load(loads: readonly Load[]): void {
    this.loads = loads;
  }

  sensors = () => [];
  warning = () => undefined;

  save(): Uint8Array {
    return new Uint8Array(this.state.slice().buffer);
  }

  restore(bytes: Uint8Array): void {
    new Uint8Array(this.state.buffer).set(bytes);
    this.loads = [];
    this.updateScene();
    this.scene.moveBodies();
  }

  private isAtPart(): boolean {
    return this.part.every((coordinate, axis) => Math.abs(coordinate - (this.readings.pos[axis] as number)) < 0.001);
  }

  private updateScene(): void {
    const { pos, points } = this.readings;
    const tool = pos.subarray(0, 3);
    points[0] = tool[0] as number;
    points.set(tool, 3);

    const depth = (tool[0] as number) + HAND_RADIUS_M - WALL_X;
    const contacts = depth > 0 ? buildContactList([WALL, HAND, STIFFNESS * depth]) : buildContactList();
    const graspedBody = this.isAtPart() && (pos[GRIP] as number) <= PART_WIDTH_M ? PART : -1;
    Object.assign(this.scene, { touching: contacts, forces: contacts, graspedBody });
    this.scene.moveBodies([HAND, tool], [PART, this.part]);
  }
}
