import type { DoubleBuffer, MjData } from "@mujoco/mujoco";
import type { LiveReadings, Simulator } from "../../src/device/device.js";
import type { Load } from "../../src/events/motion.js";
import { describeFullArena } from "./arena.js";
import { MujocoCollisionScene, SCENE_STATE_SIZE } from "./collision-scene.js";
import type { CompiledModel, StepFunction } from "./compiled-model.js";
import { GripperDrive } from "./gripper-drive.js";
import { DataMemory, getAddress } from "./memory.js";
import type { ModelIndex } from "./model-index.js";
import { clampToRange } from "./ranges.js";

const WARNINGS = [
  "an inertia matrix is singular",
  "there are too many contacts",
  "there are too many constraints",
  "a position is not a number, or is huge",
  "a velocity is not a number, or is huge",
  "an acceleration is not a number, or is huge",
  "a control is not a number, or is huge",
];

/** The indices in `WARNINGS` that mean a full arena. */
const [CONTACTS_FULL, CONSTRAINTS_FULL] = [1, 2];

/** In rad/s or m/s. */
const DIVERGED_SPEED = 1e6;

/** The setpoint of a gripper before its first command. `hold` replaces it with the measured opening. */
const NO_COMMAND = Number.NaN;

/** Contiguous readings, and the engine address of each. */
interface GatherList {
  values: Float64Array;
  addresses: number[];
}

export class MujocoSimulator implements Simulator {
  readonly readings: LiveReadings;
  readonly setpoints: Float64Array;
  readonly scene: MujocoCollisionScene;
  readonly data: MjData;

  /** The engine state, then setpoints, forces, sensor values and the grasp state. */
  private readonly state: Float64Array;
  private readonly engineState: Float64Array;
  private readonly sensorValues: Float64Array;
  private readonly buffer: DoubleBuffer;
  private readonly signature: number;
  private readonly isRk4: boolean;
  // Cached, because property lookup on the engine module is slow.
  private readonly integrate: StepFunction;
  private readonly step1: StepFunction;

  private readonly memory: DataMemory;
  private readonly bufferAddress: number;
  private readonly qvelAddresses: { from: number; to: number };
  private readonly servos: Record<"joint" | "ctrl" | "bias" | "gravcomp" | "gear" | "stiffness", number>[];
  private readonly gripper: GripperDrive | undefined;
  /** Joint forces and sensor values. */
  private readonly forceReadings: GatherList;
  /** Positions, speeds and points. */
  private readonly kinematicReadings: GatherList;

  constructor(
    private readonly compiled: CompiledModel,
    private readonly modelIndex: ModelIndex,
  ) {
    const { mujoco, model } = compiled;
    const { mjSTATE_INTEGRATION, mjSTATE_QFRC_APPLIED, mjSTATE_XFRC_APPLIED } = mujoco.mjtState;
    this.signature = mjSTATE_INTEGRATION.value & ~(mjSTATE_QFRC_APPLIED.value | mjSTATE_XFRC_APPLIED.value);
    this.isRk4 = model.opt.integrator === mujoco.mjtIntegrator.mjINT_RK4.value;
    this.integrate = this.isRk4 ? mujoco.mj_step : mujoco.mj_step2;
    this.step1 = mujoco.mj_step1;

    const data = new mujoco.MjData(model);
    const size = mujoco.mj_stateSize(model, this.signature);
    this.data = data;
    this.memory = new DataMemory(data);
    this.buffer = new mujoco.DoubleBuffer(size);
    this.bufferAddress = getAddress(this.buffer.GetView());
    this.qvelAddresses = { from: getAddress(data.qvel), to: getAddress(data.qvel) + model.nv };

    const { qpos, dofs, sites, sensors, servos, gripper, scene, collisionModel } = modelIndex;
    const joints = dofs.length;
    this.state = new Float64Array(size + 2 * joints + sensors.length + SCENE_STATE_SIZE);
    this.engineState = this.state.subarray(0, size);
    this.setpoints = this.state.subarray(size, size + joints);
    this.scene = new MujocoCollisionScene(
      compiled,
      this.memory,
      scene,
      collisionModel,
      this.state.subarray(-SCENE_STATE_SIZE),
    );

    const forces = this.state.subarray(size + joints, -SCENE_STATE_SIZE);
    const forceAddresses = [...getAddresses(data.qfrc_actuator, dofs), ...getAddresses(data.sensordata, sensors)];
    this.forceReadings = { values: forces, addresses: forceAddresses };
    this.sensorValues = forces.subarray(joints);

    const values = new Float64Array(2 * joints + 3 * sites.length);
    const coordinates = sites.flatMap((site) => [3 * site, 3 * site + 1, 3 * site + 2]);
    const jointAddresses = [...getAddresses(data.qpos, qpos), ...getAddresses(data.qvel, dofs)];
    this.kinematicReadings = { values, addresses: [...jointAddresses, ...getAddresses(data.site_xpos, coordinates)] };
    this.readings = {
      pos: values.subarray(0, joints),
      vel: values.subarray(joints, 2 * joints),
      force: forces.subarray(0, joints),
      points: values.subarray(2 * joints),
    };

    this.servos = servos.map(({ joint, dof, ctrl, gear, stiffness }) => ({
      joint,
      ctrl: getAddress(data.ctrl) + ctrl,
      bias: getAddress(data.qfrc_bias) + dof,
      gravcomp: getAddress(data.qfrc_gravcomp) + dof,
      gear,
      stiffness,
    }));
    this.gripper = gripper && new GripperDrive(gripper, data);
    if (gripper) this.setpoints[gripper.joint] = NO_COMMAND;
  }

  step(): void {
    const { model } = this.compiled;
    const { data, scene } = this;
    this.writeControls();

    // `mj_step2`, then the next `mj_step1`, so that sites and sensors are not one step stale.
    this.integrate(model, data);
    this.assertStable();
    // RK4 leaves the contacts of its last stage.
    if (this.isRk4) scene.readContacts();
    scene.readForces();

    this.step1(model, data);
    this.assertArenaFits();

    const { doubles } = this.memory;
    this.readPositions(doubles);
    gatherValues(doubles, this.forceReadings);
    this.gripper?.readForce(doubles, this.readings.force);
    scene.updateAfterStep();
  }

  /** Offsets each setpoint by load / stiffness, which cancels the servo's steady-state error under gravity. */
  private writeControls(): void {
    const { setpoints } = this;
    const { doubles } = this.memory;

    for (const { joint, ctrl, bias, gravcomp, gear, stiffness } of this.servos) {
      const feedforward = ((doubles[bias] as number) - (doubles[gravcomp] as number)) / stiffness;
      doubles[ctrl] = gear * ((setpoints[joint] as number) + feedforward);
    }
    this.gripper?.writeControls(setpoints, doubles);
  }

  /** MuJoCo only warns of divergence, and further steps would corrupt its memory. */
  private assertStable(): void {
    const { doubles } = this.memory;
    for (let address = this.qvelAddresses.from; address < this.qvelAddresses.to; address++) {
      const speed = doubles[address] as number;
      if (Math.abs(speed) < DIVERGED_SPEED) continue;

      const dof = address - this.qvelAddresses.from;
      throw new Error(this.warning() ?? `unstable simulation: qvel[${dof}] = ${speed.toExponential(1)} exceeds 1e6`);
    }
  }

  /** MuJoCo only warns of a full arena, and continues without the contacts that did not fit. */
  private assertArenaFits(): void {
    const { memory } = this;
    if (memory.getWarningCount(CONTACTS_FULL) + memory.getWarningCount(CONSTRAINTS_FULL) > 0)
      throw new Error(describeFullArena(this.compiled.model));
  }

  /** Recomputes everything that derives from positions and velocities. */
  refresh(): void {
    this.step1(this.compiled.model, this.data);
    this.assertArenaFits();
    this.readPositions(this.memory.doubles);
    this.scene.refresh();
  }

  private readPositions(doubles: Float64Array): void {
    gatherValues(doubles, this.kinematicReadings);
    this.gripper?.readMotion(doubles, this.readings.pos, this.readings.vel);
  }

  hold(): void {
    const { gripper } = this.modelIndex;
    if (gripper && Number.isNaN(this.setpoints[gripper.joint])) {
      this.setpoints[gripper.joint] = clampToRange(this.readings.pos[gripper.joint] as number, gripper.range);
    }

    for (const { joint, range } of this.modelIndex.servos) {
      this.setpoints[joint] = clampToRange(this.readings.pos[joint] as number, range);
    }
  }

  /** A force on a link acts at its centre of mass, in world axes. */
  load(loads: readonly Load[]): void {
    const { description, dofs, bodies } = this.modelIndex;
    const torques: Float64Array = this.data.qfrc_applied.fill(0);
    const wrenches: Float64Array = this.data.xfrc_applied.fill(0);
    const addToElement = (array: Float64Array, index: number, value: number) =>
      array.set([(array[index] as number) + value], index);

    for (const load of loads) {
      if ("joint" in load)
        addToElement(torques, dofs[description.joints.findIndex(({ id }) => id === load.joint)] as number, load.torque);
      else
        for (const [axis, force] of load.force.entries())
          addToElement(wrenches, 6 * (bodies.get(load.link) as number) + axis, force);
    }
  }

  sensors(): Float64Array {
    return this.sensorValues;
  }

  warning(): string | undefined {
    const message = WARNINGS.find((_, kind) => this.memory.getWarningCount(kind) > 0);
    return message && `MuJoCo warns that ${message}`;
  }

  save(): Uint8Array {
    const { compiled, bufferAddress, engineState } = this;
    compiled.mujoco.mj_getState(compiled.model, this.data, this.buffer, this.signature);
    engineState.set(this.memory.doubles.subarray(bufferAddress, bufferAddress + engineState.length));
    return new Uint8Array(this.state.slice().buffer);
  }

  restore(bytes: Uint8Array): void {
    const { mujoco, model } = this.compiled;
    if (bytes.length !== this.state.byteLength)
      throw new Error(`the saved state has ${bytes.length} bytes; expected ${this.state.byteLength}`);

    new Uint8Array(this.state.buffer).set(bytes);
    // Clears the loads and the warning counters.
    mujoco.mj_resetData(model, this.data);
    mujoco.mj_setState(model, this.data, this.engineState as unknown as number[], this.signature);
    this.refresh();
  }
}

function getAddresses(array: Float64Array, indices: readonly number[]): number[] {
  return indices.map((index) => getAddress(array) + index);
}

function gatherValues(doubles: Float64Array, { values, addresses }: GatherList): void {
  for (let index = 0; index < addresses.length; index++) values[index] = doubles[addresses[index] as number] as number;
}
