import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { openSourceInThread } from "../../../../src/app/source-models.js";
import { readCell } from "../../../../src/cell/cell.js";
import { checkCell } from "../../../../src/cli/commands/check.js";
import { buildWideLimits } from "../../../support/arms.js";
import { ANA, BridgeHarness, expectOk } from "../../../support/bridge-harness.js";
import { replayTestLog } from "../../../support/incident.js";
import { captureStdout } from "../../../support/init.js";
import { buildLinkMjcf, buildServosMjcf, openModelFile, writeMjcf } from "../../../support/mjcf.js";

/** Version 1 takes the last link for a gripper, by its name. */
const writeModel = () =>
  writeMjcf(buildLinkMjcf("a", "0 0 1", buildLinkMjcf("gripper", ".3 0 .1")), buildServosMjcf("a", "gripper"));

/** Writes a cell whose envelope fits the model as `engineVersion` describes it. */
async function writeCell(engineVersion?: string) {
  const model = writeModel();
  const opened = await openModelFile(model, {}, engineVersion);
  const { targets, allowed_commands } = buildWideLimits(opened);
  const envelope = {
    envelope_version: 0,
    targets,
    allowed_commands: allowed_commands.filter((command) => command !== "move_to_pose"),
    rate: { max_commands_per_s: 100 },
    episode: { max_sim_time_s: 1000, max_steps: 1e6 },
  };
  const path = join(dirname(model), "cell.yaml");
  writeFileSync(
    path,
    JSON.stringify({ org: "test", sources: { arm: { adapter: "mujoco", model, capability: "control", envelope } } }),
  );
  return { path, opened, source: readCell(path).sources[0] };
}

it("a cell that fits only version 1's joints keeps them and its pose on the latest engine, and replays", async () => {
  const { path, opened, source } = await writeCell("4.1.0");
  const harness = await BridgeHarness.start({ opened, envelope: source.envelope });
  await harness.runMove({ command: "set_position_target", target: "a", value: 0.5, unit: "rad" });
  await harness.callGate("stop", ANA);
  await harness.close();
  const upgraded = await openSourceInThread(source);
  await harness.restart({ opened: upgraded });

  const observation = await harness.observe();
  expect(observation).toMatchObject({ stopped: true, source: { adapter_version: "1" } });
  expect(observation.source.engine_version).not.toBe("4.1.0");
  expect(observation.entities[0].pos).toBeCloseTo(0.5, 2);
  expect(upgraded.description.scene.bodies.map(({ role }) => role)).toEqual(["link", "gripper"]);

  expectOk(await harness.callGate("clear", ANA));
  expect(await harness.runMove({ command: "set_gripper", value: 1, unit: "rad" })).toMatchObject({ state: "verified" });
  expect(await replayTestLog(harness.log)).toMatchObject({ outcome: "match", sources: [{ unchecked: 0 }] });
  expect(await captureStdout(() => checkCell(path, {}))).toContain("Run `holdpoint init` again");
});

it("a cell that fits the present joints gets them, with no warning", async () => {
  const { path, source } = await writeCell();

  expect((await openSourceInThread(source)).description.adapter_version).toBe("2");
  expect(await captureStdout(() => checkCell(path, {}))).not.toContain("holdpoint init");
});
