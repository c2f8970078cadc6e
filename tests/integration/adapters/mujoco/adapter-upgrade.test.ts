import { expect, it } from "vitest";
import { sha256 } from "../../../../src/events/digest.js";
import { buildWideLimits } from "../../../support/arms.js";
import { ANA, BridgeHarness } from "../../../support/bridge-harness.js";
import { replayTestLog } from "../../../support/incident.js";
import { buildLinkMjcf, buildServosMjcf, openModelFile, writeMjcf } from "../../../support/mjcf.js";

const MOTORS = '<actuator><motor joint="a" ctrlrange="-20 20"/><motor joint="a" ctrlrange="-9 9"/></actuator>';
const ARM = buildLinkMjcf("a", "0 0 1");

const MODELS = {
  "two motors": writeModel(ARM, MOTORS),
  "joints with one id": writeModel(
    buildLinkMjcf("a", "0 0 1", buildLinkMjcf("肩", ".3 0 .1", buildLinkMjcf("肘", ".3 0 .1"))),
    MOTORS,
  ),
  "a nested door": writeModel(`<body name="cell">${ARM}${buildLinkMjcf("door", "0 1 1")}</body>`, buildServosMjcf("a")),
};

function writeModel(worldbody: string, sections: string) {
  return (engineVersion?: string) =>
    openModelFile(writeMjcf(worldbody, sections), { servos: { a: {} } }, engineVersion);
}

it.each([
  ["two motors", 0.5],
  ["joints with one id", 0],
  ["a nested door", 0],
])("a stopped source with %s is at %d after the upgrade from version 1, and replays", async (name, position) => {
  const opened = await MODELS[name]("4.1.0");
  const envelope = { ...buildWideLimits(opened), allowed_commands: ["set_position_target" as const] };
  const harness = await BridgeHarness.start({ opened, envelope });
  await harness.runMove({ command: "set_position_target", target: "a", value: 0.5, unit: "rad" });
  await harness.callGate("stop", ANA);
  await harness.close();
  await harness.restart({ opened: await MODELS[name]() });

  const { entities, stopped, source } = await harness.observe();
  expect([entities[0].pos, stopped, source.adapter_version]).toEqual([expect.closeTo(position, 2), true, "2"]);
  expect(await replayTestLog(harness.log)).toMatchObject({ outcome: "match", sources: [{ unchecked: 0 }] });
});

/** The hashes are those that release 0.1.0 computes. */
it.each([
  ["two motors", "e39c239eb93300fb1e6c98b917745e0d3490cb01bfb3d304ca71a15bebf68444"],
  ["joints with one id", "777f608ccf118f8d4530ebec3ce57f7380a015bd7287c5bc7805f12c1e59ee95"],
  ["a nested door", "8bc389c41605253f62f204ce8f95a27cfbef3a568f31e0aaa21a45d56a5f823b"],
])("version 1 steps %s to the released state", async (name, hash) => {
  const simulator = (await MODELS[name]("4.1.0")).device.createSimulator();
  simulator.setpoints[0] = 1;
  for (let step = 0; step < 200; step++) simulator.step();

  expect(sha256(simulator.save())).toBe(hash);
});
