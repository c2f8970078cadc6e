import { sha256 } from "../../events/digest.js";
import type { StoredEvent } from "../log.js";
import type { BlobStore } from "./blob-store.js";

/** Only the frame is matched. The event's text is kept verbatim, because the chain hashes its bytes. */
const LINE_FRAME = /^\{"seq":(\d{1,15}),"hash":"([0-9a-f]{64})","event":(.*)\},?$/s;
const BLOB_REFERENCE = /^\{"blob":"([0-9a-f]{64})"\}$/;

/** One message of the stream. */
export interface Commit {
  /** Its sequence number in the stream, which all sources share. */
  position: number;
  /** Empty if the message is malformed. */
  events: readonly StoredEvent[];
}

/** A commit is a JSON array with one event per line. One that exceeds `max_payload` is a reference to a blob. */
export class CommitCodec {
  constructor(
    private readonly blobs: BlobStore,
    private readonly getMaxBytes: () => number,
  ) {}

  /** Stores the blob, if the returned message refers to one. */
  async encodeCommit(events: readonly StoredEvent[]): Promise<Uint8Array | string> {
    const lines = events.map(({ seq, hash, text }) => `{"seq":${seq},"hash":"${hash}","event":${text}}`);
    const bytes = Buffer.from(`[\n${lines.join(",\n")}\n]`);
    if (bytes.length <= this.getMaxBytes()) return bytes;

    const blob = sha256(bytes);
    await this.blobs.putBlob(blob, bytes);
    return JSON.stringify({ blob });
  }

  async decodeCommit(message: { seq: number; string(): string }): Promise<Commit> {
    const body = message.string();
    const blob = BLOB_REFERENCE.exec(body)?.[1];
    const json = blob === undefined ? body : ((await this.blobs.getBlob(blob))?.toString() ?? "");
    const events: StoredEvent[] = [];

    for (const line of json.split("\n").slice(1, -1)) {
      const [, seq, hash, text] = LINE_FRAME.exec(line) ?? [];
      if (hash === undefined || text === undefined) return { position: message.seq, events: [] };
      events.push({ seq: Number(seq), hash, text });
    }
    return { position: message.seq, events };
  }
}
