import { createHash } from "node:crypto";
import type { JetStreamManager } from "@nats-io/jetstream";
import { type NatsConnection, nuid } from "@nats-io/transport-node";
import { z } from "zod";
import { tryParseJson } from "../../events/json.js";
import { getMaxBodyBytes, splitBytes } from "../../nats/messages.js";
import { BLOBS_BUCKET, BLOBS_STREAM } from "../../nats/store-configs.js";
import { getNextMessage, tryConditionalWrite } from "../../nats/stores.js";

const MAX_CHUNK_BYTES = 256 * 1024;
const ObjectInfo = z.object({ nuid: z.string().regex(/^\w+$/), chunks: z.int() });

/**
 * Immutable blobs in the layout of a NATS object store. The client's own writer needs rollups, which can erase the
 * store, and its reader uses a consumer, which blocks indefinitely if its server stalls.
 */
export class BlobStore {
  constructor(
    private readonly connection: NatsConnection,
    private readonly manager: JetStreamManager,
  ) {}

  /** Reads the first version, so that no later message can replace or delete it. */
  async getBlob(name: string): Promise<Buffer | undefined> {
    const message = await this.getMessage(getInfoSubject(name), 1);
    const info = message && ObjectInfo.safeParse(tryParseJson(message.string())).data;
    if (!info) return undefined;

    const chunks: Uint8Array[] = [];
    for (let position = 1; chunks.length < info.chunks;) {
      const chunk = await this.getMessage(getChunkSubject(info.nuid), position);
      if (!chunk) return undefined;

      chunks.push(chunk.data);
      position = chunk.seq + 1;
    }
    return Buffer.concat(chunks);
  }

  /** Does nothing if `name` exists. */
  async putBlob(name: string, bytes: Uint8Array): Promise<void> {
    if (await this.getMessage(getInfoSubject(name), 1)) return;

    const client = this.manager.jetstream();
    const chunks = splitBytes(bytes, Math.min(MAX_CHUNK_BYTES, getMaxBodyBytes(this.connection)));
    const info = {
      bucket: BLOBS_BUCKET,
      name,
      nuid: nuid.next(),
      size: bytes.length,
      chunks: chunks.length,
      digest: `SHA-256=${toPaddedBase64Url(createHash("sha256").update(bytes).digest())}`,
    };

    for (const chunk of chunks) await client.publish(getChunkSubject(info.nuid), chunk);
    const expect = { lastSubjectSequence: 0 };
    await tryConditionalWrite(client.publish(getInfoSubject(name), JSON.stringify(info), { expect }));
  }

  private getMessage(subject: string, position: number) {
    return getNextMessage(this.manager, BLOBS_STREAM, subject, position);
  }
}

function getInfoSubject(name: string): string {
  return `$O.${BLOBS_BUCKET}.M.${toPaddedBase64Url(Buffer.from(name))}`;
}

function getChunkSubject(id: string): string {
  return `$O.${BLOBS_BUCKET}.C.${id}`;
}

function toPaddedBase64Url(bytes: Buffer): string {
  return bytes.toBase64({ alphabet: "base64url" });
}
