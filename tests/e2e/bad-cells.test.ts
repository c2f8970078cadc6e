import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTempDirectory } from "../support/cleanup.js";
import { runCli } from "../support/cli.js";
import { startServer } from "../support/server.js";

const CELL = `org: test
sources:
  arm:
    adapter: mujoco
    model: model/arm.xml
    capability: control
    envelope: envelope.yaml
`;
const ENVELOPE = `envelope_version: 0
allowed_commands: [set_position_target]
targets:
  elbow:
    pos_min: -1
    pos_max: 1
    vel_max: 1
    force_max: 5
rate: { max_commands_per_s: 5 }
episode: { max_sim_time_s: 60, max_steps: 100000 }
workspace: { x: [-1, 1], y: [-1, 1], z: [0, 1.5] }
`;
const SERVO = '<position joint="elbow" kp="10" kv="1" ctrlrange="-2 2"/>';
const MODEL = `<mujoco>
  <worldbody>
    <body pos="0 0 1" gravcomp="1">
      <joint name="elbow" axis="0 1 0"/>
      <geom type="capsule" size="0.02" fromto="0 0 0 0.5 0 0" mass="1"/>
      <site name="tip" pos="0.5 0 0"/>
    </body>
  </worldbody>
  <actuator>${SERVO}</actuator>
</mujoco>`;
const FILES = { "cell.yaml": CELL, "envelope.yaml": ENVELOPE, "model/arm.xml": MODEL, "outside.xml": "<mujoco/>" };

/** Writes a valid cell, envelope and model, each passed through `transform`. */
function writeCellDirectory(transform: (text: string) => string | Buffer, name = "cell"): string {
  const directory = join(createTempDirectory(), name);
  mkdirSync(join(directory, "model"), { recursive: true });
  for (const [file, text] of Object.entries(FILES)) writeFileSync(join(directory, file), transform(text));
  return directory;
}
const writeCellReplacing = (from: string, to: string) => writeCellDirectory((text) => text.replace(from, to));

describe("an invalid cell is reported with its file, line, key and cause, and exit status 2", () => {
  test.each([
    ["capability: control", "capabilty: control", "cell.yaml:6: `sources.arm.capabilty` is not a known key"],
    ["capability: control", "capability: root", "cell.yaml:6: `sources.arm.capability` must be observe or"],
    ["org: test", "org: a b", "cell.yaml:1: `org` must be 1 to 64 letters"],
    ["adapter: mujoco", "adapter: gazebo", /cell.yaml:4: `sources.arm.adapter` .*mujoco/],
    ["envelope.yaml", "absent.yaml", /cell.yaml:7: `sources.arm.envelope` names absent.yaml/],
    ["    envelope: envelope.yaml", "", /cell.yaml:3: `sources.arm.envelope` must give commands and targets/],
    ["    model:", "\tmodel:", /cell.yaml:5: Tabs/],
    ["vel_max: 1", "vel_max: 1\n    vel_max: 9", /envelope.yaml:8: .*unique/],
    ["vel_max: 1", "vel_max: fast", 'envelope.yaml:7: `targets.elbow.vel_max` must be a finite number, not "fast"'],
    ["vel_max: 1", "vel_max: .inf", "envelope.yaml:7: `targets.elbow.vel_max` must be a finite number"],
    ["vel_max: 1", "vel_max: true", "envelope.yaml:7: `targets.elbow.vel_max` must be a finite number"],
    ["    force_max: 5\n", "", "envelope.yaml:4: `targets.elbow.force_max` is required"],
    ["pos_max: 1", "pos_max: -3", "envelope.yaml:6: `targets.elbow.pos_max` must be above pos_min"],
    ["z: [0, 1.5]", "z: [1.5, 0]", "envelope.yaml:11: `workspace.z` must be [low, high]"],
    ["z: [0, 1.5]", "z: [0, 0.5]", "envelope.yaml:11: `workspace` excludes the starting pose"],
    ["  elbow:", "  knee:", "envelope.yaml:4: `targets.knee` is not a joint of the model"],
  ])("%j as %j", async (from, to, expectedError) => {
    const { status, stdout, stderr } = await runCli(["check", "cell.yaml"], { cwd: writeCellReplacing(from, to) });

    expect(stderr).toMatch(expectedError);
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
  });
});

describe("`up` refuses at start-up", () => {
  const buildInsertion = (element: string) => ["<worldbody>", `${element}<worldbody>`];

  test.each([
    ["an envelope wider than the servo's range", "pos_max: 1", "pos_max: 2.5", /yaml:6: .*joint elbow .*-2 to 2 rad/],
    ["a torque motor listed as a servo", SERVO, '<motor joint="elbow"/>', /yaml:4: .*elbow .*not a position servo/],
    ["a missing model", "model/arm.xml", "model/leg.xml", /cell.yaml:5: .*leg\.xml/],
    ["a missing mesh", ...buildInsertion('<asset><mesh file="hand.stl"/></asset>'), /cell.yaml:5: .*hand\.stl/],
    ["a missing include", ...buildInsertion('<include file="hand.xml"/>'), /cell.yaml:5: .*hand\.xml/],
    [
      "an include outside the model's directories",
      ...buildInsertion('<include file="../outside.xml"/>'),
      /outside\.xml.*outside/,
    ],
  ])("%s, naming it", async (_, from, to, expectedError) => {
    const cwd = writeCellReplacing(from, to);
    const { status, stderr } = await runCli(["up", "cell.yaml", "--port", "0"], { cwd });

    expect(stderr).toMatch(expectedError);
    expect(status).toBe(2);
    expect(existsSync(join(cwd, ".holdpoint/tokens"))).toBe(false);
  });
});

describe("a valid cell", () => {
  const runCheck = async (cwd: string) => JSON.parse((await runCli(["check", "cell.yaml", "--json"], { cwd })).stdout);
  const restrictToYaml = (transform: (text: string) => string | Buffer) => (text: string) =>
    text.startsWith("<") ? text : transform(text);

  test("loads the same however an editor saved it, from a directory with spaces and accents", async () => {
    const expected = await runCheck(writeCellDirectory((text) => text));
    expect(expected).toMatchObject({ ok: true, sources: [{ id: "arm", targets: ["elbow"] }] });

    const toWindowsText = (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
    for (const encode of [toWindowsText, (text: string) => Buffer.from(toWindowsText(text), "utf16le")]) {
      expect(await runCheck(writeCellDirectory(restrictToYaml(encode), "ma cellule d'été"))).toEqual(expected);
    }
  });

  test("may have a servo whose control range of (0, 0) means unlimited", async () => {
    const server = await startServer({
      cell: join(writeCellReplacing('ctrlrange="-2 2"', 'ctrlrange="0 0"'), "cell.yaml"),
    });
    const { stdout } = await server.runCommand(["propose", "elbow=0.5"], server.tokens.ben);

    const approved = await server.runCommand(["approve", /prop_\d+/.exec(stdout)[0], "--yes"]);
    expect(approved.stdout).toContain("is verified");
  });
});
