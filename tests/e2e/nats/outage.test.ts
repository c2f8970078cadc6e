import { expect, it } from "vitest";
import { buildJointMove } from "../../support/cells.js";
import { pollValue, startCluster } from "../../support/cluster.js";
import { runMove } from "../../support/server.js";

it("stops a machine while JetStream has no quorum, refuses all else, and records the stop when it is back", async () => {
  const cluster = await startCluster({ servers: 3 });
  const [owner] = await Promise.all([cluster.addNode(), cluster.startAdapter(["arm"])]);
  const other = await cluster.addNode();
  await other.waitForState("idle");
  const { proposal, digest } = await other.ben.propose(buildJointMove(0.3));
  const getReadiness = async () => (await fetch(`${other.url}/readyz`)).status;

  const lost = cluster.servers.slice(1);
  await Promise.all(lost.map((server) => server.stop("SIGKILL")));
  await pollValue(getReadiness).toBe(503);

  expect(await other.ana.stop()).toMatchObject({ held: true, recorded: false });
  expect(await other.ana.signIn({ token: cluster.tokens.ana })).toMatchObject({ you: { id: "person:ana" } });
  await expect(other.ana.approve({ proposal_id: proposal.proposal_id, digest })).rejects.toMatchObject({
    code: "log_unavailable",
  });
  expect((await fetch(`${other.url}/healthz`)).status).toBe(200);

  await Promise.all(lost.map((server) => server.start()));
  await pollValue(getReadiness).toBe(200);
  await pollValue(() => owner.getSource()).toMatchObject({
    state: "stopped",
    stops: expect.arrayContaining([expect.objectContaining({ by: "person:ana" })]),
  });

  await pollValue(() => other.ana.clear().then(() => runMove(other, buildJointMove(0.2)))).toMatchObject({
    state: "verified",
  });
});
