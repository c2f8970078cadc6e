import { filterObjects } from "../events/bodies.js";
import { type Description, MAX_ENTITIES, MAX_SENSORS, type Readings } from "../events/description.js";
import { formatObservationId } from "../events/ids.js";
import { JOINT_UNITS } from "../events/joints.js";
import { type Pose, roundPose } from "../events/scene.js";
import { roundToMillionth } from "../events/values.js";
import { normalizeQuaternion } from "../geometry/quaternion.js";
import { computeForwardKinematics } from "../planning/kinematics.js";
import type { Observation } from "../protocol/observation.js";
import type { RecordedReadings } from "./source-data.js";
import type { SourceState } from "./source-state.js";

/** `elapsedS` is the time since the readings were recorded, which is added to the ages of a free-running source. */
export function buildObservation(
  state: SourceState,
  description: Description,
  observed: RecordedReadings,
  elapsedS = 0,
): Observation {
  const { adapter, adapter_version, engine_version, model_id, model_sha256 } = description;
  const { pos, vel, force, points, sensors, offsets, ages } = observed.readings;
  const addElapsedTime = (age_s: number | null = null) =>
    age_s !== null && Number.isFinite(age_s) ? roundToMillionth(age_s + elapsedS) : null;
  const minAgeS = ages ? Math.min(...ages.filter((age) => age !== null)) : 0;

  const joints = description.joints.map(({ id, kind, drive }, joint) => ({
    id,
    kind: "joint",
    joint_type: kind,
    pos: pos[joint] ?? null,
    vel: vel[joint] ?? null,
    pos_unit: JOINT_UNITS[kind].pos,
    vel_unit: JOINT_UNITS[kind].vel,
    force: force[joint] ?? null,
    force_unit: JOINT_UNITS[kind].force,
    ...(drive === "gripper" && { gripper: true as const }),
    ...(ages && { age_s: addElapsedTime(ages[joint]) }),
  }));
  // An offset is constant between changes, and its force is unknown.
  const tools = (description.tools ?? []).map((id, tool) => ({
    id,
    kind: "tool_offset",
    pos: offsets?.[tool] ?? null,
    vel: 0,
    pos_unit: "um" as const,
    vel_unit: "1" as const,
    force: null,
    force_unit: "N" as const,
  }));

  const pointSensors = description.points.flatMap((point, index) =>
    ["x", "y", "z"].map((axis, offset) => ({
      id: `${point}_${axis}`,
      kind: "site_position",
      value: points[index * 3 + offset] as number,
      unit: "m" as const,
    })),
  );
  const knownSensors = description.sensors.flatMap((sensor, index) => {
    const value = sensors[index];
    return typeof value === "number" ? [{ ...sensor, value }] : [];
  });
  const entities = [...tools, ...joints];
  const allSensors = [...pointSensors, ...knownSensors];

  return {
    schema: "ragleap.physical.observation/0",
    observation_id: formatObservationId(state.setup.source_number, observed.seq),
    org_id: state.setup.org,
    simulated: description.feed !== "live",
    ...describeOrigin(description),
    source_id: state.data.source,
    source: { adapter, adapter_version, engine_version, model_id, model_sha256 },
    sim_time_s: roundToMillionth(observed.step * description.step_s),
    step: observed.step,
    seed: description.seed,
    ...(description.free_running && { age_s: addElapsedTime(minAgeS) }),
    entities: entities.slice(0, MAX_ENTITIES),
    sensors: allSensors.slice(0, MAX_SENSORS),
    ...observeTool(description, observed.readings),
    ...observeObjects(description, observed.readings),
    truncated: description.truncated || entities.length > MAX_ENTITIES || allSensors.length > MAX_SENSORS,
    dropped: description.dropped + description.sensors.length - knownSensors.length,
    trust: "untrusted",
  };
}

/** Nothing can confirm that a live feed comes from a simulator. */
export function describeOrigin(description: Description | undefined): Pick<Observation, "origin"> {
  return description?.feed === "live" ? { origin: "unverified" } : {};
}

function observeTool({ joints, tool, points }: Description, { pos }: Readings): Pick<Observation, "tool"> {
  if (!tool || !pos.every((value) => value !== null)) return {};

  const { position, orientation } = computeForwardKinematics({ joints, tool }, pos);
  const pose = roundPose({ position, orientation: normalizeQuaternion(orientation) });
  return { tool: { id: points[tool.point] as string, ...pose } };
}

function observeObjects({ scene }: Description, readings: Readings): Pick<Observation, "objects" | "held"> {
  if (!scene || !readings.scene) return {};

  const { objects, held } = readings.scene;
  return {
    objects: filterObjects(scene.bodies).map(({ id }, index) => ({ id, ...roundPose(objects[index] as Pose) })),
    held: scene.bodies[held ?? -1]?.id ?? null,
  };
}
