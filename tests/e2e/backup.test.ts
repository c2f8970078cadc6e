import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { withLogReader } from "../../src/app/log-reader.js";
import { backUpUnderLoad, writeTwoSourceCell } from "../support/backup.js";
import { buildJointMove, writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT, runCli } from "../support/cli.js";
import { runMove, type Server, startServer } from "../support/server.js";
import { runCliJson } from "../support/server-log.js";

const createPath = (name: string) => join(createTempDirectory(), name);
const buildFailure = (text: string, status = 2) => ({ status, stderr: expect.stringContaining(text) });

test("a backup under load restores, verifies and replays, with every source stopped and no valid token", async () => {
  const server = await startServer({ cell: writeTwoSourceCell() });
  const { path, head, findLostEvents } = await backUpUnderLoad(server, ["--data", server.data]);
  expect(statSync(path).mode & 0o077).toBe(0);
  expect((await runCliJson("verify", "--data", server.data, "--head", head)).ok).toBe(true);

  const data = createPath("restored");
  expect(await runCliJson("restore", path, "--data", data)).toMatchObject({ head });
  expect(await withLogReader(undefined, { data }, findLostEvents)).toEqual([]);
  expect((await runCliJson("token", "list", "--data", data)).tokens).toEqual([]);

  const restored = await startServer({ cell: server.cell, data });
  expect(await restored.requestV1("status", undefined, server.tokens.ana)).toMatchObject({ status: 401 });
  for (const { state, stops } of (await restored.ana.status()).sources) {
    expect([state, stops]).toEqual([
      "stopped",
      expect.arrayContaining([expect.objectContaining({ code: "restored" })]),
    ]);
  }

  await restored.ana.clear({ source: "right" });
  expect((await runMove(restored, buildJointMove(0.1, { source: "right" }))).state).toBe("verified");
  await restored.kill("SIGTERM");
  expect((await runCliJson("verify", "--data", data, "--head", head)).ok).toBe(true);
  expect((await runCli(["replay", "--data", data])).stdout).toContain("Exact match");
});

describe("with a log that ended in order", () => {
  let server: Server;
  let backup: string;
  let waitingId: string;
  let movedId: string;

  beforeAll(async () => {
    server = await startServer({ cell: writeTwoSourceCell() });
    movedId = (await runMove(server, buildJointMove(0.3, { source: "left" }))).proposal_id;
    waitingId = (await server.ben.propose(buildJointMove(0.1, { source: "left" }))).proposal.proposal_id;
    await server.kill("SIGTERM");
    backup = createPath("backup.zip");
    await runCliJson("backup", "--data", server.data, "--out", backup);
  });

  test("an older copy of a data directory is restored stopped, without its tokens or waiting proposals", async () => {
    const data = createTempDirectory();
    await runCliJson("restore", server.data, "--data", data);

    const restored = await startServer({ cell: server.cell, data });
    expect(await restored.requestV1("status", undefined, server.tokens.ben)).toMatchObject({ status: 401 });
    const stopped = { state: "stopped", stops: [{ code: "restored" }], pending: 0 };
    expect((await restored.ana.status()).sources).toMatchObject([stopped, stopped]);
    expect(await restored.ana.show(waitingId)).toMatchObject({ state: "refused", code: "stale" });
    expect((await restored.ana.observe({ source: "left" })).entities[0].pos).toBeCloseTo(0.3, 1);
    expect((await runCli(["replay", "--data", data])).stdout).toContain("Exact match");
  });

  test("`backup` replaces a file only with --force, and keeps it if the disk is full", async () => {
    const out = createPath("backup.zip");
    writeFileSync(out, "earlier");
    const args = ["backup", "--data", server.data, "--out", out];

    expect(await runCli(args)).toMatchObject(buildFailure("exists already"));
    const overLog = await runCli(["backup", "--data", server.data, "--out", join(server.data, "log.db"), "--force"]);
    expect(overLog).toMatchObject(buildFailure("would replace a file of the log"));
    const wrapperCommand = ["prlimit", "--fsize=1000"];
    expect(await runCli([...args, "--force"], { wrapperCommand })).toMatchObject({ status: 2, stdout: "" });
    expect([readdirSync(join(out, "..")), readFileSync(out, "utf8")]).toEqual([["backup.zip"], "earlier"]);

    await runCliJson(...args, "--force");
    expect(readFileSync(out).equals(readFileSync(backup))).toBe(true);
  });

  test("`restore` changes no directory that has a log or a token", async () => {
    const withToken = createTempDirectory();
    await runCli(["token", "add", "person:ana", "--data", withToken]);
    const log = readFileSync(join(server.data, "log.db"));

    for (const data of [server.data, withToken]) {
      expect(await runCli(["restore", backup, "--data", data])).toMatchObject(buildFailure(`${data} is not empty`));
    }
    expect(readFileSync(join(server.data, "log.db")).equals(log)).toBe(true);
    expect(readdirSync(withToken)).toEqual(["tokens"]);
  });

  test("`restore` refuses an excerpt, a truncated file and a missing one, and creates nothing", async () => {
    const [proposal, source, truncated, data] = ["proposal.zip", "source.zip", "cut.zip", "data"].map(createPath);
    await runCliJson("export", "--data", server.data, "--proposal", movedId, "--out", proposal);
    await runCliJson("export", "--data", server.data, "--source", "right", "--out", source);
    const firstSource = createPath("first-source.zip");
    await runCliJson("export", "--data", server.data, "--source", "left", "--out", firstSource);
    writeFileSync(truncated, readFileSync(backup).subarray(0, -100));

    for (const [path, cause] of [
      [proposal, "only part of a log"],
      [source, "only part of a log"],
      [firstSource, "only part of a log"],
      [truncated, "truncated"],
      [createPath("absent.zip"), "There is no file"],
    ]) {
      expect(await runCli(["restore", path, "--data", data])).toMatchObject(buildFailure(cause));
    }
    expect(existsSync(data)).toBe(false);
  });

  test("neither command copies an altered log", async () => {
    const [data, target, out] = [createTempDirectory(), createPath("data"), createPath("backup.zip")];
    const bytes = readFileSync(join(server.data, "log.db"), "latin1");
    writeFileSync(join(data, "log.db"), bytes.replaceAll("person:ben", "person:bob"), "latin1");

    expect(await runCli(["backup", "--data", data, "--out", out])).toMatchObject(buildFailure("is broken at event", 1));
    expect(await runCli(["restore", data, "--data", target])).toMatchObject(buildFailure("is broken at event", 1));
    expect([readdirSync(join(out, "..")), existsSync(target)]).toEqual([[], false]);
  });
});

test("a log and a whole export of the first release restore and replay", async () => {
  const directory = createPath("data");
  cpSync(join(ROOT, "tests/fixtures/format-1/data"), directory, { recursive: true });

  for (const path of [directory, join(ROOT, "tests/fixtures/format-1/incident.zip")]) {
    const data = createTempDirectory();
    await runCliJson("restore", path, "--data", data);
    expect(await runCli(["replay", "--data", data])).toMatchObject({ status: 0 });
  }
});

describe("log.db without its write-ahead log", () => {
  let crashed: Server;
  let stopId: string;

  /** The database file ends with the first run's orderly shutdown, and only the WAL has the stop. */
  beforeAll(async () => {
    const first = await startServer({ cell: writeCell() });
    await first.kill("SIGTERM");
    crashed = await startServer({ cell: first.cell, data: first.data });
    stopId = (await crashed.ana.stop()).stop_id;
    await crashed.kill("SIGKILL");
  });

  function copyDatabaseFile(): string {
    const data = createTempDirectory();
    cpSync(join(crashed.data, "log.db"), join(data, "log.db"));
    return data;
  }

  test("fails `verify`, and is neither served nor backed up until that file is put back", async () => {
    const data = copyDatabaseFile();

    const { status, stdout } = await runCli(["verify", "--data", data]);
    expect([status, stdout]).toEqual([1, expect.stringMatching(/no orderly end.*`holdpoint backup`.*NOT intact/s)]);
    for (const args of [
      ["up", crashed.cell, "--port", "0"],
      ["backup", "--out", createPath("backup.zip")],
    ]) {
      expect(await runCli([...args, "--data", data])).toMatchObject(buildFailure("without the log.db-wal"));
    }

    cpSync(join(crashed.data, "log.db-wal"), join(data, "log.db-wal"));
    const server = await startServer({ cell: crashed.cell, data });
    expect((await server.ana.status()).sources[0].stops[0].stop_id).toBe(stopId);
  });

  test("is read with a warning", async () => {
    const data = copyDatabaseFile();
    for (const args of [["log"], ["replay"], ["export", "--out", createPath("export.zip")]]) {
      expect(await runCli([...args, "--data", data])).toMatchObject(buildFailure("without the log.db-wal", 0));
    }
  });

  test("can be restored, which reports the loss and stops the source", async () => {
    const data = createTempDirectory();
    const { stdout } = await runCli(["restore", copyDatabaseFile(), "--data", data]);
    expect(stdout).toContain("its newest events are NOT restored");

    const server = await startServer({ cell: crashed.cell, data });
    expect((await server.ana.status()).sources[0].stops[0].code).toBe("restored");
  });

  test("is told apart from a crashed log that has it, which is intact but has no orderly end", async () => {
    const { status, stdout } = await runCli(["verify", "--data", crashed.data]);
    expect([status, stdout]).toEqual([0, expect.stringMatching(/no orderly end for arm.*`holdpoint backup`/s)]);
  });
});
