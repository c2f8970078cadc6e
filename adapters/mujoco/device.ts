import type { Device } from "../../src/device/device.js";
import { type Model, ModelError } from "../../src/device/model.js";
import type { BodyPair } from "../../src/geometry/collision-scene.js";
import { buildCellModelIndex } from "./cell-layout.js";
import { type CompiledModel, getStartKeyframe } from "./compiled-model.js";
import { compileModel } from "./engine.js";
import type { ModelIndex } from "./model-index.js";
import { MujocoSimulator } from "./simulator.js";

const SETTLE_TIMEOUT_S = 5;
const SETTLED_DURATION_S = 0.2;
const SETTLED_SPEED = 1e-3;

export async function openMujoco(model: Model, engineVersion?: string, adapterVersion?: string): Promise<Device> {
  const compiled = await compileModel(model, { engineVersion });
  return createDevice(compiled, buildCellModelIndex(compiled, model, adapterVersion));
}

export function createDevice(compiled: CompiledModel, modelIndex: ModelIndex): Device {
  const { state, ...home } = computeSettledState(compiled, modelIndex);
  const settledIndex = { ...modelIndex, collisionModel: { ...modelIndex.collisionModel, home } };

  return {
    description: modelIndex.description,
    createSimulator() {
      const simulator = new MujocoSimulator(compiled, settledIndex);
      simulator.restore(state);
      return simulator;
    },
  };
}

/** Returns the saved state, the poses and the contacts after the servos have settled at the start keyframe. */
function computeSettledState(compiled: CompiledModel, modelIndex: ModelIndex) {
  const { mujoco, model } = compiled;
  const simulator = new MujocoSimulator(compiled, modelIndex);
  const { data } = simulator;

  mujoco.mj_resetDataKeyframe(model, data, getStartKeyframe(compiled));
  simulator.refresh();
  simulator.hold();
  const placedPoses = simulator.scene.poses.slice();

  const { timestep } = model.opt;
  const maxSteps = modelIndex.servos.length > 0 ? SETTLE_TIMEOUT_S / timestep : 0;
  for (let step = 0, settledSteps = 0; step < maxSteps && settledSteps < SETTLED_DURATION_S / timestep; step++) {
    simulator.step();
    settledSteps = (data.qvel as Float64Array).every((speed) => Math.abs(speed) < SETTLED_SPEED) ? settledSteps + 1 : 0;
  }

  const warning = simulator.warning();
  if (warning) throw new ModelError(`it is unstable in its starting pose: ${warning}`);

  data.time = 0;
  const { scene } = simulator;
  const { count, first, second } = scene.touching;
  scene.updatePoses();

  const contacts = first.slice(0, count).map((body, index): BodyPair => [body, second[index] as number]);
  const settled = { state: simulator.save(), placedPoses, poses: scene.poses.slice(), contacts };
  data.delete();
  return settled;
}
