import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { expectVerified, initCell, startCellHarness } from "../../support/init.js";
import { buildUrdfJoint, writeUrdf } from "../../support/urdf.js";

/** Runs `init`, moves `target` to both ends of the range that it wrote, and returns the envelope. */
async function initAndMove(elements: string, target = "j", unit = "rad") {
  const { path } = await initCell(writeUrdf(elements));
  const { envelope } = parse(readFileSync(path, "utf8")).sources.arm;
  const { pos_min, pos_max } = envelope.targets[target];
  const harness = await startCellHarness(path);

  for (const fraction of [0.1, 0.9]) {
    const value = pos_min + fraction * (pos_max - pos_min);
    const command = target === "gripper" ? { command: "set_gripper" } : { command: "set_position_target", target };
    await expectVerified(harness, { ...command, value, unit });
  }
  return envelope;
}

const buildSoftLimits = (lower: number, upper: number) =>
  `<safety_controller soft_lower_limit="${lower}" soft_upper_limit="${upper}" k_velocity="10"/>`;

describe("init keeps to a URDF's", () => {
  it("soft limits, even where they exclude the zero pose", async () => {
    const envelope = await initAndMove(buildUrdfJoint("j", "base", { children: buildSoftLimits(0.5, 1.5) }));

    expect(envelope).toMatchObject({ targets: { j: { pos_min: 0.52, pos_max: 1.48 } }, object_speed_max: 1 });
  });

  it.each([
    ['acceleration="0.5"', 0.5],
    ['acceleration="3" deceleration="0.75"', 0.75],
    ['jerk="100"', 2.88675],
  ])("%s", async (limit, acc_max) => {
    const { targets } = await initAndMove(buildUrdfJoint("j", "base", { limit: `lower="-1" upper="1" ${limit}` }));

    expect(targets.j.acc_max).toBeCloseTo(acc_max, 5);
  });

  it("limits on a mimic joint, scaled to its leader", async () => {
    const follower = {
      limit: 'lower="-1" upper="1" velocity="1" acceleration="4"',
      children: '<mimic joint="j" multiplier="-2" offset="0.2"/>',
    };
    const { targets } = await initAndMove(buildUrdfJoint("j", "base") + buildUrdfJoint("k", "j", follower));

    expect(targets.j).toMatchObject({ pos_min: -0.38, pos_max: 0.58, vel_max: 0.5, acc_max: 2 });
  });

  it("limits on a finger, scaled to the opening", async () => {
    const buildFinger = (name: string, side: number, children: string) =>
      buildUrdfJoint(name, "j", {
        type: "prismatic",
        origin: `xyz="0.1 ${0.011 * side} 0"`,
        axis: `0 ${side} 0`,
        limit: 'lower="0" upper="0.04" velocity="0.05"',
        children,
      });
    const fingers = buildFinger("p", 1, buildSoftLimits(0.01, 0.03)) + buildFinger("q", -1, '<mimic joint="p"/>');
    const { targets } = await initAndMove(buildUrdfJoint("j", "base") + fingers, "gripper", "m");

    expect(targets.gripper).toMatchObject({ pos_min: 0.0181, pos_max: 0.0619, vel_max: 0.1 });
  });
});
