import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { SqliteReader } from "../../../src/log/sqlite/sqlite-reader.js";
import { buildArmEnvelope, buildJointMove, writeCell } from "../../support/cells.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { ROOT, runCli, spawnCli } from "../../support/cli.js";
import { startCluster } from "../../support/cluster.js";
import { exportBundle, rewriteLog } from "../../support/incident.js";
import { runMove, startServer } from "../../support/server.js";
import { runCliJson } from "../../support/server-log.js";

describe("over the log of a bridge that was killed", () => {
  let data: string;
  let originalFiles: Buffer[];
  const runOnData = (...args: string[]) => runCli([...args, "--data", data]);
  const readLogFiles = () => ["log.db", "log.db-wal"].map((file) => readFileSync(join(data, file)));

  async function exportRewrittenLog(change) {
    const reader = await SqliteReader.open(data);
    return exportBundle(await rewriteLog(reader, change)).finally(() => reader.close());
  }

  beforeAll(async () => {
    const server = await startServer();
    await server.ben.observe();
    await runMove(server, buildJointMove(0.3));
    await server.ben.propose(buildJointMove(0.9)).catch(() => {});
    await runMove(server, buildJointMove(-0.2));
    await server.kill();

    data = server.data;
    originalFiles = readLogFiles();
  });

  it("log prints the filtered events as JSON Lines", async () => {
    const { stdout } = await runOnData("log", "--person", "ben", "--outcome", "refused", "--since", "1h", "--json");
    expect(
      stdout
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ).toMatchObject([{ type: "request_refused", refusal: { code: "workspace" } }]);
  });

  it("log --proposal shows what the requester saw, what the approver was shown, and the limits", async () => {
    const { stdout } = await runOnData("log", "--proposal", "prop_00010001");
    expect(stdout).toMatch(
      /Tightest.*1 of 1: person:ana.*Last saw +obs_00010002.*pos_max: 1.5.*prop_00010001 verified/s,
    );
    expect(stdout).not.toContain("prop_00010002");
  });

  it("log --margins counts the refusal against its limit", async () => {
    expect((await runOnData("log", "--margins")).stdout).toMatch(/ee_z workspace +0.5 to 2 m .* prop_\d+ #\d+ +1 +0\n/);
  });

  it("replay --until shows the state at an event, and the same at its time", async () => {
    const { states } = await runCliJson("replay", "--data", data, "--until", "3");
    expect(states).toMatchObject([{ status: { seq: 3, state: "idle" }, pending: [{ proposal_id: "prop_00010001" }] }]);

    const { stdout } = await runOnData("replay", "--until", new Date(states[0].at).toISOString());
    expect(stdout).toMatch(/arm after event 3, .*Waiting +prop_00010001 from person:ben/s);
  });

  it("replay --envelope lists what other limits would have changed", async () => {
    const file = join(createTempDirectory(), "other.yaml");
    const { targets } = buildArmEnvelope();
    targets.joint_1.pos_min = -0.1;
    writeFileSync(file, stringify(buildArmEnvelope({ targets, workspace: undefined })));

    const { status, stdout } = await runOnData("replay", "--envelope", file);
    expect(stdout).toMatch(
      /LET THROUGH. It was refused \(workspace\).*\n.*prop_00010002 would have been REFUSED \(range\)/,
    );
    expect(status).toBe(1);
  });

  it("replay --envelope takes each source's envelope from a cell file", async () => {
    const envelope = buildArmEnvelope({ workspace: undefined });
    const replayUnder = (id: string) =>
      runOnData("replay", "--envelope", writeCell({ [id]: { adapter: "builtin", model: "joint1", envelope } }));

    expect(await replayUnder("arm")).toMatchObject({ status: 1, stdout: expect.stringContaining("LET THROUGH") });
    expect(await replayUnder("other")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("no limits for arm"),
    });
  });

  it("replay reports the first divergence with both values, and exits 1", async () => {
    let replayed: string;
    const bundle = await exportRewrittenLog((events) => {
      replayed = events[7].state_hash;
      events[7].state_hash = "f".repeat(64);
    });

    const { status, stdout } = await runCli(["replay", bundle]);
    expect(stdout).toContain(
      `event 8 (slice_applied), in state_hash:\n    recorded  "${"f".repeat(64)}"\n    replayed  "${replayed}"`,
    );
    expect(status).toBe(1);
  });

  it("replay names another engine version, and exits 2", async () => {
    const bundle = await exportRewrittenLog((events) => {
      events[1].description.engine_version = "3.0.0";
    });

    const { status, stdout } = await runCli(["replay", bundle]);
    expect(stdout).toMatch(/another engine version, mujoco 3.0.0.*Not proved/s);
    expect(stdout).not.toMatch(/diverge/i);
    expect(status).toBe(2);
  });

  it("verify --head finds a truncated log", async () => {
    const { head } = await runCliJson("verify", "--data", data);
    const shorter = await exportRewrittenLog((events) => events.slice(0, 3));

    expect(await runOnData("verify", "--head", head)).toMatchObject({ status: 0 });
    expect(await runCli(["verify", shorter, "--head", head])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("truncated or rewritten"),
    });
  });

  it("export writes MCAP, replaces no file without --force, and leaves no file when it fails", async () => {
    const directory = createTempDirectory();
    const out = join(directory, "run.mcap");
    expect(await runOnData("export", "--out", out)).toMatchObject({ status: 0 });

    expect(await runOnData("export", "--out", out)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--force"),
    });
    const failed = await runOnData(
      "export",
      "--out",
      out,
      "--force",
      "--format",
      "bundle",
      "--proposal",
      "prop_00010009",
    );
    expect(failed).toMatchObject({ status: 2, stderr: "There is no proposal prop_00010009 in this log.\n" });

    expect(readdirSync(directory)).toEqual(["run.mcap"]);
    expect(readFileSync(out, "latin1").slice(0, 6)).toBe("\x89MCAP0");
  });

  it.each([
    [["log", "--since", "yesterday"], "--since must be a time"],
    [["log", "--outcome", "fine"], '"fine" is not an outcome'],
    [["verify", "--head", "abc"], "--head must be a head"],
    [["replay", "--until", "9999"], "There is no event 9999"],
    [["replay", "some.zip"], "a bundle or --data, not both"],
  ])("%j is a usage error", async (args, cause) => {
    expect(await runOnData(...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
  });

  it("none of them writes to it", async () => {
    expect(await runOnData("replay")).toMatchObject({ status: 0 });
    expect(readLogFiles().map((bytes, index) => bytes.equals(originalFiles[index]))).toEqual([true, true]);
  });
});

it("replay refuses a port that it would not use", async () => {
  expect(await runCli(["replay", "--port", "0"])).toMatchObject({ status: 2, stderr: "--port goes with --view.\n" });
});

it("log --follow prints events as they are committed", async () => {
  const server = await startServer();
  const follower = spawnCli(["log", "--follow", "--data", server.data]);
  await follower.waitForOutput(/attached arm2/);

  await runMove(server, buildJointMove(0.2));
  await follower.waitForOutput(/prop_00010001 verified/);
  expect(follower.output.stdout.match(/attached/g)).toHaveLength(1);
});

it("a log on NATS is replayed, and exported with the same head", async () => {
  const cell = await startCluster();
  const [node] = await Promise.all([cell.addNode(), cell.startAdapter()]);
  await node.waitForState("idle");
  await runMove(node, buildJointMove(0.2));
  const out = join(createTempDirectory(), "nats.zip");

  expect(await cell.runCli("replay")).toMatchObject({ status: 0, stdout: expect.stringContaining("Exact match.") });
  await cell.runCli("export", "--out", out);
  const { head } = await runCliJson("verify", out);
  expect(await cell.runCli("verify", "--head", head)).toMatchObject({ status: 0 });
});

it("replay --until shows the tool, the objects and what is held", async () => {
  const data = createTempDirectory();
  cpSync(join(ROOT, "tests/fixtures/format-1-grasp/data"), data, { recursive: true });

  const { stdout } = await runCli(["replay", "--data", data, "--until", "2100-01-01"]);
  expect(stdout).toMatch(/Tool +\S+ at \(.*\) m, orientation .*\n +Object +part at \(.*\n +Held +part\n/s);
});

it("a user's adapter is loaded for a replay only from a cell that the user names", async () => {
  const directory = createTempDirectory();
  const [module, markerPath, out] = ["slide.mjs", "loaded", "slide.zip"].map((name) => join(directory, name));
  const markerCode = `(await import("node:fs")).appendFileSync(${JSON.stringify(markerPath)}, "x");\n`;
  writeFileSync(module, readFileSync(join(ROOT, "examples/slide-adapter.mjs"), "utf8") + markerCode);

  const rail = { pos_min: -0.001, pos_max: 0.9, vel_max: 0.5, force_max: 30 };
  const envelope = buildArmEnvelope({ targets: { rail }, workspace: undefined });
  const cell = writeCell({ arm: { adapter: module, capability: "control", envelope } });
  const server = await startServer({ cell });
  const { proposal_id } = await runMove(server, buildJointMove(0.2, { target: "rail", unit: "m" }));
  await runCli(["export", "--data", server.data, "--out", out]);
  writeFileSync(markerPath, "");

  expect(await runCli(["replay", out], { cwd: directory })).toMatchObject({
    status: 2,
    stdout: expect.stringContaining("--cell"),
  });
  expect(readFileSync(markerPath, "utf8")).toBe("");
  expect(await runCli(["replay", out, "--cell", cell])).toMatchObject({ status: 0 });
  expect(readFileSync(markerPath, "utf8")).toBe("x");

  const viewer = spawnCli(["replay", out, "--view", "--cell", cell]);
  const [, url, code] = await viewer.waitForOutput(/(http\S+)\/#\/sign-in\/([^/]+)\/history/);
  const signIn = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ code }) };
  const session = await fetch(`${url}/v1/session`, signIn);
  const cookie = session.headers.get("set-cookie").split(";")[0];
  const headers = { cookie, "holdpoint-session-key": (await session.json()).key };
  const trace = await (await fetch(`${url}/v1/proposals/${proposal_id}/trace`, { headers })).json();
  expect(trace.real.values[0].at(-1)).toBeCloseTo(0.2, 1);
});
