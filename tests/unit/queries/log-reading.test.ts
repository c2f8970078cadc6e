import { describe, expect, test } from "vitest";
import { chainEvents, GENESIS } from "../../../src/log/chain.js";
import { MemoryLog } from "../../../src/log/memory-log.js";
import { EventFollower, MAX_BUFFERED_EVENTS } from "../../../src/queries/event-follower.js";
import { MAX_EVENTS_PER_SEARCH, searchHistory } from "../../../src/queries/history-search.js";
import { expectOk } from "../../support/bridge-harness.js";
import { recordIncident } from "../../support/incident.js";

/** A log of resets, each by a person named for its time. */
async function createFeed(...sources: string[]) {
  const log = new MemoryLog();
  const listeners = new Set<(events) => void>();
  for (const source of sources) await log.claimSourceNumber(source);

  const appendResets = async (source: string, timestamps: number[], shouldNotify = true) => {
    const head = (await log.getHead(source)) ?? GENESIS;
    const events = timestamps.map((at, index) => {
      return {
        v: 1,
        source,
        seq: head.seq + 1 + index,
        at,
        type: "episode_reset",
        by: { id: `person:p${at}x`, role: "approver" },
      };
    });
    await log.append(source, head, chainEvents(head, events));
    if (shouldNotify) for (const listener of listeners) listener(events);
    return events;
  };
  const subscribe = (listener) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  return { log, appendResets, subscribe, listeners };
}

const createRange = (count: number, first = 1, gap = 1) =>
  Array.from({ length: count }, (_, index) => first + index * gap);

describe("the history", () => {
  async function readPages(log, query) {
    const results = [expectOk(await searchHistory(log, query))];
    while (results.at(-1).next)
      results.push(expectOk(await searchHistory(log, { ...query, cursor: results.at(-1).next })));
    return results;
  }
  const getTimestamps = (results) => results.flatMap(({ entries }) => entries.map(({ at }) => at));

  test("merges sources newest first, with nothing lost or repeated between pages", async () => {
    const { log, appendResets } = await createFeed("a", "b", "c", "empty");
    const all = [createRange(300, 1, 2), createRange(40, 2, 14), [5, 5, 5]];
    for (const [index, source] of ["a", "b", "c"].entries()) await appendResets(source, all[index]);
    const newestFirst = all.flat().sort((a, b) => b - a);

    expect(getTimestamps(await readPages(log, { limit: 7 }))).toEqual(newestFirst);
    expect(getTimestamps(await readPages(log, { limit: 7, before: 100 }))).toEqual(
      newestFirst.filter((at) => at < 100),
    );
    expect(getTimestamps(await readPages(log, { source: "c" }))).toEqual([5, 5, 5]);
    expect(getTimestamps(await readPages(log, { kind: "stop" }))).toEqual([]);
  });

  test("reads few events for a page, and spreads a long search over calls", async () => {
    const { log, appendResets } = await createFeed("a");
    await appendResets("a", createRange(MAX_EVENTS_PER_SEARCH + 2000));

    let readCount = 0;
    const countingLog = Object.assign(Object.create(log), {
      read(source, from, to) {
        readCount += to - from + 1;
        return log.read(source, from, to);
      },
    });
    expect(expectOk(await searchHistory(countingLog, { before: 9000 })).entries[0].at).toBe(8999);
    expect(readCount).toBeLessThan(200);

    const results = await readPages(log, { q: "RESET person:p3x" });
    expect(results.map(({ entries }) => entries.length)).toEqual([0, 1]);
    expect(results[0].searched_to).toBeLessThan(2001);
  });

  test("lists one proposal's events by its id", async () => {
    const { log, harness } = await recordIncident();
    const [{ proposal_id }] = harness.getEvents("verified");
    const { entries } = expectOk(await searchHistory(log, { q: proposal_id }));
    expect(entries.map(({ type }) => type)).toEqual(["verified", "approved", "proposed"]);
  });
});

describe("a follower", () => {
  async function drainFollower(follower: EventFollower) {
    const batches = [];
    for (let next = await follower.takeEvents(0); next.events.length > 0; next = await follower.takeEvents(0))
      batches.push(next);
    return batches;
  }
  const getSeqs = (batches) => batches.flatMap(({ events }) => events.map(({ seq }) => seq));

  test("delivers each event once, though notifications are lost or repeated", async () => {
    const feed = await createFeed("a");
    await feed.appendResets("a", [1]);
    const follower = expectOk(await EventFollower.open(feed));

    const repeated = await feed.appendResets("a", [2]);
    await feed.appendResets("a", [3], false);
    await feed.appendResets("a", [4]);
    for (const listener of feed.listeners) listener(repeated);
    await feed.appendResets("a", [5], false);
    await follower.refreshHeads();

    expect(getSeqs(await drainFollower(follower))).toEqual([2, 3, 4, 5]);
    follower.close();
    expect(feed.listeners.size).toBe(0);
  });

  test("buffers a bounded number of events for a slow consumer, which can resume from any cursor", async () => {
    const feed = await createFeed("a");
    const follower = expectOk(await EventFollower.open(feed));
    await feed.appendResets("a", createRange(MAX_BUFFERED_EVENTS + 250));

    const [first, ...rest] = await drainFollower(follower);
    expect(first.events).toHaveLength(MAX_BUFFERED_EVENTS);
    expect(getSeqs(rest)).toEqual(createRange(250, MAX_BUFFERED_EVENTS + 1));
    expect(getSeqs(await drainFollower(expectOk(await EventFollower.open(feed, first.cursor))))).toEqual(getSeqs(rest));
  });
});
