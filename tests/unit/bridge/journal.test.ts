import { expect, test } from "vitest";
import { AppendFailedError, Journal } from "../../../src/bridge/journal.js";
import { decideStart } from "../../../src/decisions/ownership.js";
import { sha256 } from "../../../src/events/digest.js";
import { FORMAT_VERSION, type UncommittedEvent } from "../../../src/events/events.js";
import { CorruptLogError } from "../../../src/log/log.js";
import { BridgeHarness, type HarnessOptions } from "../../support/bridge-harness.js";
import { FaultInjectingLog } from "../../support/fault-injecting-log.js";

const EVENT: UncommittedEvent = { type: "refusals_counted", by: "agent:a", counts: { range: 1 } };
const rejectAsUnavailable = () => Promise.reject(new Error("the store is down"));

/** Opens a journal on a log of two events whose owner has crashed. */
async function openJournal(options: HarnessOptions = {}) {
  const harness = await BridgeHarness.start(options);
  harness.crash();
  return { harness, log: harness.log, journal: await Journal.open(harness.log, "arm") };
}

test("commit appends numbered events atomically, then folds them", async () => {
  const { log, journal } = await openJournal();
  const events = await journal.commit([EVENT, EVENT], 1234);

  expect(events).toEqual([3, 4].map((seq) => ({ v: FORMAT_VERSION, source: "arm", seq, at: 1234, ...EVENT })));
  expect(log.commits.at(-1)).toEqual(events);
  expect(journal.state.data.seq).toBe(4);
  expect(journal.needsCatchUp).toBe(false);
});

test("an empty commit appends nothing, even before the source has started", async () => {
  const log = new FaultInjectingLog();

  expect(await (await Journal.open(log, "arm")).commit([], 0)).toEqual([]);
  expect(log.commits).toEqual([]);
});

test("every event has unattended: true from an unattended start until the next attended start", async () => {
  const harness = await BridgeHarness.start({ policy: { unattended: true } });
  await harness.runMove(0.1);
  await harness.close();
  const last = harness.state.data.seq;
  await harness.restart({ policy: {} });

  for (const { seq, unattended } of harness.getEvents()) expect(unattended).toBe(seq <= last ? true : undefined);
});

test("an event that fails schema validation is not appended", async () => {
  const { log, journal } = await openJournal();

  await expect(journal.commit([{ ...EVENT, by: "nobody" }], 0)).rejects.toThrow("must be person:NAME");
  expect((await log.getHead("arm"))?.seq).toBe(2);
});

test("a failed append leaves the state unchanged, and sets needsCatchUp until catchUp", async () => {
  const { log, journal } = await openJournal();
  log.failAppends();
  const error = await journal.commit([EVENT], 0).catch((thrown) => thrown);

  expect(error).toBeInstanceOf(AppendFailedError);
  expect(error).toMatchObject({ message: "the disk is full", cause: new Error("the disk is full") });
  expect(journal).toMatchObject({ needsCatchUp: true, state: { data: { seq: 2 } } });
  expect(await journal.catchUp()).toEqual([]);
  expect(journal.needsCatchUp).toBe(false);
});

test("an append whose reply was lost succeeds if the log's head matches", async () => {
  const { log, journal } = await openJournal();
  log.loseReplies();

  expect(await journal.commit([EVENT], 0)).toHaveLength(1);
  expect(journal).toMatchObject({ needsCatchUp: false, state: { data: { seq: 3 } } });
});

test("catchUp folds an unconfirmed append, and the next commit extends the chain", async () => {
  const { log, journal } = await openJournal();
  const clearFault = log.loseReplies();
  log.getHead = rejectAsUnavailable;
  await expect(journal.commit([EVENT], 7)).rejects.toBeInstanceOf(AppendFailedError);
  clearFault();

  expect(await journal.catchUp()).toMatchObject([{ seq: 3, at: 7 }]);
  expect(await journal.commit([EVENT], 8)).toMatchObject([{ seq: 4 }]);
});

test("a journal that is still empty catches up from the first event", async () => {
  const log = new FaultInjectingLog();
  const journal = await Journal.open(log, "arm");
  await BridgeHarness.start({ log });

  expect(await journal.catchUp()).toMatchObject([{ type: "source_started" }, { type: "runner_attached" }]);
});

test("catchUp detects a log that has lost the journal's head", async () => {
  const { log, journal } = await openJournal();
  log.read = async function* () {};
  const error = await journal.catchUp().catch((thrown) => thrown);

  expect(error).toBeInstanceOf(CorruptLogError);
  expect(error.message).toBe("The log of arm is broken at event 2: it is lost or has been replaced.");
});

test("a failed read in catchUp sets needsCatchUp, whatever value it throws", async () => {
  const { log, journal } = await openJournal();
  log.read = () => {
    throw "no route";
  };

  await expect(journal.catchUp()).rejects.toEqual(new AppendFailedError("no route", { cause: "no route" }));
  expect(journal.needsCatchUp).toBe(true);
});

test("a checkpoint stores the state under its hash, and a later journal starts from it", async () => {
  const { log, journal } = await openJournal();
  const text = journal.state.toCheckpoint();
  expect(journal.eventsSinceCheckpoint).toBe(2);

  expect(await journal.writeCheckpoint({ getTimeMs: () => 9 })).toMatchObject([
    { type: "checkpointed", at: 9, state_sha256: sha256(text) },
  ]);
  expect(String(await log.getBlob(sha256(text)))).toBe(text);
  expect(journal.eventsSinceCheckpoint).toBe(0);

  await journal.commit([EVENT], 10);
  const later = await Journal.open(log, "arm");
  expect(later.eventsSinceCheckpoint).toBe(1);
  expect(later.state.toCheckpoint()).toBe(journal.state.toCheckpoint());
});

test.each(["putBlob", "setLastCheckpoint"] as const)("a checkpoint whose %s fails is not recorded", async (method) => {
  const { log, journal } = await openJournal();
  log[method] = rejectAsUnavailable;

  await expect(journal.writeCheckpoint({ getTimeMs: () => 9 })).rejects.toBeInstanceOf(AppendFailedError);
  expect(journal.needsCatchUp).toBe(true);
  expect(await log.getLastCheckpoint("arm")).toBeUndefined();
});

test("of two owners that write the very same bytes, only the first has written", async () => {
  const { log, journal } = await openJournal();
  const competitor = await Journal.open(log, "arm");
  await competitor.commit([EVENT], 7);

  await expect(journal.commit([EVENT], 7)).rejects.toBeInstanceOf(AppendFailedError);
});

test("an unconfirmed source_started append fails, since another node may have appended identical bytes", async () => {
  const { log, journal } = await openJournal();
  const startEvents = decideStart(journal.state, journal.state.setup, "0.1.0");
  await (await Journal.open(log, "arm")).commit(startEvents, 7);
  log.failAppends();

  await expect(journal.commit(startEvents, 7)).rejects.toBeInstanceOf(AppendFailedError);
});
