import { appendFileSync, copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { OperatorClient } from "../../src/client/operator-client.js";
import { expectVisible, getButton, openSignedInPage } from "../support/browser.js";
import { buildArmSource, buildJointMove, writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT, runCli, spawnCli } from "../support/cli.js";
import { pollValue, startCluster } from "../support/cluster.js";
import { runMove, startServer } from "../support/server.js";

const writeCellWithSource = (id: string) => writeCell({ [id]: buildArmSource({ adapter: "builtin" }) });

/** Starts and shuts down a server, and returns what it printed. */
async function readStartupOutput(cell: string, data: string, ...flags: string[]) {
  const up = spawnCli(["up", cell, "--data", data, "--port", "0", ...flags]);
  await up.waitForOutput(/More tokens|"url"/);
  return up.kill("SIGTERM");
}

test("start-up names the file of a model that changed, even by a comment, and only then", async () => {
  const model = join(createTempDirectory(), "arm.xml");
  copyFileSync(join(ROOT, "models/arm2.xml"), model);
  const server = await startServer({ cell: writeCell({ arm: buildArmSource({ model }) }) });
  const { cell, data } = server;
  await runMove(server, buildJointMove(0.3));
  expect((await server.kill("SIGTERM")).stderr).toBe("");
  expect((await readStartupOutput(cell, data)).stdout).toMatch(/^Holdpoint is up/);

  const notice = /The model of arm has changed \(arm\.xml was edited\)\. Its episode starts anew/;
  appendFileSync(model, "<!-- a comment -->");
  expect((await readStartupOutput(cell, data)).stdout).toMatch(notice);
  appendFileSync(model, "<!-- another -->");
  expect((await readStartupOutput(cell, data, "--json")).stderr).toMatch(notice);

  const { stdout } = await readStartupOutput(writeCellWithSource("arm"), data);
  expect(stdout).toMatch(/its adapter was mujoco, and is builtin.*arm\.xml was removed.*starts anew/);
});

test("the stop of a renamed source is shown at start-up, in `status` and in the console until it is cleared", async () => {
  const first = await startServer({ cell: writeCellWithSource("old") });
  await first.ana.stop({ reason: "Loose cable." });
  await first.kill("SIGTERM");
  const [cell, { data }] = [writeCellWithSource("new"), first];

  const { stdout } = await readStartupOutput(cell, data);
  expect(stdout).toContain("new is new to this log, so its episode starts anew. If it is old renamed");
  const notice = "old has left the cell with an uncleared stop. Stopped by person:ana: Loose cable.";
  expect(stdout).toContain(notice);

  const server = await startServer({ cell, data });
  await expect.poll(() => server.output.stderr).toContain(notice);
  expect((await server.runCommand(["status"])).stdout).toMatch(/old has left the cell.*\nold: stop_.*Loose cable/);

  const viewer = new OperatorClient({ url: server.url, token: server.tokens.viewer });
  await expect(viewer.clear({ source: "old" })).rejects.toMatchObject({ code: "forbidden" });
  await expect(server.ana.clear({ source: "old", stop_id: "stop_0" })).rejects.toMatchObject({ code: "stop_mismatch" });

  const page = await openSignedInPage(server.url, server.tokens.ana);
  await expectVisible(page, "old has left the cell with an uncleared stop.");
  await expectVisible(page, "Loose cable.");
  await getButton(page, "Clear stop").click();
  await page.getByText("Loose cable.").waitFor({ state: "detached" });

  expect(await server.ana.status()).not.toHaveProperty("removed_sources");
  await server.kill("SIGTERM");
  expect((await readStartupOutput(cell, data)).stdout).toMatch(/^Holdpoint is up/);
  expect((await runCli(["replay", "--data", data])).stdout).toContain("Exact match");
});

test("on NATS, every node shows the stop of a removed source, and a clear through one", async () => {
  const cluster = await startCluster({ cell: writeCellWithSource("arm") });
  const [first] = await Promise.all([cluster.addNode(), cluster.startAdapter()]);
  await first.waitForState("idle");
  await first.ana.stop({ reason: "Loose cable." });
  await first.stop();

  const cell = writeCellWithSource("other");
  const nodes = await Promise.all([cluster.addNode({ cell }), cluster.addNode({ cell })]);
  for (const { ana } of nodes) {
    expect((await ana.status()).removed_sources).toMatchObject([{ id: "arm", stops: [{ message: "Loose cable." }] }]);
  }

  const env = { HOLDPOINT_URL: nodes[0].url, HOLDPOINT_TOKEN: cluster.tokens.ana };
  expect(await runCli(["clear", "--source", "arm"], { env })).toMatchObject({ status: 0 });
  await pollValue(() => nodes[1].ana.status()).not.toHaveProperty("removed_sources");
});
