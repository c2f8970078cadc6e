import { mujocoAdapter } from "../../adapters/mujoco/adapter.js";
import type { Additions } from "../../src/device/additions.js";
import { hashModel } from "../../src/device/model.js";
import { packTestModel, writeFiles } from "./models.js";

/** Returns a 0.3 m link along x, on a vertical hinge of the same name. */
export function buildLinkMjcf(name: string, position: string, children = "") {
  return `<body name="${name}" pos="${position}"><joint name="${name}" range="-3 3" armature=".1"/>
    <geom type="capsule" fromto="0 0 0 .3 0 0" size=".02"/>${children}</body>`;
}

export function buildServosMjcf(...joints: string[]) {
  return `<actuator>${joints.map((joint) => `<position joint="${joint}" kp="500" kv="20"/>`).join("")}</actuator>`;
}

/** `sections` are the elements after `<worldbody>`. */
export function writeMjcf(worldbody: string, sections = ""): string {
  const header = '<compiler angle="radian"/><option integrator="implicitfast"/>';
  return writeFiles({ "m.xml": `<mujoco>${header}<worldbody>${worldbody}</worldbody>${sections}</mujoco>` });
}

export async function openModelFile(path: string, additions?: Additions, engineVersion?: string) {
  const { model } = packTestModel(path, additions);
  return { hashed: hashModel(model), device: await mujocoAdapter.open(model, engineVersion) };
}

export async function describeMjcf(worldbody: string, sections = "", additions?: Additions) {
  return (await openModelFile(writeMjcf(worldbody, sections), additions)).device.description;
}
