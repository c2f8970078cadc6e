/** tests/fixtures/format-1-nats was written by commit aeabba5 on nats-server 2.10.27. Its tokens exist only there. */
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { OperatorClient } from "../../../src/client/operator-client.js";
import { buildJointMove } from "../../support/cells.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { ROOT, runCli } from "../../support/cli.js";
import { editFile, pollValue, redeemLink, runMoveUntilVerified, startBroker } from "../../support/cluster.js";

const FIXTURE = join(ROOT, "tests/fixtures/format-1-nats");

it("opens a released log whole after `nats init`, a restart of the server and `nats upgrade`", async () => {
  const { head, events, tokens } = JSON.parse(readFileSync(join(FIXTURE, "expected.json"), "utf8"));
  const [cell, directory] = [join(FIXTURE, "cell.yaml"), createTempDirectory()];
  cpSync(join(FIXTURE, "nats"), directory, { recursive: true });
  cpSync(join(FIXTURE, "streams"), join(directory, "server-1/jetstream/$G/streams"), { recursive: true });

  const broker = await startBroker({ cell, directory });
  const restartServer = () => broker.servers[0].stop().then(() => broker.servers[0].start());
  const getStartError = async () => (await broker.runCli("up", cell, "--port", "0")).stderr;
  const upgradeAs = (user: string) => runCli(["nats", "upgrade", "--json", ...broker.getNatsFlags(user)]);

  // The fixture has no keys, so the released configuration is restored around new ones.
  cpSync(join(FIXTURE, "nats"), directory, { recursive: true });
  editFile(join(directory, "users.conf"), (users) => users.slice(0, users.indexOf("accounts {")));
  await restartServer();
  expect(await getStartError()).toContain("holdpoint nats init");

  expect(await runCli(["nats", "init", cell, "--out", directory])).toMatchObject({ status: 0 });
  await restartServer();
  expect(await getStartError()).toContain("holdpoint nats upgrade");
  expect(await upgradeAs("node")).toMatchObject({ status: 2 });
  expect(JSON.parse((await upgradeAs("admin")).stdout).upgraded).toHaveLength(6);

  expect(JSON.parse((await broker.runCli("verify", "--json")).stdout)).toMatchObject({ ok: true, head, events });
  const [{ url }] = await Promise.all([broker.startNode({ flags: ["--pace", "max"] }), broker.startAdapter()]);
  const [ana, ben, revoked] = Object.values(tokens).map((token) => new OperatorClient({ url, token }));
  await pollValue(async () => (await ana.status()).sources).toMatchObject([{ state: "idle" }, { state: "idle" }]);
  expect(await ana.show("prop_00010001")).toMatchObject({ state: "verified", approvals: [{ by: "person:ana" }] });
  await expect(revoked.status()).rejects.toMatchObject({ code: "unauthorized" });
  expect(await redeemLink(url, (await ana.signInLink()).url)).toBe(200);

  const watcher = await broker.connectAs("watcher");
  const commits = watcher.subscribe("holdpoint.recorded.arm");
  await watcher.flush();
  await runMoveUntilVerified({ ana, ben }, buildJointMove(0.1, { source: "arm" }));
  expect(commits.getReceived()).toBeGreaterThan(0);
  expect(JSON.parse((await broker.runCli("replay", "--json")).stdout)).toMatchObject({ outcome: "match" });
});
