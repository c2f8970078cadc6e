import type { MjData } from "@mujoco/mujoco";
import type { Gripper } from "./grippers.js";
import { getAddress } from "./memory.js";

const getSpan = (range: [number, number]) => range[1] - range[0];

/** Converts between a gripper's opening and its actuators' controls and outputs in engine memory. */
export class GripperDrive {
  private readonly ctrlAddress: number;
  private readonly lengthAddress: number;
  private readonly velocityAddress: number;
  private readonly forceAddress: number;

  constructor(
    private readonly gripper: Gripper & { joint: number },
    data: MjData,
  ) {
    this.ctrlAddress = getAddress(data.ctrl);
    this.lengthAddress = getAddress(data.actuator_length);
    this.velocityAddress = getAddress(data.actuator_velocity);
    this.forceAddress = getAddress(data.actuator_force);
  }

  writeControls(setpoints: Float64Array, doubles: Float64Array): void {
    const { drives, range, joint } = this.gripper;
    const fraction = ((setpoints[joint] as number) - range[0]) / getSpan(range);
    for (const { ctrl, control } of drives) doubles[this.ctrlAddress + ctrl] = control[0] + fraction * getSpan(control);
  }

  readMotion(doubles: Float64Array, pos: Float64Array, vel: Float64Array): void {
    const { drives, range, joint } = this.gripper;
    let opening = 0;
    let speed = 0;

    for (const { output, length } of drives) {
      opening += ((doubles[this.lengthAddress + output] as number) - length[0]) / getSpan(length);
      speed += (doubles[this.velocityAddress + output] as number) / getSpan(length);
    }
    pos[joint] = range[0] + (opening / drives.length) * getSpan(range);
    vel[joint] = (speed / drives.length) * getSpan(range);
  }

  /** Writes the force along the opening that does the same work as the actuators. Closing is negative. */
  readForce(doubles: Float64Array, force: Float64Array): void {
    const { drives, range, joint } = this.gripper;
    let work = 0;
    for (const { output, length } of drives) work += (doubles[this.forceAddress + output] as number) * getSpan(length);
    force[joint] = work / getSpan(range);
  }
}
