import type { ZipFile } from "yauzl";
import { CorruptLogError, type Head, type LogReader, type StoredEvent } from "../log.js";
import {
  type BundleManifest,
  decodeEventLine,
  getBlobPath,
  parseChunkPath,
  readManifest,
  type ZipEntries,
} from "./format.js";
import { indexEntries, openZip } from "./zip-archive.js";

interface Chunk {
  firstSeq: number;
  readBytes(): Promise<Buffer>;
}

/** Reads a bundle as a log, without extracting it to disk. */
export class BundleReader implements LogReader {
  /** Each source's event files, in order. */
  private readonly chunks: Map<number, Chunk[]>;
  private cached: { chunk: Chunk; events: StoredEvent[] } | undefined;

  private constructor(
    private readonly zip: ZipFile,
    private readonly entries: ZipEntries,
    readonly manifest: BundleManifest,
  ) {
    const chunks = [...entries].flatMap(([path, readBytes]) => {
      const position = parseChunkPath(path);
      return position ? { ...position, readBytes } : [];
    });
    chunks.sort((a, b) => a.firstSeq - b.firstSeq);
    this.chunks = Map.groupBy(chunks, ({ sourceNumber }) => sourceNumber);
  }

  static async open(path: string): Promise<BundleReader> {
    const zip = await openZip(path);
    try {
      const entries = await indexEntries(path, zip);
      return new BundleReader(zip, entries, await readManifest(path, entries));
    } catch (error) {
      zip.close();
      throw error;
    }
  }

  /** Version 0.1.0 did not write `partial`, so of its excerpts only that of a proposal is known. */
  get isPartial(): boolean {
    return this.manifest.partial === true || this.manifest.proposal_id !== undefined;
  }

  async listSources() {
    return this.manifest.sources.map(({ id, number }) => ({ id, number }));
  }

  getOrigin(source: string) {
    return this.findSource(source)?.origin;
  }

  async getHead(source: string) {
    const head = this.findSource(source)?.head;
    return head?.seq ? head : undefined;
  }

  async *read(source: string, from: number, to = Infinity) {
    const bundled = this.findSource(source);
    if (!bundled || to <= (bundled.origin?.seq ?? 0) || from > bundled.head.seq) return;

    const chunks = this.chunks.get(bundled.number) ?? [];
    const firstIndex = chunks.findLastIndex(({ firstSeq }) => firstSeq <= from);
    let last: Head | undefined = bundled.origin;

    for (const chunk of chunks.slice(Math.max(0, firstIndex))) {
      if (chunk.firstSeq > to) break;
      const events = await this.readChunk(chunk);
      last = events.at(-1) ?? last;
      yield events.slice(Math.max(0, from - chunk.firstSeq), to - chunk.firstSeq + 1);
    }

    const { head } = bundled;
    const lastSeq = last?.seq ?? 0;
    if (lastSeq < Math.min(to, head.seq)) {
      throw new CorruptLogError(source, lastSeq + 1, `it is missing, though the bundle should reach event ${head.seq}`);
    }
    if (to >= head.seq && last?.hash !== head.hash) {
      throw new CorruptLogError(source, lastSeq, `its hash is not the manifest's head, ${head.hash}`);
    }
  }

  /** The manifest's heads already reveal truncation. */
  async getLastCheckpoint() {
    return undefined;
  }

  async getBlob(sha256: string): Promise<Uint8Array | undefined> {
    return this.entries.get(getBlobPath(sha256))?.();
  }

  async close() {
    this.zip.close();
  }

  private findSource(source: string) {
    return this.manifest.sources.find(({ id }) => id === source);
  }

  private async readChunk(chunk: Chunk): Promise<StoredEvent[]> {
    if (this.cached?.chunk === chunk) return this.cached.events;

    const lines = (await chunk.readBytes()).toString().split("\n");
    const events = lines.filter(Boolean).map((line, index) => decodeEventLine(line, chunk.firstSeq + index));
    this.cached = { chunk, events };
    return events;
  }
}
