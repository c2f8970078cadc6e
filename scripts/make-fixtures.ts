/**
 * Records the fixtures of the present event format: tests/fixtures/format-N/{incident.zip,excerpt.zip,data/log.db}.
 * Run `npm run fixtures` after incrementing `FORMAT_VERSION`.
 */
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { FORMAT_VERSION } from "../src/events/events.js";
import { type Operators, resolveProjectPath, runHoldpoint, stageIncident } from "./stage-incident.js";

/** Each kind of arithmetic that a replay must repeat: inverse kinematics, a gripper, the other engines, and tool wear. */
async function runExtraMoves({ runMove }: Operators) {
  await runMove({ source: "arm", command: "move_to_pose", position: [0.45, 0.1, 0.3], path: "line" }, "verified");
  await runMove({ source: "arm", command: "set_gripper", value: 0.02, unit: "m" }, "verified");
  await runMove({ source: "stand-in", targets: [{ target: "joint_1", value: 0.2, unit: "rad" }] }, "verified");
  await runMove({ source: "rapier-arm", targets: [{ target: "joint_1", value: 0.2, unit: "rad" }] }, "verified");
  await runMove({ source: "mill", command: "set_tool_offset", target: "tool_1", value: 2, unit: "um" }, "verified");
}

const directory = resolveProjectPath(`tests/fixtures/format-${FORMAT_VERSION}`);
if (existsSync(directory)) {
  console.error(`${directory} exists. A released format's fixtures must not change; delete an unreleased one first.`);
  process.exit(1);
}

const data = mkdtempSync(join(tmpdir(), "holdpoint-fixtures-"));
try {
  const cell = resolveProjectPath("tests/fixtures/cell.yaml");
  const { pushed } = await stageIncident({ cell, data, joint: "shoulder_pan", too_far: 2, runExtraMoves });

  console.log(runHoldpoint("replay", "--data", data));

  mkdirSync(join(directory, "data"), { recursive: true });
  runHoldpoint("export", "--data", data, "--out", join(directory, "incident.zip"));
  runHoldpoint("export", "--data", data, "--out", join(directory, "excerpt.zip"), "--proposal", pushed);
  copyFileSync(join(data, "log.db"), join(directory, "data/log.db"));
} finally {
  rmSync(data, { recursive: true, force: true });
}
