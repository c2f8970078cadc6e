import { once } from "node:events";
import { connect, createServer } from "node:net";
import { jetstream } from "@nats-io/jetstream";
import { Objm } from "@nats-io/obj";
import { headers } from "@nats-io/transport-node";
import { expect, it, vi } from "vitest";
import { withWritableJetStreamLog } from "../../../src/app/broker.js";
import { findFreePort } from "../../../src/app/local-cluster.js";
import { sha256 } from "../../../src/events/digest.js";
import { KvTokenStore } from "../../../src/identity/kv-token-store.js";
import { JetStreamLog } from "../../../src/log/jetstream/jetstream-log.js";
import { createStores } from "../../../src/nats/stores.js";
import { buildArmSource, buildJointMove, writeCell } from "../../support/cells.js";
import { registerCleanup } from "../../support/cleanup.js";
import {
  pollValue,
  runMoveUntilVerified,
  startBroker,
  startCluster,
  writeEditedConfig,
} from "../../support/cluster.js";
import { appendEvents, readAll } from "../../support/log-contract.js";

async function openStores() {
  const broker = await startBroker();
  const connection = await broker.connectAs("node");
  await createStores(connection, undefined);
  return { connection, log: await JetStreamLog.open(connection) };
}

it.each([
  "holdpoint.events.arm",
  "$O.holdpoint_blobs.M.name",
  ...["marks", "tokens", "sessions", "claims", "leases"].map((name) => `$KV.holdpoint_${name}.key`),
])("rejects a rollup on %s", async (subject) => {
  const { connection } = await openStores();
  const rollup = headers();
  rollup.set("Nats-Rollup", "all");

  await expect(jetstream(connection).publish(subject, "", { headers: rollup })).rejects.toThrow("rollup not permitted");
});

it("stores a blob as a NATS object, which a later message cannot delete", async () => {
  const { connection, log } = await openStores();
  const bytes = Buffer.from("0123456789".repeat(70_000));
  const name = sha256(bytes);
  await log.putBlob(name, bytes);

  const info = await (await new Objm(connection).open("holdpoint_blobs")).info(name);
  expect(info).toMatchObject({ name, size: bytes.length, chunks: 3 });

  const subject = `$O.holdpoint_blobs.M.${Buffer.from(name).toBase64({ alphabet: "base64url" })}`;
  await jetstream(connection).publish(subject, JSON.stringify({ name, nuid: info.nuid, chunks: 0, deleted: true }));
  expect(sha256(await log.getBlob(name))).toBe(name);
});

it("verifies every source in the stream, and keeps their numbers, whatever the marks list", async () => {
  const source = buildArmSource({ adapter: "builtin" });
  const cluster = await startCluster({ cell: writeCell({ mill: source, "left.arm": source }) });
  const [node] = await Promise.all([cluster.addNode(), cluster.startAdapter()]);
  await node.stop();
  const connection = await cluster.connectAs("node");
  const before = await cluster.runCli("verify", "--json");
  expect(JSON.parse(before.stdout)).toMatchObject({ ok: true, sources: [{ source: "mill" }, { source: "left.arm" }] });

  for (const marks of ['["left.arm"]', "", "[]"]) {
    await jetstream(connection).publish("$KV.holdpoint_marks.numbers", marks);
    expect(await (await JetStreamLog.open(connection)).listSources()).toEqual([
      { id: "mill", number: 1 },
      { id: "left.arm", number: 2 },
    ]);
  }

  expect(await cluster.runCli("verify", "--json")).toEqual(before);
  expect(await (await JetStreamLog.open(connection)).claimSourceNumber("lathe")).toBe(3);
});

it("stores and reads a commit that exceeds the default max_payload", async () => {
  const directory = writeEditedConfig("single.conf", (config) => config.replace("max_payload: 8MB", ""));
  const broker = await startBroker({ directory });

  await withWritableJetStreamLog(broker.getNatsAddress("node"), async (log) => {
    const events = [
      ...(await appendEvents(log, "arm", 2, "é".repeat(600_000))),
      ...(await appendEvents(log, "arm", 1)),
    ];
    expect((await readAll(log, "arm")).map(({ text }) => sha256(text))).toEqual(events.map(({ text }) => sha256(text)));
  });
});

it("runs a move whose commits, orders and reports exceed max_payload", async () => {
  const directory = writeEditedConfig("single.conf", (config) => config.replace("8MB", "1200"));
  const cluster = await startCluster({ directory });
  await Promise.all([cluster.addNode({ pace: 2 }), cluster.startAdapter()]);
  const node = await cluster.addNode({ pace: 2 });
  await node.waitForState("idle");
  const received: string[] = [];
  const log = await JetStreamLog.open(await cluster.connectAs("node"));
  registerCleanup(log.subscribe((events) => received.push(...events.map(({ type }) => type))));

  await runMoveUntilVerified(node, buildJointMove(0.3));

  await pollValue(() => received).toContain("verified");
  expect(JSON.parse((await cluster.runCli("replay", "--json")).stdout)).toMatchObject({ outcome: "match" });
});

it("creates its stores although the first request of each kind is lost", async () => {
  const broker = await startBroker();
  const address = broker.getNatsAddress("node");
  const lostSubjects = new Set<string>();
  const isLost = (bytes: Buffer) => {
    const subject = /^PUB (\$JS\.API\.STREAM\.\S+(?:blobs|tokens)|\$SYS\S+)/.exec(bytes.toString())?.[1];
    return subject !== undefined && !lostSubjects.has(subject) && lostSubjects.add(subject);
  };

  const proxyPort = await findFreePort();
  const proxy = createServer((client) => {
    const server = connect(Number(new URL(address.nats).port), "127.0.0.1");
    for (const socket of [client, server]) socket.on("error", () => {});
    server.pipe(client);
    client.on("data", (bytes: Buffer) => isLost(bytes) || server.write(bytes)).on("close", () => server.destroy());
  });
  await once(proxy.listen(proxyPort, "127.0.0.1"), "listening");
  registerCleanup(() => void proxy.close());

  await withWritableJetStreamLog({ ...address, nats: `nats://127.0.0.1:${proxyPort}` }, async () => {});

  expect([...lostSubjects]).toEqual(
    expect.arrayContaining(["INFO", "CREATE"].map((verb) => `$JS.API.STREAM.${verb}.OBJ_holdpoint_blobs`)),
  );
  const log = await JetStreamLog.open(await broker.connectAs("node"));
  await log.putBlob(sha256("blob"), Buffer.from("blob"));
  expect(await log.getBlob(sha256("blob"))).toEqual(Buffer.from("blob"));
});

it("drops a session from a node's cache when the broker would have expired it, and keeps tokens", async () => {
  const { connection } = await openStores();
  const store = await KvTokenStore.open(connection);
  const record = { id: "person:ana", role: "approver", created_at: "" };
  await store.put(sha256("token"), record);
  await store.put(sha256("session"), {
    ...record,
    pass: { kind: "session", expires_at: 0, token_sha256: sha256("token") },
  });
  expect(await store.entries()).toHaveLength(2);

  using _clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 7 * 24 * 3_600_000 + 1000);

  expect(await store.entries()).toEqual([[sha256("token"), record]]);
});
