import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { describe, expect, it } from "vitest";
import { GENESIS } from "../../../src/log/chain.js";
import { JetStreamLog } from "../../../src/log/jetstream/jetstream-log.js";
import { CorruptLogError, LogUnavailableError } from "../../../src/log/log.js";
import { createProtectedStores, createStores } from "../../../src/nats/stores.js";
import { registerCleanup } from "../../support/cleanup.js";
import { pollValue, startBroker, startUnauthenticatedServer } from "../../support/cluster.js";
import { appendEvents, createChainedEvents, describeLogContract, readAll } from "../../support/log-contract.js";

async function openStore(servers: 1 | 3 = 1) {
  const broker = await startBroker({ servers });
  const connection = await broker.connectAs("node");
  await createStores(connection, undefined);

  const open = async () => JetStreamLog.open(await broker.connectAs("node"));
  return { broker, connection, log: await JetStreamLog.open(connection), openSecondWriter: open, reopen: open };
}

async function connectToOpenServer() {
  const { url } = await startUnauthenticatedServer();
  const connection = await connect({ servers: url });
  registerCleanup(() => connection.close());
  return { connection, manager: await jetstreamManager(connection) };
}

describeLogContract("JetStreamLog", () => openStore());

describe("the log on JetStream", () => {
  it("sends each commit as one message of plain JSON, which a watcher can read", async () => {
    const { broker, log } = await openStore();
    const watcher = await broker.connectAs("watcher");
    const received = [];
    watcher.subscribe("holdpoint.events.*", { callback: (_, each) => void received.push([each.subject, each.json()]) });
    await watcher.flush();

    const events = await appendEvents(log, "left.arm", 2, "hello");

    const commit = events.map(({ seq, hash }) => ({ seq, hash, event: { seq, note: "hello" } }));
    await pollValue(() => received).toEqual([["holdpoint.events.left=arm", commit]]);
  });

  it("republishes to watchers only the commits that it accepts", async () => {
    const { broker, log, openSecondWriter } = await openStore();
    const watcher = await broker.connectAs("watcher");
    const received = [];
    watcher.subscribe("holdpoint.recorded.*", { callback: (_, each) => void received.push(each.json()[0].event.note) });
    await watcher.flush();
    const fencedWriter = await openSecondWriter();
    await fencedWriter.getHead("arm");

    await appendEvents(log, "arm", 1, "first");
    await expect(fencedWriter.append("arm", GENESIS, createChainedEvents(GENESIS, 1, "fenced"))).rejects.toThrow(
      "does not end",
    );
    await appendEvents(log, "arm", 1, "second");

    await pollValue(() => received).toEqual(["first", "second"]);
  });

  it("cannot be purged or lose a message, even by a user who may do anything", async () => {
    const { connection, manager } = await connectToOpenServer();
    await createStores(connection, undefined);
    await appendEvents(await JetStreamLog.open(connection), "arm", 1);

    await expect(manager.streams.purge("holdpoint_events")).rejects.toThrow("not permitted");
    await expect(manager.streams.deleteMessage("holdpoint_events", 1)).rejects.toThrow("not permitted");
  });

  it.each([
    [{ deny_purge: false }, "allows deleting or purging"],
    [{ storage: "memory" }, "is not stored in files"],
    [{ max_age: 3_600e9 }, "discards old messages"],
    [{ discard: "old", max_bytes: 1e6 }, "discards old messages"],
  ])("refuses a stream that was made with %o", async (change, message) => {
    const { connection, manager } = await connectToOpenServer();
    const valid = { subjects: ["holdpoint.events.*"], deny_delete: true, deny_purge: true, discard: "new" };
    await manager.streams.add({ name: "holdpoint_events", ...valid, ...change });

    await expect(createProtectedStores(connection, undefined)).rejects.toThrow(message);
  });

  it("treats a message that is not a commit as log corruption", async () => {
    const { connection, log } = await openStore();
    const [, second] = await appendEvents(log, "arm", 2);
    await connection.request("holdpoint.events.arm", "not a commit");

    await expect(log.getHead("arm")).rejects.toMatchObject({ constructor: CorruptLogError, seq: 3 });
    expect(await readAll(log, "arm", 2)).toEqual([second, { seq: 3, hash: "", text: "" }]);
    await expect(log.append("arm", second, createChainedEvents(second, 1))).rejects.toThrow("does not end at event 2");
  });

  it("throws, and writes nothing, when JetStream has lost what it acknowledged", async () => {
    const { connection, manager } = await connectToOpenServer();
    await createStores(connection, undefined);
    const log = await JetStreamLog.open(connection);
    await appendEvents(log, "arm", 2);

    await manager.streams.delete("holdpoint_events");
    await createStores(connection, undefined);

    await expect(readAll(log, "arm")).rejects.toThrow("JetStream had event 2 of arm, and no longer shows it");
    await expect(log.append("arm", GENESIS, createChainedEvents(GENESIS, 1))).rejects.toBeInstanceOf(
      LogUnavailableError,
    );
  });

  it("keeps three replicas on a cluster, where one of two racing writers wins as on one server", async () => {
    const { connection, log, openSecondWriter } = await openStore(3);
    const writers = [log, await openSecondWriter()];

    for (let race = 0; race < 50; race++) {
      const [head = GENESIS] = await Promise.all(writers.map((writer) => writer.getHead("arm")));
      const appends = writers.map((writer, index) =>
        writer.append("arm", head, createChainedEvents(head, 2, `writer ${index}`)),
      );
      expect((await Promise.allSettled(appends)).map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    }

    expect(await readAll(log, "arm")).toHaveLength(100);
    const { config } = await (await jetstreamManager(connection)).streams.info("holdpoint_events");
    expect(config.num_replicas).toBe(3);
    await expect(createStores(connection, 1)).rejects.toThrow("has 3 replicas, not 1");
  });
});
