import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { createTempDirectory } from "./cleanup.js";

/** Limits for `arm2`. Its tip leaves the workspace, downwards, once `joint_1` passes about 0.59 rad. */
export function buildArmEnvelope(overrides: object = {}) {
  const limits = { pos_min: -1.5, pos_max: 1.5, vel_max: 1, force_max: 10 };
  return {
    envelope_version: 0,
    on_violation: "reject",
    allowed_commands: ["set_position_target"],
    targets: { joint_1: { ...limits }, joint_2: { ...limits } },
    rate: { max_commands_per_s: 1000 },
    episode: { max_sim_time_s: 3600, max_steps: 1_800_000 },
    workspace: { x: [-1, 1], y: [-1, 1], z: [0.5, 2] },
    ...overrides,
  };
}

/** The two-joint reference arm in MuJoCo, which moves when approved. */
export function buildArmSource(overrides: object = {}) {
  return { adapter: "mujoco", model: "arm2", capability: "control", envelope: buildArmEnvelope(), ...overrides };
}

/** Writes a cell to a new temporary directory, and returns its path. */
export function writeCell(sources: object = { arm: buildArmSource() }, overrides: object = {}): string {
  const path = join(createTempDirectory(), "cell.yaml");
  writeFileSync(path, stringify({ org: "test", ...overrides, sources }, { aliasDuplicateObjects: false }));
  return path;
}

/** The arguments of a proposal to move one hinge. */
export function buildJointMove(value: number, overrides: object = {}) {
  return { command: "set_position_target", target: "joint_1", value, unit: "rad", ...overrides };
}
