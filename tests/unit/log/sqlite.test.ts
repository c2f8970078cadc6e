import { copyFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, it, vi } from "vitest";
import { GENESIS } from "../../../src/log/chain.js";
import { SqliteLog } from "../../../src/log/sqlite/sqlite-log.js";
import { SqliteReader } from "../../../src/log/sqlite/sqlite-reader.js";
import { createTempDirectory, registerCleanup } from "../../support/cleanup.js";
import { appendEvents, createChainedEvents, readAll } from "../../support/log-contract.js";

async function openLog(directory = createTempDirectory()) {
  const log = await SqliteLog.open(directory);
  registerCleanup(() => log.close());
  return { log, directory };
}

describe("SqliteLog", () => {
  it("commits while the calling thread is blocked, so the sync does not run there", async () => {
    const { log, directory } = await openLog();
    using database = new DatabaseSync(join(directory, "log.db"), { readOnly: true });
    const countEvents = () => database.prepare("SELECT count(*) AS count FROM events").get().count;
    using exec = vi.spyOn(DatabaseSync.prototype, "exec");

    const appending = log.append("arm", GENESIS, createChainedEvents(GENESIS, 2));
    const deadlineMs = performance.now() + 30_000;
    while (countEvents() === 0 && performance.now() < deadlineMs);

    expect(countEvents()).toBe(2);
    await appending;
    expect(exec).not.toHaveBeenCalled();
  });

  it("refuses a second writer until it is closed", async () => {
    const { log, directory } = await openLog();
    await expect(SqliteLog.open(directory)).rejects.toThrow("Another Holdpoint is running");

    await log.close();
    await openLog(directory);
  });

  it("rolls back a failed commit, and accepts the next one", async () => {
    const { log } = await openLog();
    const [first] = createChainedEvents(GENESIS, 1);

    await expect(log.append("arm", GENESIS, [first, first])).rejects.toMatchObject({ code: "ERR_SQLITE_ERROR" });
    expect(await log.getHead("arm")).toBeUndefined();
    expect(await appendEvents(log, "arm", 1)).toEqual([first]);
  });

  it("finishes pending writes when it closes, leaves them in log.db, and rejects later ones", async () => {
    const { log, directory } = await openLog();
    const events = createChainedEvents(GENESIS, 3);
    await Promise.all([log.append("arm", GENESIS, events), log.close()]);

    expect(readdirSync(directory).sort()).toEqual(["lock.db", "log.db"]);
    await expect(log.append("arm", events[2], [])).rejects.toThrow("the log is closed");
    const reader = await SqliteReader.open(directory);
    registerCleanup(() => reader.close());
    expect(await readAll(reader, "arm")).toEqual(events);
  });

  it("returns bytes after a NUL character, so that verification sees them", async () => {
    const { log } = await openLog();
    const events = [{ seq: 1, hash: GENESIS.hash, text: "{}\0appended" }];
    await log.append("arm", GENESIS, events);
    expect(await readAll(log, "arm")).toEqual(events);
  });
});

describe("the files of a SqliteLog", () => {
  async function describeCopy(directory: string, names: string[]) {
    const copy = createTempDirectory();
    for (const name of names) copyFileSync(join(directory, name), join(copy, name));
    const reader = await SqliteReader.open(copy);
    return reader.describeMissingEvents().finally(() => reader.close());
  }

  it("show a missing WAL after any number of WAL checkpoints, and the WAL stays bounded", async () => {
    const { log, directory } = await openLog();

    for (let round = 0; round < 20; round++) {
      await appendEvents(log, "arm", 1, "x".repeat(1_000_000));
      // The reply to this write follows any checkpoint that the append caused.
      await log.claimSourceNumber("arm");
      expect(await describeCopy(directory, ["log.db"])).toContain("no orderly end");
      expect(await describeCopy(directory, ["log.db", "log.db-wal"])).toBeUndefined();
    }
    expect(statSync(join(directory, "log.db-wal")).size).toBeLessThan(7_000_000);

    await log.close();
    expect(await describeCopy(directory, ["log.db"])).toBeUndefined();
  });

  it("are whole after another program has moved a crashed log's WAL into the database file", async () => {
    const { log, directory } = await openLog();
    await appendEvents(log, "arm", 2);
    const crashed = createTempDirectory();
    for (const name of ["log.db", "log.db-wal"]) copyFileSync(join(directory, name), join(crashed, name));
    {
      using database = new DatabaseSync(join(crashed, "log.db"));
      database.exec("SELECT count(*) FROM events");
    }

    expect(readdirSync(crashed)).toEqual(["log.db"]);
    expect(await (await openLog(crashed)).log.getHead("arm")).toMatchObject({ seq: 2 });
  });

  it("are not replaced by a new log while the WAL of a removed one is there", async () => {
    const directory = createTempDirectory();
    writeFileSync(join(directory, "log.db-wal"), "frames");
    await expect(SqliteLog.open(directory)).rejects.toThrow("log.db is missing");

    rmSync(join(directory, "log.db-wal"));
    await openLog(directory);
  });

  it("can be read only by their owner, whatever the directory's mode", async () => {
    const { log, directory } = await openLog();
    await appendEvents(log, "arm", 1);
    expect(["log.db", "log.db-wal"].map((name) => statSync(join(directory, name)).mode & 0o077)).toEqual([0, 0]);
  });

  it("are removed if a restore fails", async () => {
    const directory = createTempDirectory();
    const restoring = SqliteLog.restore(directory, async (log) => {
      await appendEvents(log, "arm", 1);
      throw new Error("the backup is unreadable");
    });

    await expect(restoring).rejects.toThrow("the backup is unreadable");
    expect(readdirSync(directory)).toEqual(["lock.db"]);
  });
});

describe("SqliteReader on a damaged log", () => {
  const events = createChainedEvents(GENESIS, 2);

  async function openDamagedLog(sql: string) {
    const { log, directory } = await openLog();
    await log.append("arm", GENESIS, events);
    await log.setLastCheckpoint("arm", events[1]);
    await log.putBlob("hash", Uint8Array.of(1));
    await log.close();
    {
      using database = new DatabaseSync(join(directory, "log.db"));
      database.exec(sql);
    }
    const reader = await SqliteReader.open(directory);
    registerCleanup(() => reader.close());
    return reader;
  }

  it.each(["DROP TABLE sources", "DROP TABLE checkpoints", "DROP TABLE blobs", "ALTER TABLE events DROP COLUMN text"])(
    "refuses to open after %s",
    (sql) => expect(openDamagedLog(sql)).rejects.toThrow(/cannot be opened: no such (table|column)/),
  );

  it("returns each value in its column's type, for verification to check", async () => {
    const reader = await openDamagedLog("UPDATE blobs SET bytes = 7; UPDATE events SET hash = CAST(hash AS BLOB)");
    expect(await reader.getBlob("hash")).toEqual(new TextEncoder().encode("7"));
    expect(await readAll(reader, "arm")).toEqual(events);
  });

  it("returns a sequence number above the safe integer range", async () => {
    const reader = await openDamagedLog(
      "UPDATE events SET seq = 1 << 60 WHERE seq = 2; UPDATE checkpoints SET seq = 1 << 60",
    );
    expect((await reader.getHead("arm")).seq).toBe(2 ** 60);
    expect((await reader.getLastCheckpoint("arm")).seq).toBe(2 ** 60);
    expect((await reader.read("arm", 2, 2 ** 60).next()).value).toMatchObject([{ seq: 2 ** 60 }]);
  });
});
