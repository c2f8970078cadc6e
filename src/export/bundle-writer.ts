import { Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { ZipFile } from "yazl";
import type { Description } from "../events/description.js";
import { sha256 } from "../events/digest.js";
import { FORMAT_VERSION } from "../events/events.js";
import { HOLDPOINT_VERSION } from "../events/version.js";
import { BundleReader } from "../log/bundle/bundle-reader.js";
import {
  BUNDLE_VERSION,
  type BundledSource,
  type BundleManifest,
  CHUNK_BYTES,
  encodeEventLine,
  getBlobPath,
  getChunkPath,
  MANIFEST_PATH,
} from "../log/bundle/format.js";
import { computeMaxUnpackedBytes } from "../log/bundle/zip-archive.js";
import { iterateEvents } from "../log/chain.js";
import { type LoadedState, readCheckpoint, type Span } from "../log/load.js";
import { CorruptLogError, type LogReader } from "../log/log.js";
import { loadModel, storeModel } from "../log/models.js";
import { CHECKPOINT_LAYOUT } from "../projections/checkpoint.js";

/** A fixed timestamp makes the archive reproducible. */
const ENTRY_OPTIONS = { mtime: new Date(2000, 0, 1), forceDosTimestamp: true };

/**
 * Writes the stored bytes of `spans` as a self-contained bundle, and ends `output`, or destroys it on failure.
 * A bundle contains only log data, and so never a token.
 */
export async function writeBundle(log: LogReader, output: Writable, spans: AsyncIterable<Span>, proposalId?: string) {
  const zip = new ZipFile();
  const piping = pipeline(zip.outputStream, output);
  const adding = new BundleWriter(log, zip).addSpans(spans, proposalId);
  adding.then(() => zip.end()).catch((error) => (zip.outputStream as Readable).destroy(error));

  const [manifest] = await Promise.all([adding, piping]);
  return manifest;
}

/** A corrupt source has no known end, and must not prevent the export of another. */
async function readEnds(log: LogReader) {
  return Array.fromAsync(await log.listSources(), async ({ id }) => {
    try {
      return { id, seq: (await log.getHead(id))?.seq ?? 0 };
    } catch (error) {
      if (error instanceof CorruptLogError) return { id, seq: Number.POSITIVE_INFINITY };
      throw error;
    }
  });
}

async function isPartialLog(log: LogReader): Promise<boolean> {
  return log instanceof BundleReader ? log.isPartial : (await log.describeMissingEvents?.()) !== undefined;
}

class BundleWriter {
  private readonly blobHashes = new Set<string>();
  private archiveBytes = 0;
  private unpackedBytes = 0;

  constructor(
    private readonly log: LogReader,
    private readonly zip: ZipFile,
  ) {
    zip.outputStream.on("data", (chunk) => {
      this.archiveBytes += chunk.length;
    });
  }

  async addSpans(spans: AsyncIterable<Span>, proposalId: string | undefined): Promise<BundleManifest> {
    // Read before the spans, so that events that a server appends meanwhile do not count as omitted.
    const ends = proposalId === undefined ? await readEnds(this.log) : undefined;
    const sources = await Array.fromAsync(spans, (span) => this.addSpan(span));
    const bundledEnds = new Map(sources.map(({ id, head }) => [id, head.seq]));
    const isWhole = ends?.every(({ id, seq }) => seq <= (bundledEnds.get(id) ?? 0)) && !(await isPartialLog(this.log));

    const manifest: BundleManifest = {
      format: "holdpoint-bundle",
      bundle_version: BUNDLE_VERSION,
      event_format: FORMAT_VERSION,
      holdpoint_version: HOLDPOINT_VERSION,
      proposal_id: proposalId,
      partial: isWhole ? undefined : true,
      sources,
    };
    await this.addEntry(MANIFEST_PATH, Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`));
    return manifest;
  }

  async putBlob(hash: string, bytes: Uint8Array): Promise<void> {
    if (!this.blobHashes.has(hash)) await this.addEntry(getBlobPath(hash), bytes);
    this.blobHashes.add(hash);
  }

  private async addSpan({ number, start, to }: Span): Promise<BundledSource> {
    const { source, machine } = start.state.data;
    const origin = start.head.seq > 0 ? await this.addOrigin(start) : undefined;
    const engines = new Map<string, BundledSource["engines"][number]>();
    const addEngine = ({ adapter, engine_version, model_sha256 }: Description) =>
      engines.set(model_sha256 + engine_version, { adapter, engine_version, model_sha256 });
    if (machine) addEngine(machine.description);

    let { head } = start;
    let chunk = { firstSeq: head.seq + 1, text: "" };

    for await (const { event, stored } of iterateEvents(this.log, source, head, to)) {
      if (event.type === "source_started") await this.addModel(event.setup.model_sha256);
      if (event.type === "runner_attached") addEngine(event.description);
      if (event.type === "checkpointed") await this.putBlob(event.state_sha256, await readCheckpoint(this.log, event));

      head = stored;
      chunk.text += encodeEventLine(stored);
      if (chunk.text.length < CHUNK_BYTES && head.seq < to) continue;
      await this.addEntry(getChunkPath(number, chunk.firstSeq), Buffer.from(chunk.text));
      chunk = { firstSeq: head.seq + 1, text: "" };
    }

    if (head.seq < to) throw new CorruptLogError(source, head.seq + 1, "it is missing");
    return { id: source, number, origin, head: { seq: head.seq, hash: head.hash }, engines: [...engines.values()] };
  }

  private async addOrigin({ state, head }: LoadedState): Promise<BundledSource["origin"]> {
    const { setup, machine } = state.data;
    for (const each of [setup, machine?.description]) if (each) await this.addModel(each.model_sha256);

    const checkpoint = Buffer.from(state.toCheckpoint());
    const state_sha256 = sha256(checkpoint);
    await this.putBlob(state_sha256, checkpoint);
    return { seq: head.seq, hash: head.hash, state_sha256, layout: CHECKPOINT_LAYOUT };
  }

  private async addModel(modelHash: string): Promise<void> {
    if (!this.blobHashes.has(modelHash)) await storeModel(this, await loadModel(this.log, modelHash));
  }

  /** Resolves when the archive starts to read the entry, which provides backpressure. */
  private addEntry(path: string, bytes: Uint8Array): Promise<void> {
    const pending = [bytes];
    // A reader refuses an archive that is compressed too well, so an entry that could cause that is stored as it is.
    this.unpackedBytes += bytes.length;
    const compress = this.unpackedBytes <= computeMaxUnpackedBytes(this.archiveBytes);

    return new Promise((resolve) => {
      // The archive retains this closure until it ends, so the closure must release the bytes.
      this.zip.addReadStreamLazy(path, { ...ENTRY_OPTIONS, compress }, (callback) => {
        callback(null, Readable.from(pending.splice(0)));
        resolve();
      });
    });
  }
}
