import { createWriteStream, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { beforeAll, describe, expect, it } from "vitest";
import { openPromise } from "yauzl";
import { ZipFile } from "yazl";
import { hashModel } from "../../../src/device/model.js";
import { sha256 } from "../../../src/events/digest.js";
import { FORMAT_VERSION } from "../../../src/events/events.js";
import { writeBundle } from "../../../src/export/bundle-writer.js";
import { parseLogHead } from "../../../src/log/log-head.js";
import { MemoryLog } from "../../../src/log/memory-log.js";
import { loadModel, storeModel } from "../../../src/log/models.js";
import { verifyLog } from "../../../src/log/verify.js";
import { selectSpans } from "../../../src/queries/selection.js";
import { openMujocoModel } from "../../support/arms.js";
import { AGENT, BridgeHarness, buildMoveArgs } from "../../support/bridge-harness.js";
import { createTempDirectory } from "../../support/cleanup.js";
import {
  exportBundle,
  openBundle,
  readEvents,
  recordIncident,
  replayTestLog,
  rewriteLog,
} from "../../support/incident.js";

const EVENTS = "events/1/000000000001.jsonl";

let incident: Awaited<ReturnType<typeof recordIncident>>;
beforeAll(async () => {
  incident = await recordIncident();
});

/** Unpacks a bundle, applies `change` to its files, and packs it again. */
async function repackBundle(path: string, change: (files: Map<string, Buffer>) => void): Promise<string> {
  const files = new Map<string, Buffer>();
  const unzip = await openPromise(path);
  for await (const entry of unzip.eachEntry()) {
    files.set(entry.fileName, await buffer(await unzip.openReadStreamPromise(entry)));
  }
  change(files);

  const zip = new ZipFile();
  for (const [name, bytes] of files) zip.addBuffer(bytes, name);
  zip.end();

  const copy = join(createTempDirectory(), "repacked.zip");
  await pipeline(zip.outputStream, createWriteStream(copy));
  return copy;
}

const editText = (name: string, edit: (text: string) => string) => (files) =>
  files.set(name, Buffer.from(edit(files.get(name).toString())));

const editLines = (edit: (lines: string[]) => unknown) =>
  editText(EVENTS, (text) => {
    const lines = text.trimEnd().split("\n");
    edit(lines);
    return lines.join("\n");
  });

const replayFile = async (path: string) => replayTestLog(await openBundle(path));

describe("a bundle", () => {
  it("contains the whole log, with the same head, and is reproducible", async () => {
    const path = await exportBundle(incident.log);
    const bundle = await openBundle(path);

    expect(await readEvents(bundle)).toEqual(await readEvents(incident.log));
    expect(await verifyLog(bundle)).toEqual(await verifyLog(incident.log));
    expect((await replayTestLog(bundle)).outcome).toBe("match");
    expect(readFileSync(await exportBundle(bundle)).equals(readFileSync(path))).toBe(true);
  });

  it.each(["declined", "stale", "verified", "stopped", "disturbed", "crashed", "last"])(
    "of the %s proposal contains all of its events, and replays",
    async (name) => {
      const { proposal_id } = incident[name];
      const bundle = await openBundle(await exportBundle(incident.log, { proposal: proposal_id }));
      const readProposalEvents = async (log) =>
        (await readEvents(log)).filter((event) => event.proposal_id === proposal_id);

      expect(await readProposalEvents(bundle)).toEqual(await readProposalEvents(incident.log));
      expect((await readEvents(bundle)).length).toBeLessThan(incident.harness.getEvents().length);
      expect((await replayTestLog(bundle)).outcome).toBe("match");
      expect((await verifyLog(bundle)).ok).toBe(true);
    },
  );

  it("of one proposal begins with the move before it", async () => {
    const [first] = await readEvents(
      await openBundle(await exportBundle(incident.log, { proposal: incident.stopped.proposal_id })),
    );
    expect(first).toMatchObject({ type: "proposed", proposal_id: incident.verified.proposal_id });
  });

  it("of any time range replays, and extends back only to the start of a motion in progress", async () => {
    const all = incident.harness.getEvents();

    for (const { at, seq } of all.filter(({ seq }) => seq % 9 === 0)) {
      const bundle = await openBundle(await exportBundle(incident.log, { since: at, until: at + 300 }));
      const events = await readEvents(bundle);
      const earlierEvents = events.filter((event) => event.at < at);

      expect(events.at(-1).seq).toBe(all.findLast((event) => event.at <= at + 300).seq);
      expect(events[0].seq).toBeLessThanOrEqual(seq);
      expect(earlierEvents.filter(({ type }) => type === "move_started").length).toBeLessThanOrEqual(1);
      expect((await replayTestLog(bundle)).outcome).toBe("match");
    }
  });

  it("is read across its files, from any event to any other", async () => {
    const harness = await BridgeHarness.start();
    for (let index = 0; index < 8; index++)
      await harness.runMove(buildMoveArgs(index % 2 ? -0.9 : 0.9, { speed: 0.05 }));
    const path = await exportBundle(harness.log);
    const bundle = await openBundle(path);
    await repackBundle(path, (files) =>
      expect([...files.keys()].filter((name) => name.endsWith("jsonl"))).toHaveLength(2),
    );

    const seqs = [];
    for await (const batch of bundle.read("arm", 100, 3000)) seqs.push(...batch.map(({ seq }) => seq));
    expect(seqs).toEqual(Array.from({ length: 2901 }, (_, index) => 100 + index));
    expect((await replayTestLog(bundle)).outcome).toBe("match");
  });

  it("is not written for what the log lacks, or to a stream that fails", async () => {
    await expect(exportBundle(incident.log, { proposal: "prop_00019999" })).rejects.toThrow(
      "no proposal prop_00019999",
    );
    await expect(exportBundle(incident.log, { until: 0 })).rejects.toThrow("no events that match");
    await expect(exportBundle(incident.log, { source: "leg" })).rejects.toThrow("no source leg");

    const full = new Writable({ write: (_chunk, _encoding, done) => done(new Error("the disk is full")) });
    await expect(writeBundle(incident.log, full, selectSpans(incident.log))).rejects.toThrow("the disk is full");
  });
});

describe("an invalid bundle gets a message that names the cause:", () => {
  const newerFormat = FORMAT_VERSION + 1;

  it.each([
    ["an altered event", editText(EVENTS, (text) => text.replace("Not now.", "Not yet.")), /event 6: it was altered/],
    [
      "a dropped event",
      editLines((lines) => lines.splice(9, 1)),
      /event 10: it is missing or out of order, and event 11/,
    ],
    ["reordered events", editLines((lines) => lines.splice(9, 2, lines[10], lines[9])), /event 10: .*out of order/],
    ["a dropped last event", editLines((lines) => lines.pop()), /missing, though the bundle should reach/],
    ["no events", (files) => files.delete(EVENTS), /event 1: it is missing/],
    ["no manifest", (files) => files.delete("manifest.json"), /has no manifest.json/],
    ["a manifest that is not JSON", editText("manifest.json", () => "{"), /manifest.json is not JSON/],
    [
      "a newer bundle format",
      editText("manifest.json", (text) => text.replace('"bundle_version": 1', '"bundle_version": 2')),
      /newer format \(bundle version 2/,
    ],
    [
      "a newer event format",
      editText("manifest.json", (text) => text.replace(/"event_format": \d+/, `"event_format": ${newerFormat}`)),
      /newer format \(event format/,
    ],
    [
      "an oversized entry",
      (files) => files.set("events/1/big", Buffer.alloc(17 * 1024 * 1024)),
      /big unpacks to 17825792 bytes; expected at most 16777216/,
    ],
  ])("%s", async (_, change, message) => {
    await expect(replayFile(await repackBundle(await exportBundle(incident.log), change))).rejects.toThrow(message);
  });

  it("an event of a newer format in a valid chain", async () => {
    const log = await rewriteLog(incident.log, (events) => void Object.assign(events[3], { v: newerFormat }));
    await expect(replayTestLog(log)).rejects.toThrow(`Event 4 of arm is in format ${newerFormat}`);
  });

  it.each(["../../escape", "/tmp/escaped"])("the path %s", async (name) => {
    // The library will not write such a name, so one of the same length is overwritten.
    const placeholder = "x".repeat(name.length);
    const path = await repackBundle(await exportBundle(incident.log), (files) =>
      files.set(placeholder, Buffer.from("x")),
    );
    writeFileSync(path, readFileSync(path, "latin1").replaceAll(placeholder, name), "latin1");

    await expect(openBundle(path)).rejects.toThrow(`a path outside its directory: ${name}`);
  });

  it("an entry that unpacks to more than its stated size", async () => {
    const path = await exportBundle(incident.log);
    const bytes = readFileSync(path);
    // In the central directory an entry's unpacked size is 22 bytes before its name.
    bytes.writeUInt32LE(100, bytes.lastIndexOf(EVENTS) - 22);
    writeFileSync(path, bytes);

    await expect(replayFile(path)).rejects.toThrow("not of its stated unpacked size");
  });

  it("a truncated file", async () => {
    const path = await exportBundle(incident.log);
    writeFileSync(path, readFileSync(path).subarray(0, -30));
    await expect(openBundle(path)).rejects.toThrow("not a bundle, or it is truncated");
  });

  it("another model", async () => {
    const opened = await openMujocoModel("joint1");
    const harness = await BridgeHarness.start({ opened });
    const editModel = editText(`blobs/${opened.hashed.manifest.files["joint1.xml"]}`, (text) => `${text} `);

    const path = await repackBundle(await exportBundle(harness.log), editModel);
    await expect(replayFile(path)).rejects.toThrow(/joint1.xml of the model \w+ is not the one recorded/);
  });

  it("a model whose files are outside its directory", async () => {
    const files = { "../../outside.xml": Buffer.from("<mujoco/>") };
    const hashed = hashModel({ adapter: "mujoco", id: "m", entry: null, files, options: {} });
    const log = new MemoryLog();
    await storeModel(log, hashed);

    await expect(loadModel(log, hashed.sha256)).rejects.toThrow("../../outside.xml, a path outside its directory");
  });
});

describe("an earlier head", () => {
  const verifyEarlierHead = async (log, head: string) => (await verifyLog(log, parseLogHead(head))).earlier_head;

  async function startTwoSources() {
    const arm = await BridgeHarness.start();
    const leg = await BridgeHarness.start({ source: "leg", log: arm.log, clock: arm.clock });
    for (const harness of [arm, leg]) await harness.callGate("propose", AGENT, buildMoveArgs(5));
    return { arm, leg, log: arm.log };
  }

  it.each([
    [
      "one source",
      async () => ({ arm: await BridgeHarness.start() }),
      /truncated or rewritten/,
      /truncated or rewritten/,
    ],
    ["two", startTwoSources, /arm was truncated: it had 4 events, and has 3/, /was rewritten/],
  ])(
    "of %s stays valid while the log grows, and reveals truncation or a rewrite",
    async (_, start, truncatedMessage, rewrittenMessage) => {
      const { arm } = await start();
      await arm.callGate("propose", AGENT, buildMoveArgs(6));
      const { head, sources } = await verifyLog(arm.log);
      await arm.runMove(0.2);
      expect(await verifyEarlierHead(arm.log, head)).toMatchObject({ ok: true });

      const shorter = await rewriteLog(arm.log, (events) => events.slice(0, sources[0].seq - 1));
      const altered = await rewriteLog(arm.log, (events) => void events[1].at++);
      for (const copy of [shorter, altered]) expect((await verifyLog(copy)).ok).toBe(true);

      expect(await verifyEarlierHead(shorter, head)).toEqual({
        ok: false,
        message: expect.stringMatching(truncatedMessage),
      });
      expect(await verifyEarlierHead(altered, head)).toEqual({
        ok: false,
        message: expect.stringMatching(rewrittenMessage),
      });
    },
  );

  it("of an excerpt binds its starting checkpoint to the whole log", async () => {
    const bundle = await openBundle(await exportBundle(incident.log, { proposal: incident.last.proposal_id }));
    const { head } = await verifyLog(bundle);
    expect(await verifyEarlierHead(incident.log, head)).toMatchObject({ ok: true });
    expect(await verifyEarlierHead(bundle, head)).toMatchObject({ ok: true });

    expect(await verifyEarlierHead(bundle, (await verifyLog(incident.log)).head)).toMatchObject({ ok: false });

    const origin = bundle.getOrigin("arm");
    const forged = Buffer.from(String(await bundle.getBlob(origin.state_sha256)).replace("person:ana", "person:eve"));
    const { getBlob } = bundle;
    origin.state_sha256 = sha256(forged);
    bundle.getBlob = async (hash) => (hash === origin.state_sha256 ? forged : getBlob.call(bundle, hash));

    expect(await verifyEarlierHead(incident.log, (await verifyLog(bundle)).head)).toMatchObject({ ok: false });
  });
});
