import { randomBytes } from "node:crypto";
import { describe, expect, it } from "vitest";
import { sha256 } from "../../src/events/digest.js";
import { computeLinkHash, GENESIS } from "../../src/log/chain.js";
import {
  ExpectedVersionConflictError,
  type Head,
  type Log,
  type LogReader,
  type StoredEvent,
} from "../../src/log/log.js";

export interface Store {
  log: Log;
  /** Another writer on the same store, as independent as the store allows. */
  openSecondWriter(): Promise<Log>;
  /** The store as it is after a restart. */
  reopen(): Promise<LogReader>;
}

/** A store does not parse `text`, so these need not be valid events. */
export function createChainedEvents(after: Head, count: number, note = ""): StoredEvent[] {
  let { hash } = after;
  return Array.from({ length: count }, (_, index) => {
    const seq = after.seq + 1 + index;
    const text = JSON.stringify({ seq, note });
    hash = computeLinkHash(hash, text);
    return { seq, hash, text };
  });
}

export async function readAll(log: LogReader, source: string, from = 1, to?: number): Promise<StoredEvent[]> {
  return (await Array.fromAsync(log.read(source, from, to))).flat();
}

export async function appendEvents(log: Log, source: string, count: number, note = ""): Promise<StoredEvent[]> {
  const head = (await log.getHead(source)) ?? GENESIS;
  const events = createChainedEvents(head, count, note);
  await log.append(source, head, events);
  return events;
}

const toHead = ({ seq, hash }: Head) => ({ seq, hash });

/** The contract of every store. `open` returns an empty one. */
export function describeLogContract(name: string, open: () => Promise<Store>): void {
  describe(`${name} meets the log contract`, () => {
    it("starts empty", async () => {
      const { log } = await open();

      expect(await log.listSources()).toEqual([]);
      expect(await log.getHead("arm")).toBeUndefined();
      expect(await readAll(log, "arm")).toEqual([]);
      expect(await log.getLastCheckpoint("arm")).toBeUndefined();
      expect(await log.getBlob(sha256("nothing"))).toBeUndefined();
    });

    it("assigns each source one permanent number, under concurrent claims", async () => {
      const { log, openSecondWriter, reopen } = await open();
      const other = await openSecondWriter();
      const ids = ["a", "b", "c.d", "c-d", "..", "E"];

      const [numbers, otherNumbers] = await Promise.all([
        Promise.all(ids.map((id) => log.claimSourceNumber(id))),
        Promise.all(ids.toReversed().map((id) => other.claimSourceNumber(id))),
      ]);

      expect(numbers).toEqual(otherNumbers.toReversed());
      expect(numbers.toSorted()).toEqual([1, 2, 3, 4, 5, 6]);
      const claimed = ids.map((id, index) => ({ id, number: numbers[index] })).sort((a, b) => a.number - b.number);
      expect(await (await reopen()).listSources()).toEqual(claimed);
    });

    it("returns the exact bytes after a restart", async () => {
      const { log, reopen } = await open();
      const texts = ['{"note":"é 漢 🦾 \u2028"}', '{"2":1, "1":1.0,"x":"\\n\\u0000"}', '{"a":"\\"},"}', '{"b":{}}'];
      const events = texts.map((text, index) => ({ seq: index + 1, hash: sha256(text), text }));

      await log.append("arm", GENESIS, events);

      expect(await log.getHead("arm")).toEqual(toHead(events[3]));
      expect(await readAll(await reopen(), "arm")).toEqual(events);
    });

    it("reads any range, from inside a commit or past the end, among other sources' commits", async () => {
      const { log, reopen } = await open();
      const events: StoredEvent[] = [];
      for (let commit = 0; commit < 60; commit++) {
        events.push(...(await appendEvents(log, "arm", 1 + (commit % 4))));
        for (let noise = commit % 3; noise > 0; noise--) await appendEvents(log, "arm.2", 2, "noise");
      }

      const expectRanges = async (reader: LogReader) => {
        for (const from of [77, 1, 2, 3, 150, 149, 151, 900, 40, 41, 76, 110, 12]) {
          expect(await readAll(reader, "arm", from)).toEqual(events.slice(from - 1));
          for (const to of [from - 1, from, from + 5, from + 100]) {
            expect(await readAll(reader, "arm", from, to)).toEqual(events.slice(from - 1, to));
          }
        }
      };
      await expectRanges(log);
      await expectRanges(await reopen());
    });

    it("reads a long log in batches", async () => {
      const { log } = await open();
      for (let commit = 0; commit < 300; commit++) await appendEvents(log, "arm", 10);

      const sizes: number[] = [];
      for await (const batch of log.read("arm", 1)) sizes.push(batch.length);

      expect(sizes.reduce((sum, size) => sum + size)).toBe(3000);
      expect(Math.max(...sizes)).toBeLessThan(3000);
    });

    it.each([
      ["an earlier head", (events) => events[0]],
      ["the start", () => GENESIS],
      ["a later head", (events) => ({ ...events[1], seq: 3 })],
      ["the correct sequence with another hash", (events) => ({ ...events[1], hash: sha256("other") })],
    ])("rejects an append that expects %s, and stores none of it", async (_, selectHead) => {
      const { log } = await open();
      const events = await appendEvents(log, "arm", 2);
      const after = selectHead(events);

      await expect(log.append("arm", after, createChainedEvents(after, 3, "late"))).rejects.toBeInstanceOf(
        ExpectedVersionConflictError,
      );

      expect(await readAll(log, "arm")).toEqual(events);
      expect(await appendEvents(log, "arm", 1)).toMatchObject([{ seq: 3 }]);
    });

    it("rejects a writer with a stale head, until it uses the current one", async () => {
      const { log, openSecondWriter } = await open();
      const [first] = await appendEvents(log, "arm", 1);
      const [second] = await appendEvents(await openSecondWriter(), "arm", 1, "second writer");

      await expect(log.append("arm", first, createChainedEvents(first, 1))).rejects.toBeInstanceOf(
        ExpectedVersionConflictError,
      );
      await log.append("arm", second, createChainedEvents(second, 1));

      expect((await log.getHead("arm")).seq).toBe(3);
    });

    it("accepts exactly one of two concurrent appends, and never interleaves them", async () => {
      const { log, openSecondWriter } = await open();
      const writers = [log, await openSecondWriter()];
      const committed: StoredEvent[] = [];

      for (let race = 0; race < 100; race++) {
        const head = committed.at(-1) ?? GENESIS;
        await Promise.all(writers.map((writer) => writer.getHead("arm")));
        writers.reverse();

        const commits = writers.map((_, index) => createChainedEvents(head, 2 + index, `writer ${index}`));
        const results = await Promise.allSettled(
          writers.map((each, index) => each.append("arm", head, commits[index])),
        );

        const winner = results.findIndex(({ status }) => status === "fulfilled");
        expect(results[1 - winner]).toMatchObject({
          status: "rejected",
          reason: expect.any(ExpectedVersionConflictError),
        });
        committed.push(...commits[winner]);
      }
      expect(await readAll(log, "arm")).toEqual(committed);
    });

    it("isolates sources under concurrent writes", async () => {
      const { log } = await open();
      const ids = ["a", "a.b", "a_b", "A", ".", "b"];

      const written = await Promise.all(
        ids.map(async (id) => [...(await appendEvents(log, id, 3, id)), ...(await appendEvents(log, id, 2, id))]),
      );

      expect(await Promise.all(ids.map((id) => readAll(log, id)))).toEqual(written);
    });

    it("moves a source's last checkpoint forward only", async () => {
      const { log, openSecondWriter, reopen } = await open();
      const [first, second, third] = createChainedEvents(GENESIS, 3);

      await log.setLastCheckpoint("arm", first);
      await (await openSecondWriter()).setLastCheckpoint("arm", third);
      await log.setLastCheckpoint("arm", second);

      const later = await reopen();
      expect(await later.getLastCheckpoint("arm")).toEqual(toHead(third));
      expect(await later.getLastCheckpoint("other")).toBeUndefined();
    });

    it.each([0, 10, 3_000_000])(
      "keeps a blob of %i bytes that two writers store concurrently, and never replaces it",
      async (size) => {
        const { log, openSecondWriter, reopen } = await open();
        const bytes = randomBytes(size);
        const hash = sha256(bytes);

        await Promise.all([log, await openSecondWriter()].map((writer) => writer.putBlob(hash, bytes)));
        await log.putBlob(hash, Buffer.from("something else"));

        expect(sha256(await (await reopen()).getBlob(hash))).toBe(hash);
      },
    );
  });
}
