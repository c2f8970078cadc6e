import type { Device, Simulator, Tools } from "../device/device.js";
import type { HashedModel } from "../device/model.js";
import { Description, type Readings, type Snapshot } from "../events/description.js";
import { sha256 } from "../events/digest.js";
import { sanitizeText, type Vector } from "../events/values.js";
import { POSE_SIZE } from "../geometry/collision-scene.js";
import { matrixToQuaternion } from "../geometry/quaternion.js";
import { formatIssues, parseWithSchema } from "../protocol/validation.js";

/** The simulator's state cannot be trusted. */
export class SimulatorFaultError extends Error {
  override readonly name = "SimulatorFaultError";
}

export function describeFault(error: unknown): string {
  return `the simulator failed: ${sanitizeText(error instanceof Error ? error.message : String(error))}`;
}

/** Validates `device.description`, which must declare `simulated: true`. */
export function describeDevice(device: Device, { model, sha256: model_sha256 }: HashedModel): Description {
  const parsed = parseWithSchema(Description, { ...device.description, model_id: model.id, model_sha256 });
  if ("value" in parsed) return parsed.value;
  throw new SimulatorFaultError(`the adapter's description is invalid: ${formatIssues(parsed.issues)}`);
}

function requireFinite(value: number): number {
  if (!Number.isFinite(value)) throw new SimulatorFaultError(`a reading is ${value}; expected a finite number`);
  return value;
}

export function rejectNaN(value: number | undefined): void {
  if (Number.isNaN(value)) requireFinite(Number.NaN);
}

/** Runs for every slice, and `Array.from` is twenty times slower on typed arrays. */
function mapValues<Result>(values: ArrayLike<number>, convert: (value: number) => Result): Result[] {
  const results: Result[] = [];
  for (let index = 0; index < values.length; index++) results.push(convert(values[index] as number));
  return results;
}

export const copyFiniteValues = (values: ArrayLike<number>) => mapValues(values, requireFinite);
const copyNullableValues = (values: ArrayLike<number>) =>
  mapValues(values, (value) => (Number.isFinite(value) ? value : null));

/** Throws on an engine warning or a non-finite pose or velocity. Other unknowns are null, which fails any limit. */
export function takeReadings(simulator: Simulator): Readings {
  const warning = simulator.warning();
  if (warning !== undefined) throw new SimulatorFaultError(warning);

  const { pos, vel, force, points } = simulator.readings;
  const { scene, tools, ages } = simulator;
  const copyJointValues = ages ? copyNullableValues : copyFiniteValues;

  const readings = {
    pos: copyJointValues(pos),
    vel: copyJointValues(vel),
    force: copyNullableValues(force),
    points: copyFiniteValues(points),
    sensors: copyNullableValues(simulator.sensors()),
    ...(tools && { offsets: copyNullableValues(tools.offsets) }),
    ...(ages && { ages: copyNullableValues(ages) }),
  };
  if (!scene) return readings;

  scene.updatePoses();
  const objects = scene.objects.map((body) => {
    const pose = copyFiniteValues(scene.poses.subarray(body * POSE_SIZE, (body + 1) * POSE_SIZE));
    return { position: pose.slice(0, 3) as Vector, orientation: matrixToQuaternion(pose, 3) };
  });
  return { ...readings, scene: { objects, held: getGraspedBody(simulator) } };
}

export function getGraspedBody({ scene }: Simulator): number | null {
  return scene && scene.graspedBody >= 0 ? scene.graspedBody : null;
}

export function takeSnapshot(simulator: Simulator, step: number): Snapshot {
  const readings = takeReadings(simulator);
  const bytes = simulator.save();
  const setpoints = copyFiniteValues(simulator.setpoints);
  return { step, hash: sha256(bytes), bytes: Buffer.from(bytes).toString("base64"), setpoints, readings };
}

export function restoreSnapshot(simulator: Simulator, snapshot: Snapshot): void {
  simulator.restore(Buffer.from(snapshot.bytes, "base64"));
}

export function requireTools({ tools }: Simulator): Tools {
  if (!tools) throw new SimulatorFaultError("the description lists tools, but simulator.tools is undefined");
  return tools;
}
