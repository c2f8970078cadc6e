import { it } from "vitest";
import { FaultProxies } from "../../../bench/nats/fault-proxies.js";
import { buildJointMove } from "../../support/cells.js";
import { registerCleanup } from "../../support/cleanup.js";
import { runMoveUntilVerified, startCluster } from "../../support/cluster.js";

it("moves a node and an adapter from a server that is cut off from its cluster, to one that was down at their start", {
  timeout: 240_000,
}, async () => {
  const proxies = new FaultProxies();
  registerCleanup(() => proxies.close());
  const cluster = await startCluster({
    servers: 3,
    flags: await proxies.createAdvertiseFlags(),
    getProxyPort: (from, to, port) =>
      proxies.createProxy(from, from.startsWith("server") ? to : `clients of ${to}`, port),
  });

  const otherServers = ["clients of server-2", "clients of server-3"];
  for (const name of otherServers) proxies.partition(name, "reset");
  const [node] = await Promise.all([cluster.addNode(), cluster.startAdapter()]);
  await node.waitForState("idle");

  proxies.partition("server-1", "reset");
  for (const name of otherServers) proxies.heal(name);

  await runMoveUntilVerified(node, buildJointMove(0.2), 120_000);
});
