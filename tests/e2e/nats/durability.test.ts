import { join } from "node:path";
import { expect, it } from "vitest";
import { withWritableJetStreamLog } from "../../../src/app/broker.js";
import { buildJointMove, writeCell } from "../../support/cells.js";
import { registerCleanup } from "../../support/cleanup.js";
import { runCli, spawnCli } from "../../support/cli.js";
import {
  editFile,
  pollValue,
  runMoveUntilVerified,
  startBroker,
  startCluster,
  startUnauthenticatedServer,
  writeEditedConfig,
} from "../../support/cluster.js";
import { appendEvents } from "../../support/log-contract.js";

const disableSync = (config: string) => config.replace("{ sync_interval: always }", '{ sync_interval: "2m" }');
const enableSync = (config: string) => config.replace('"2m"', "always");

it("refuses a plain `nats-server -js` and creates nothing on it, unless it is declared durable", async () => {
  const { url } = await startUnauthenticatedServer();
  const args = ["up", writeCell(), "--port", "0", "--json", "--nats", url];

  expect(await runCli(args)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/Cannot confirm.*holdpoint nats init.*--nats-assume-durable/),
  });
  expect((await runCli(["verify", "--nats", url])).stderr).toContain("There is no log");

  const node = spawnCli([...args, "--nats-assume-durable"]);
  registerCleanup(() => node.kill("SIGKILL"));
  await node.waitForOutput(/"url"/);
});

it("refuses to write to a server that reports that it does not sync", async () => {
  const broker = await startBroker({ directory: writeEditedConfig("single.conf", disableSync) });

  await expect(withWritableJetStreamLog(broker.getNatsAddress("node"), async () => {})).rejects.toThrow(
    /acknowledges a write before it is on disk.*holdpoint nats init/,
  );
});

it("writes nothing while a server other than its own does not sync", async () => {
  const broker = await startBroker({ servers: 3 });
  const address = broker.getNatsAddress("node");

  await withWritableJetStreamLog({ ...address, nats: address.nats.split(",")[0] }, async (log) => {
    await appendEvents(log, "arm", 1);
    editFile(join(broker.options.directory, "cluster.conf"), disableSync);
    await broker.servers[2].stop();
    await broker.servers[2].start();

    await pollValue(() => appendEvents(log, "arm", 1).then(() => "", String)).toContain(
      "server-3 acknowledges a write before it is on disk",
    );
  });
});

it("serves only stops while its server is restarted without sync, and serves again once that is corrected", async () => {
  const cluster = await startCluster();
  const [node] = await Promise.all([cluster.addNode(), cluster.startAdapter()]);
  await node.waitForState("idle");
  const eventCount = (await cluster.readEvents()).length;
  const restartServer = async (edit: (config: string) => string) => {
    await cluster.servers[0].stop();
    editFile(join(cluster.options.directory, "single.conf"), edit);
    await cluster.servers[0].start();
  };

  await restartServer(disableSync);
  await pollValue(async () => (await fetch(`${node.url}/readyz`)).text()).toContain("before it is on disk");
  await expect(node.ben.propose(buildJointMove(0.3))).rejects.toMatchObject({ code: "log_unavailable" });
  expect(await node.ana.stop()).toMatchObject({ recorded: false });
  expect(await cluster.readEvents()).toHaveLength(eventCount);

  await restartServer(enableSync);
  await pollValue(async () => (await node.getSource()).stops).toContainEqual(
    expect.objectContaining({ by: "person:ana" }),
  );
  await runMoveUntilVerified(node, buildJointMove(0.2));
});
