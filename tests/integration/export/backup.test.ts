import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { backUpLog } from "../../../src/app/backup.js";
import { withLogReader } from "../../../src/app/log-reader.js";
import { restoreLog } from "../../../src/app/restore.js";
import { hashModel } from "../../../src/device/model.js";
import { copyLog } from "../../../src/log/copy.js";
import type { LogReader } from "../../../src/log/log.js";
import { MemoryLog } from "../../../src/log/memory-log.js";
import { loadModel, storeModel } from "../../../src/log/models.js";
import { SqliteLog } from "../../../src/log/sqlite/sqlite-log.js";
import { verifyLog } from "../../../src/log/verify.js";
import { createTempDirectory } from "../../support/cleanup.js";
import {
  exportBundle,
  openBundle,
  readEvents,
  recordIncident,
  replayTestLog,
  rewriteLog,
} from "../../support/incident.js";

async function backUpAndRestore(log: LogReader) {
  const [original, data, path] = [createTempDirectory(), createTempDirectory(), join(createTempDirectory(), "b.zip")];
  await SqliteLog.restore(original, (target) => copyLog(log, target));
  await backUpLog({ data: original }, path);
  await restoreLog(path, { data });
  return { path, data };
}

test("a restore keeps the last checkpoint, and the number of a source that has no events", async () => {
  const { log } = await recordIncident();
  await log.claimSourceNumber("unstarted");
  const { path, data } = await backUpAndRestore(log);

  expect((await replayTestLog(await openBundle(path))).outcome).toBe("match");
  await withLogReader(undefined, { data }, async (restored) => {
    expect(await restored.listSources()).toEqual(await log.listSources());
    expect(await restored.getLastCheckpoint("arm")).toEqual(await log.getLastCheckpoint("arm"));
  });
});

test("an export that ends before the log does is not restored, even after it is exported again", async () => {
  const { log } = await recordIncident();
  const events = await readEvents(log);
  const excerpt = await exportBundle(log, { until: events.at(-1).at - 1 });

  for (const path of [excerpt, await exportBundle(await openBundle(excerpt))]) {
    await expect(restoreLog(path, { data: createTempDirectory() })).rejects.toThrow("only part of a log");
  }
  await restoreLog(await exportBundle(log, { source: "arm" }), { data: createTempDirectory() });
});

test("a backup that ends at any commit replays after its restore", async () => {
  using append = vi.spyOn(MemoryLog.prototype, "append");
  const { log } = await recordIncident();
  const commitEnds = append.mock.calls.map(([, , events]) => JSON.parse(events.at(-1).text));
  const samples = [...new Map(commitEnds.map((event) => [event.type, event.seq])).values()];
  expect(samples.length).toBeGreaterThan(5);

  for (const seq of samples) {
    const { data } = await backUpAndRestore(await rewriteLog(log, (all) => all.slice(0, seq)));
    expect(await withLogReader(undefined, { data }, replayTestLog), `up to ${seq}`).toMatchObject({ outcome: "match" });
  }
});

test("a bundle of a log that compresses more than a reader allows can be read", async () => {
  const { log } = await recordIncident();
  const [{ setup }] = await readEvents(log);
  const { model } = await loadModel(log, setup.model_sha256);
  const flat = hashModel({ ...model, files: { "flat-terrain.bin": new Uint8Array(160 * 1024 * 1024) } });
  await storeModel(log, flat);
  const copy = await rewriteLog(log, ([start]) => [{ ...start, setup: { ...setup, model_sha256: flat.sha256 } }]);

  expect(await verifyLog(await openBundle(await exportBundle(copy)))).toMatchObject({ ok: true });
});
