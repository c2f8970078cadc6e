import type { Unit } from "../../src/events/values.js";
import { type CompiledModel, getJointKind, readNames } from "./compiled-model.js";

/** Units by sensor type, where they do not depend on the joint type. */
const UNITS: Record<string, Unit> = {
  touch: "N",
  force: "N",
  torque: "N*m",
  velocimeter: "m/s",
  gyro: "rad/s",
  rangefinder: "m",
  framepos: "m",
  framequat: "1",
  framexaxis: "1",
  frameyaxis: "1",
  framezaxis: "1",
  framelinvel: "m/s",
  frameangvel: "rad/s",
  ballquat: "1",
  ballangvel: "rad/s",
  subtreecom: "m",
  subtreelinvel: "m/s",
  geomdist: "m",
  clock: "s",
};

const JOINT_UNITS: Record<string, [hinge: Unit, slide: Unit]> = {
  jointpos: ["rad", "m"],
  jointvel: ["rad/s", "m/s"],
  jointactfrc: ["N*m", "N"],
};

/** Returns one item per scalar output. An output with no supported unit gets no name, so it is dropped later. */
export function readSensors(compiled: CompiledModel) {
  const { mujoco, model } = compiled;
  const kinds = new Map<number, string>();
  for (const [name, type] of Object.entries(mujoco.mjtSensor)) {
    if (name.startsWith("mjSENS_")) kinds.set(type.value, name.slice("mjSENS_".length).toLowerCase());
  }

  return readNames(model, "sensor").flatMap((sensorName, index) => {
    const kind = kinds.get(model.sensor_type[index]) ?? "unknown";
    const isSlide = getJointKind(compiled, model.sensor_objid[index]) === "slide";
    const unit = UNITS[kind] ?? JOINT_UNITS[kind]?.[isSlide ? 1 : 0];

    const size: number = model.sensor_dim[index];
    const baseName = sensorName || `${kind}_${index + 1}`;
    return Array.from({ length: size }, (_, offset) => {
      const name = size === 1 ? baseName : `${baseName}_${size === 3 ? "xyz"[offset] : offset}`;
      return { name: unit ? name : "", kind, unit: unit ?? "1", address: model.sensor_adr[index] + offset };
    });
  });
}
