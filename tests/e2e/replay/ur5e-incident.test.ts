import { copyFileSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { beforeAll, expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { openPromise } from "yauzl";
import { stageIncident } from "../../../scripts/stage-incident.js";
import { sha256 } from "../../../src/events/digest.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { runCli } from "../../support/cli.js";
import { describeShared, resolveSharedPath } from "../../support/shared.js";

describeShared("an incident on the UR5e, exported", () => {
  let replayDirectory: string;
  let tokens: Record<string, string>;

  beforeAll(async () => {
    const recordingDirectory = createTempDirectory();
    const [cell, data] = [join(recordingDirectory, "cell.yaml"), join(recordingDirectory, "data")];
    cpSync(resolveSharedPath("robots/ur5e"), join(recordingDirectory, "ur5e"), { recursive: true });
    await runCli(["init", join(recordingDirectory, "ur5e/scene.xml"), "--out", cell]);

    const cellConfig = parse(readFileSync(cell, "utf8"));
    const { envelope } = cellConfig.sources.arm;
    envelope.workspace = { x: [0.14, 0.7], y: [-0.3, 0.5], z: [0.1, 0.65] };
    writeFileSync(cell, stringify(cellConfig));

    ({ tokens } = await stageIncident({ cell, data, joint: "shoulder_pan", home: -Math.PI / 2, too_far: 1.5 }));
    await runCli(["export", "--data", data, "--out", join(recordingDirectory, "incident.zip")]);

    replayDirectory = createTempDirectory();
    copyFileSync(join(recordingDirectory, "incident.zip"), join(replayDirectory, "incident.zip"));
    rmSync(recordingDirectory, { recursive: true });
  });

  it("lists the requester, the approver and the outcomes", async () => {
    const { stdout } = await runCli(["log", "incident.zip"], { cwd: replayDirectory });

    const expectedLines = [
      "person:ben asked to propose and was refused \\(workspace\\)",
      "person:ana approved prop_00010002",
      "person:ana set a disturbance",
      "STOP \\S+ by monitor",
      "STOP \\S+ by person:ben \\(stopped\\): Someone is in the cell",
      "prop_00010005 stopped \\(interrupted\\)",
      "prop_00010006 verified",
    ];
    expect(stdout).toMatch(new RegExp(expectedLines.join(".*"), "s"));
  });

  it("names who set the disturbance that stopped a move", async () => {
    const { stdout } = await runCli(["log", "incident.zip", "--proposal", "prop_00010003"], { cwd: replayDirectory });
    expect(stdout).toMatch(/unknown to its preview:\n.* person:ana set a disturbance: a torque of 400 on shoulder_pan/);
  });

  it("replays exactly in an empty directory, without the model's files", async () => {
    const { status, stdout } = await runCli(["replay", "incident.zip", "--json"], { cwd: replayDirectory });
    const { outcome, sources } = JSON.parse(stdout);

    expect([status, outcome]).toEqual([0, "match"]);
    expect(sources).toMatchObject([{ from: 1, unchecked: 0, obstacles: [] }]);
    expect(sources[0].slices).toBeGreaterThan(30);
  });

  it("contains no token, nor any token's hash", async () => {
    const secrets = Object.values(tokens).flatMap((token) => [token, sha256(token)]);
    const zip = await openPromise(join(replayDirectory, "incident.zip"));
    const names = [];

    for await (const entry of zip.eachEntry()) {
      const bytes = await buffer(await zip.openReadStreamPromise(entry));
      expect(secrets.filter((secret) => bytes.includes(secret))).toEqual([]);
      names.push(entry.fileName);
    }
    expect(names).toContain("manifest.json");
  });
});
