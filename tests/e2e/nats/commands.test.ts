import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { resolveNatsServer } from "../../../bench/nats/nats-server.js";
import { OperatorClient } from "../../../src/client/operator-client.js";
import { JetStreamLog } from "../../../src/log/jetstream/jetstream-log.js";
import { writeServerConfig } from "../../../src/nats/server-config.js";
import { buildJointMove, writeCell } from "../../support/cells.js";
import { createTempDirectory, registerCleanup } from "../../support/cleanup.js";
import { runCli, spawnCli } from "../../support/cli.js";
import { pollValue, startBroker } from "../../support/cluster.js";
import { runMove, startServer } from "../../support/server.js";

it("copies an embedded log with its chain, tokens and waiting proposals, so that a node continues from it", async () => {
  const server = await startServer();
  const broker = await startBroker({ cell: server.cell });
  const copyLog = () => broker.runCli("nats", "copy", "--data", server.data, "--json");
  await runMove(server, buildJointMove(0.3));
  const { proposal, digest } = await server.ben.propose(buildJointMove(0));
  expect(await copyLog()).toMatchObject({ status: 2, stderr: expect.stringContaining("Another Holdpoint is running") });
  await server.kill("SIGTERM");

  const [copied, original] = await Promise.all([copyLog(), runCli(["verify", "--data", server.data, "--json"])]);
  const { head, events } = JSON.parse(original.stdout);
  expect(JSON.parse(copied.stdout)).toEqual({ head, events, tokens: 4 });

  await (await JetStreamLog.open(await broker.connectAs("node"))).setCopyInProgress(true);
  expect((await broker.runCli("up", server.cell, "--port", "0")).stderr).toContain(
    "A copy into this log has not finished",
  );
  expect(JSON.parse((await copyLog()).stdout)).toEqual({ head, events: 0, tokens: 0 });

  const [{ url }] = await Promise.all([broker.startNode({ flags: ["--pace", "max"] }), broker.startAdapter(["arm"])]);
  const ana = new OperatorClient({ url, token: server.tokens.ana });
  await pollValue(async () => (await ana.status()).sources).toMatchObject([{ state: "idle" }]);
  await ana.approve({ proposal_id: proposal.proposal_id, digest });
  expect(await ana.apply(proposal.proposal_id)).toMatchObject({ state: "verified" });

  const bundle = join(createTempDirectory(), "all.zip");
  const [again] = await Promise.all([copyLog(), broker.runCli("export", "--out", bundle)]);
  expect(again).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("holds another log already, or a later one"),
  });
  expect(await runCli(["verify", bundle, "--head", head])).toMatchObject({ status: 0 });
});

it("starts the whole example with one command, and ends every process with it", async () => {
  const flags = ["--servers", "1", "--port", "0", "--pace", "max", "--nats-server", resolveNatsServer(), "--json"];
  const directory = createTempDirectory();
  const example = spawnCli(["nats", "example", writeCell(), "--folder", directory, ...flags]);
  registerCleanup(() => example.kill("SIGTERM"));
  const { urls, tokens, processes } = JSON.parse((await example.waitForOutput(/^.*\n/))[0]);

  const [ana, agent] = urls.map(
    (url: string, index: number) => new OperatorClient({ url, token: index ? tokens.agent : tokens.person }),
  );
  expect((await ana.status()).sources).toMatchObject([{ id: "arm", state: "idle" }]);
  await expect(agent.status()).rejects.toMatchObject({ code: "forbidden" });

  expect(await example.kill("SIGTERM")).toMatchObject({ status: 0, stderr: "" });
  expect(readFileSync(join(directory, "single/node-1.log"), "utf8")).toContain("This node has released the source.");
  expect(processes).toHaveLength(4);
  for (const { pid } of processes) expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});

it("writes keys that only their owner can read, keeps them when a cell changes, and drops a removed source's user", () => {
  const directory = createTempDirectory();
  const readText = (path: string) => readFileSync(join(directory, path), "utf8");
  writeServerConfig(directory, ["arm", "mill"]);
  const seed = readText("keys/node.nk");

  writeServerConfig(directory, ["arm", "lathe"]);

  expect([readText("keys/node.nk"), statSync(join(directory, "keys/node.nk")).mode & 0o777]).toEqual([seed, 0o600]);
  expect(readText("users.conf").match(/(?<=orders\.)\w+/g)).toEqual(["arm", "lathe"]);
  expect(readText("users.conf")).not.toContain(seed.trim());
  for (const name of ["single.conf", "cluster.conf"])
    expect(readText(name)).toContain("jetstream { sync_interval: always }");
});
