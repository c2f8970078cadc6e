import { mujocoAdapter } from "../../adapters/mujoco/adapter.js";
import type { Additions } from "../../src/device/additions.js";
import { hashModel } from "../../src/device/model.js";
import { buildWideLimits } from "./arms.js";
import { AGENT, BridgeHarness } from "./bridge-harness.js";
import { packTestModel, writeFiles } from "./models.js";

export interface SceneOptions {
  /** MJCF before `<worldbody>`. */
  header?: string;
  additions?: Additions;
  envelope?: object;
}

/** Returns a link 0.5 m long and 40 mm thick that turns about z, with `children` inside it. */
export function buildBoom(name: string, position: string, geomAttributes = "", children = "") {
  return `<body name="${name}" pos="${position}"><joint name="${name}" axis="0 0 1" range="-3.1 3.1" armature=".1"/>
    <geom type="capsule" fromto="0 0 0 .5 0 0" size=".02" ${geomAttributes}/>${children}</body>`;
}

/** Returns an MJCF file's path. Each joint that has an `armature` gets a position servo. */
export function writeScene(worldbody: string, header = ""): string {
  const servos = [...worldbody.matchAll(/<joint name="(\w+)"[^>]*armature/g)].map(
    ([, joint]) => `<position joint="${joint}" kp="2000" kv="40"/>`,
  );
  const mjcf = `<mujoco><compiler angle="radian"/><option integrator="implicitfast"/>${header}
    <worldbody>${worldbody}</worldbody><actuator>${servos.join("")}</actuator></mujoco>`;
  return writeFiles({ "scene.xml": mjcf });
}

export async function openScene(worldbody: string, { header, additions }: SceneOptions = {}) {
  const { model } = packTestModel(writeScene(worldbody, header), additions);
  return { hashed: hashModel(model), device: await mujocoAdapter.open(model) };
}

/** Previews a move of one joint through the gate. `verdict` is "accepted", or the refusal's code and bodies. */
export async function previewTurn(worldbody: string, target: string, value: number, options: SceneOptions = {}) {
  const opened = await openScene(worldbody, options);
  const limits = {
    ...buildWideLimits(opened, { vel_max: 6, force_max: 5000 }),
    allowed_commands: ["set_position_target"],
  };
  const harness = await BridgeHarness.start({ opened, envelope: { ...limits, ...options.envelope } as never });
  const args = { command: "set_position_target", target, value, unit: "rad", preview_only: true };

  const answer = await harness.callGate("propose", AGENT, args);
  await harness.close();
  if (answer.ok) return { verdict: "accepted", margins: answer.data.preview.margins };
  return { verdict: [answer.error.code, ...(answer.error.bodies ?? [])].join(" "), margins: [] };
}
