import { jetstreamManager } from "@nats-io/jetstream";
import { describe, expect, it, vi } from "vitest";
import { openNode } from "../../../src/app/open-node.js";
import { OperatorClient } from "../../../src/client/operator-client.js";
import { LIFETIME_S } from "../../../src/identity/console-credentials.js";
import { identityOf } from "../../../src/identity/tokens.js";
import { connectAgent } from "../../support/agents.js";
import { buildArmEnvelope, buildArmSource, buildJointMove, writeCell } from "../../support/cells.js";
import { registerCleanup } from "../../support/cleanup.js";
import {
  type ClusterNode,
  pollValue,
  redeemLink,
  SLOW_PACE,
  startCluster,
  startSlowMove,
} from "../../support/cluster.js";
import { runMove } from "../../support/server.js";

const OWNED_METRIC = "holdpoint_sources";

async function startPair(options: { pace?: number; cell?: string } = {}) {
  const cluster = await startCluster({ cell: options.cell });
  const [adapter, owner] = await Promise.all([cluster.startAdapter(), cluster.addNode({ pace: options.pace })]);
  const other = await cluster.addNode({ pace: options.pace });
  await other.waitForState("idle");
  return { cluster, adapter, owner, other };
}

const waitForTwoNodes = (node: ClusterNode) => pollValue(() => node.getMetric("holdpoint_nodes")).toBe(2);

describe("two nodes on one broker", () => {
  it("serve an agent and a person from the node that does not own the source, and leave a log that replays", async () => {
    const { cluster, owner, other } = await startPair();
    const agent = await connectAgent(other.url, cluster.tokens.agent);

    const { data } = await agent.callTool("physical_propose_action", buildJointMove(0.3));
    const { proposal_id } = data.proposal;
    const ending = agent.callTool("physical_get_observation", { proposal_id, wait_s: 60 });
    expect((await other.ana.pending()).pending).toMatchObject([{ proposal_id, requested_by: "agent:bot" }]);
    await other.ana.approve({ proposal_id, digest: data.digest });

    expect((await ending).data.proposal).toMatchObject({ state: "verified", approvals: [{ by: "person:ana" }] });
    await expect(other.ben.propose(buildJointMove(9))).rejects.toMatchObject({ code: "range" });
    expect([await owner.getMetric(OWNED_METRIC), await other.getMetric(OWNED_METRIC)]).toEqual([1, 0]);

    const [log, verify, replay] = await Promise.all(
      ["log", "verify", "replay"].map((name) => cluster.runCli(name, "--json")),
    );
    expect(log.stdout).toContain('"type":"verified"');
    expect(JSON.parse(verify.stdout)).toMatchObject({ ok: true });
    expect(JSON.parse(replay.stdout)).toMatchObject({ outcome: "match" });
  });

  it("share the sources evenly, transfer them without stopping any, and notify any node's subscribers of every commit", async () => {
    const source = buildArmSource({ adapter: "builtin" });
    const cell = writeCell({ arm: source, b: source, c: source, "d.1": source });
    const cluster = await startCluster({ cell });
    const [first] = await Promise.all([cluster.addNode(), cluster.startAdapter()]);
    await first.waitForState("idle", "d.1");

    const second = await openNode(cell, { ...cluster.getNatsAddress("node"), pace: "max" });
    registerCleanup(second.close);
    await pollValue(() => second.vitals.getOwnedSources().length).toBe(2);
    const received: string[] = [];
    second.subscribe((events) =>
      received.push(...events.filter(({ type }) => type === "verified").map(({ source }) => source)),
    );

    for (const source of ["arm", "b", "c", "d.1"]) {
      await first.waitForState("idle", source);
      expect(await runMove(first, buildJointMove(0.2, { source }))).toMatchObject({ state: "verified" });
    }
    await pollValue(() => received).toEqual(["arm", "b", "c", "d.1"]);

    await second.close();
    await pollValue(() => first.getMetric(OWNED_METRIC)).toBe(4);
    await pollValue(async () => (await first.ana.status()).sources.map(({ state }) => state)).toEqual(
      Array(4).fill("idle"),
    );
  });

  it("hold a moving machine by a stop through the other node while the owner is suspended, and fence the owner when it resumes", async () => {
    const { cluster, owner, other } = await startPair({ pace: SLOW_PACE });
    const proposal_id = await startSlowMove(other);

    owner.sendSignal("SIGSTOP");
    const { held, stop_id } = await other.ana.stop({ reason: "The owner is frozen." });
    expect(held).toBe(true);

    await pollValue(() => other.getSource()).toMatchObject({ state: "stopped", at_rest: true });
    owner.sendSignal("SIGCONT");
    await pollValue(() => owner.getMetric(OWNED_METRIC)).toBe(0);

    expect(await owner.ana.show(proposal_id)).toMatchObject({ state: "stopped", code: "interrupted" });
    await pollValue(async () => (await owner.getSource()).stops).toContainEqual(
      expect.objectContaining({ stop_id, by: "person:ana" }),
    );
    expect((await cluster.readEvents()).filter(({ type }) => type === "move_started")).toHaveLength(1);
  });

  it("survive a kill of the owner: the source stays stopped until a person clears it, and pending proposals are kept", async () => {
    const { owner, other } = await startPair();
    const { proposal, digest } = await owner.ben.propose(buildJointMove(0.3));

    await owner.stop("SIGKILL");
    await other.waitForState("stopped");
    await expect(other.ben.propose(buildJointMove(0.1))).rejects.toMatchObject({ code: "stopped" });

    await other.ana.clear();
    await other.ana.approve({ proposal_id: proposal.proposal_id, digest });
    expect(await other.ana.apply(proposal.proposal_id)).toMatchObject({ state: "verified" });
  });

  it("hold a moving machine on SIGTERM, and exit with status 0", async () => {
    const { owner, other } = await startPair({ pace: SLOW_PACE });
    const proposal_id = await startSlowMove(other);

    expect(await owner.stop("SIGTERM")).toBe(0);

    await other.waitForState("stopped");
    expect(await other.ana.show(proposal_id)).toMatchObject({ state: "stopped", code: "shutdown" });
    expect((await other.getSource()).stops).toMatchObject([{ code: "shutdown" }]);
  });

  it("both honour a new token, and a revocation, as soon as the command returns", async () => {
    const cluster = await startCluster();
    const nodes = await Promise.all([cluster.addNode(), cluster.addNode()]);

    const token = (await cluster.runCli("token", "add", "person:cy")).stdout.trim();
    const clients = nodes.map(({ url }) => new OperatorClient({ url, token }));
    for (const client of clients) expect((await client.status()).you.id).toBe("person:cy");

    expect(await cluster.runCli("token", "revoke", "person:cy")).toMatchObject({ status: 0 });
    for (const client of clients) await expect(client.status()).rejects.toMatchObject({ code: "unauthorized" });
  });

  it("redeem a sign-in link once, when it reaches both at the same time", async () => {
    const cluster = await startCluster();
    const nodes = await Promise.all([cluster.addNode(), cluster.addNode()]);

    for (let race = 0; race < 10; race++) {
      const link = await nodes[0].ana.signInLink();
      const statuses = await Promise.all(nodes.map(({ url }) => redeemLink(url, link.url)));
      expect(statuses.sort()).toEqual([200, 401]);
    }

    const { streams } = await jetstreamManager(await cluster.connectAs("node"));
    const [tokens, sessions] = await Promise.all(
      ["tokens", "sessions"].map((name) => streams.info(`KV_holdpoint_${name}`)),
    );
    expect([tokens.state.messages, sessions.state.messages]).toEqual([3, 20]);
    expect(sessions.config.max_age).toBe(LIFETIME_S.session * 1e9);
  });

  it("cancel the owner's wait when its caller at the other node disconnects", async () => {
    const cluster = await startCluster();
    const options = { ...cluster.getNatsAddress("node"), pace: "max" };
    const [owner] = await Promise.all([openNode(cluster.options.cell, options), cluster.startAdapter()]);
    registerCleanup(owner.close);
    const other = await cluster.addNode();
    await other.waitForState("idle");
    const { proposal_id } = (await other.ben.propose(buildJointMove(0.3))).proposal;

    const observe = vi.spyOn(owner.vitals.getOwnedSources()[0], "observe");
    const forwarder = await openNode(cluster.options.cell, options);
    registerCleanup(forwarder.close);
    const controller = new AbortController();
    const answer = forwarder.gate.observe(identityOf("person:ben"), { proposal_id, wait_s: 100 }, controller.signal);
    await pollValue(() => observe.mock.calls.length).toBe(1);
    controller.abort();

    expect(await answer).toMatchObject({ ok: false, error: { code: "cancelled" } });
    expect(await observe.mock.results[0].value).toEqual(await answer);
  });

  it("do not let a node with another envelope stand by, until it is started with no old node left", async () => {
    const cluster = await startCluster();
    const cell = writeCell({
      arm: buildArmSource({ envelope: buildArmEnvelope({ rate: { max_commands_per_s: 7 } }) }),
    });
    const [old] = await Promise.all([cluster.addNode(), cluster.startAdapter()]);
    const early = await cluster.addNode({ cell });

    await pollValue(() => early.output).toContain("differs from the live owner's in the envelope of arm");
    expect((await early.ana.envelope()).rate.max_commands_per_s).toBe(1000);
    await waitForTwoNodes(early);

    await old.stop("SIGTERM");
    await expect(early.ben.propose(buildJointMove(0.1))).rejects.toMatchObject({
      code: "offline",
      message: expect.stringContaining("does not stand by"),
    });

    await cluster.addNode({ cell });
    await early.waitForState("idle");
    expect((await early.ana.envelope()).rate.max_commands_per_s).toBe(7);
    await pollValue(() => early.getMetric("holdpoint_sources_differing")).toBe(0);
  });

  it("refuse a node of another organisation", async () => {
    const cluster = await startCluster();
    await cluster.addNode();

    const { status, stderr } = await cluster.runCli("up", writeCell(undefined, { org: "other" }), "--port", "0");

    expect([status, stderr]).toEqual([2, expect.stringContaining("serves the organisation test, not other")]);
  });
});
