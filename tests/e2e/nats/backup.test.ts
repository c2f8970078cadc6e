import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { backUpLog } from "../../../src/app/backup.js";
import { withJetStreamLog, withTokenTable } from "../../../src/app/broker.js";
import { withLogReader } from "../../../src/app/log-reader.js";
import { restoreLog } from "../../../src/app/restore.js";
import { OperatorClient } from "../../../src/client/operator-client.js";
import { addToken, identityOf } from "../../../src/identity/tokens.js";
import { JetStreamLog } from "../../../src/log/jetstream/jetstream-log.js";
import { backUpUnderLoad, writeTwoSourceCell } from "../../support/backup.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { runCli } from "../../support/cli.js";
import { type Broker, pollValue, startBroker, startCluster } from "../../support/cluster.js";
import { runCliJson } from "../../support/server-log.js";

const buildFailure = (text: string) => ({ status: 2, stderr: expect.stringContaining(text) });
const listRestoreStops = async (broker: Broker, source: string) =>
  (await broker.readEvents(source)).filter(({ code, type }) => type === "stop_latched" && code === "restored");

let cell: string;
let original: Awaited<ReturnType<typeof startCluster>>;
let backup: Awaited<ReturnType<typeof backUpUnderLoad>>;

beforeAll(async () => {
  cell = writeTwoSourceCell();
  original = await startCluster({ cell });
  const [node, adapter] = await Promise.all([original.addNode(), original.startAdapter()]);
  backup = await backUpUnderLoad(node, original.getNatsFlags("node"));
  await node.stop();
  await adapter.stop();
});

test("a backup under load restores into an empty broker, where it verifies, replays and starts stopped", async () => {
  const broker = await startBroker({ cell });
  const flags = broker.getNatsFlags("node");
  expect(await runCliJson("restore", backup.path, ...flags)).toMatchObject({ head: backup.head });
  expect(await withJetStreamLog(broker.getNatsAddress("node"), backup.findLostEvents)).toEqual([]);

  const token = await withTokenTable(broker.getNatsAddress("node"), (store) =>
    addToken(store, identityOf("person:cy")),
  );
  const [{ url }] = await Promise.all([broker.startNode(), broker.startAdapter()]);
  await expect(new OperatorClient({ url, token: original.tokens.ana }).status()).rejects.toMatchObject({ status: 401 });
  const stopped = { state: "stopped", at_rest: true, pending: 0 };
  await pollValue(async () => (await new OperatorClient({ url, token }).status()).sources).toMatchObject([
    stopped,
    stopped,
  ]);

  expect((await runCliJson("verify", ...flags, "--head", backup.head)).ok).toBe(true);
  expect((await broker.runCli("replay")).stdout).toContain("Exact match");
});

test("that backup restores into a data directory too", async () => {
  const data = createTempDirectory();
  await runCliJson("restore", backup.path, "--data", data);
  expect((await runCli(["replay", "--data", data])).stdout).toContain("Exact match");
});

test("a broker with a log or a token is refused, and is not changed", async () => {
  const withTokens = await startCluster({ cell });
  expect(await withTokens.runCli("restore", backup.path)).toMatchObject(buildFailure("it holds tokens"));
  expect(await original.runCli("restore", backup.path)).toMatchObject(buildFailure("it holds a log"));

  expect(await listRestoreStops(original, "left")).toEqual([]);
  expect(await original.runCli("verify")).toMatchObject({ status: 0 });
});

test("a log in which a source number has lost its id is backed up and restored with the same numbers", async () => {
  const { listSources } = JetStreamLog.prototype;
  const [path, data] = [join(createTempDirectory(), "backup.zip"), createTempDirectory()];
  {
    using _ = vi.spyOn(JetStreamLog.prototype, "listSources").mockImplementation(async function () {
      return (await listSources.call(this)).slice(1);
    });
    await backUpLog({ data: "unused", ...original.getNatsAddress("node") }, path);
  }

  await restoreLog(path, { data });
  expect(await withLogReader(undefined, { data }, (log) => log.listSources())).toMatchObject([
    { number: 1 },
    { id: "right", number: 2 },
  ]);
});

test.each([
  { phase: "while it copies", text: "source_started" },
  { phase: "after its first stop", text: "stop_restored" },
])("a restore that fails $phase is neither served nor backed up, and resumes", async ({ text }) => {
  const broker = await startBroker({ cell });
  {
    const { append } = JetStreamLog.prototype;
    using _ = vi.spyOn(JetStreamLog.prototype, "append").mockImplementation(async function (source, head, events) {
      await append.call(this, source, head, events);
      if (!events.some((event) => event.text.includes(text))) return;
      vi.mocked(JetStreamLog.prototype.append).mockRejectedValue(new Error("interrupted"));
    });
    const target = { data: "unused", ...broker.getNatsAddress("node") };
    await expect(restoreLog(backup.path, target)).rejects.toThrow("interrupted");
  }

  const out = join(createTempDirectory(), "backup.zip");
  expect(await broker.runCli("up", cell, "--port", "0")).toMatchObject(buildFailure("has not finished"));
  expect(await broker.runCli("backup", "--out", out)).toMatchObject(buildFailure("has not finished"));
  expect(await broker.runCli("verify")).toMatchObject({ status: 1, stdout: expect.stringContaining("NOT intact") });

  expect(await broker.runCli("restore", backup.path)).toMatchObject({ status: 0 });
  expect(await broker.runCli("verify", "--head", backup.head)).toMatchObject({ status: 0 });
  for (const source of ["left", "right"]) expect(await listRestoreStops(broker, source)).toHaveLength(1);
});
