import type { NatsConnection } from "@nats-io/transport-node";
import { beforeAll, describe, expect, it } from "vitest";
import { buildArmSource, buildJointMove, writeCell } from "../../support/cells.js";
import { runCli } from "../../support/cli.js";
import { type Broker, pollValue, startBroker, startCluster } from "../../support/cluster.js";

const WRITES = {
  event: "holdpoint.events.arm",
  order: "holdpoint.orders.arm",
  report: "holdpoint.reports.arm",
  "another's report": "holdpoint.reports.left=arm",
  call: "holdpoint.calls.node_1",
  reply: "holdpoint.inbox.node_1.1",
  token: "$KV.holdpoint_tokens.0000",
  session: "$KV.holdpoint_sessions.0000",
  claim: "$KV.holdpoint_claims.arm",
  lease: "$KV.holdpoint_leases.node_1",
  blob: "$O.holdpoint_blobs.C.1",
  read: "$JS.API.STREAM.MSG.GET.holdpoint_events",
  consumer: "$JS.API.CONSUMER.CREATE.holdpoint_events",
  "stream deletion": "$JS.API.STREAM.DELETE.holdpoint_events",
  "stream change": "$JS.API.STREAM.UPDATE.holdpoint_events",
  purge: "$JS.API.STREAM.PURGE.KV_holdpoint_marks",
  "message deletion": "$JS.API.STREAM.MSG.DELETE.OBJ_holdpoint_blobs",
};

const READS = {
  "recorded events": "holdpoint.recorded.arm",
  events: "holdpoint.events.arm",
  orders: "holdpoint.orders.arm",
  "another's orders": "holdpoint.orders.left=arm",
  reports: "holdpoint.reports.arm",
  calls: "holdpoint.calls.node_1",
  replies: "holdpoint.inbox.>",
  tokens: "$KV.holdpoint_tokens.>",
  everything: ">",
};

/** Tries each subject, and returns the names of those that the server did not refuse. */
async function listAllowed(connection: NatsConnection, subjects: object, attempt: (subject: string) => void) {
  const refused: string[] = [];
  void (async () => {
    for await (const status of connection.status()) if (status.type === "error") refused.push(status.error.subject);
  })();

  for (const subject of Object.values(subjects)) attempt(subject);
  connection.publish("refused.last");
  await pollValue(() => refused).toContain("refused.last");
  return Object.keys(subjects).filter((name) => !refused.includes(subjects[name]));
}

describe("the shipped users", () => {
  let broker: Broker;
  beforeAll(async () => {
    broker = await startBroker({ cell: writeCell({ arm: buildArmSource(), "left.arm": buildArmSource() }) });
  });

  it.each([
    ["adapter-arm", ["report"], ["orders"]],
    ["adapter-left.arm", ["another's report"], ["another's orders"]],
    ["adapters", ["report", "another's report"], ["orders", "another's orders"]],
    ["watcher", [], ["recorded events", "events"]],
    ["admin", ["stream change"], ["replies"]],
    [
      "node",
      ["event", "order", "call", "reply", "token", "session", "claim", "lease", "blob", "read", "consumer"],
      ["reports", "calls", "replies"],
    ],
  ])("let %s send only %j, and receive only %j", async (user, writes, reads) => {
    const [writer, reader] = [await broker.connectAs(user), await broker.connectAs(user)];

    expect(await listAllowed(writer, WRITES, (subject) => writer.publish(subject, "{}"))).toEqual(writes);
    expect(await listAllowed(reader, READS, (subject) => reader.subscribe(subject, { callback: () => {} }))).toEqual(
      reads,
    );
  });

  it("are the only ones, and a command with the wrong key reports it", async () => {
    const { cell } = broker.options;
    const [anonymous, asAdapter, asOther] = await Promise.all([
      runCli(["verify", "--nats", broker.getNatsAddress("node").nats]),
      runCli(["token", "add", "person:eve", ...broker.getNatsFlags("adapter-arm")]),
      runCli(["adapter", cell, "--source", "left.arm", ...broker.getNatsFlags("adapter-arm")]),
    ]);

    expect(anonymous).toMatchObject({ status: 2, stderr: expect.stringContaining("Authorization Violation") });
    expect(asAdapter).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringContaining("may not use JetStream"),
    });
    expect(asOther).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("may not subscribe to holdpoint.orders.left=arm"),
    });
  });
});

it("gets no approval from an adapter that sends one as a report, or has a reply sent to the log", async () => {
  const cluster = await startCluster();
  const [node] = await Promise.all([cluster.addNode(), cluster.startAdapter(["arm"])]);
  await node.waitForState("idle");
  const { proposal, digest } = await node.ben.propose(buildJointMove(0.3));

  const request = { kind: "approve", arguments: { proposal_id: proposal.proposal_id, digest } };
  const call = {
    v: 1,
    source: "arm",
    method: "submit",
    given: { 0: { id: "person:ana", role: "approver" }, 1: request },
  };
  const adapter = await cluster.connectAs("adapter-arm");
  adapter.publish("holdpoint.reports.arm", JSON.stringify(call), { reply: "holdpoint.events.arm" });

  await pollValue(() => node.getSource()).toMatchObject({ state: "stopped", stops: [{ code: "fault" }] });
  expect(await node.ana.show(proposal.proposal_id)).toMatchObject({ state: "proposed", approvals: [] });
  expect(await cluster.runCli("verify")).toMatchObject({ status: 0 });
});
