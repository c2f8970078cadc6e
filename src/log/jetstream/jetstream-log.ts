import type { JetStreamManager } from "@nats-io/jetstream";
import type { NatsConnection } from "@nats-io/transport-node";
import { z } from "zod";
import type { Event } from "../../events/events.js";
import { MAX_SOURCE_NUMBER } from "../../events/ids.js";
import { Count, Identifier, Sha256 } from "../../events/values.js";
import { NatsError } from "../../nats/address.js";
import type { Durability } from "../../nats/durability-monitor.js";
import { KvTable } from "../../nats/kv-table.js";
import { getMaxBodyBytes } from "../../nats/messages.js";
import { BUCKETS, EVENTS_STREAM } from "../../nats/store-configs.js";
import { describeJetStreamError, openJetStream } from "../../nats/stores.js";
import { decodeSubjectToken, SUBJECTS } from "../../nats/subjects.js";
import {
  ExpectedVersionConflictError,
  type Head,
  isLogError,
  type Log,
  LogUnavailableError,
  type StoredEvent,
  throwSourceLimitError,
} from "../log.js";
import { BlobStore } from "./blob-store.js";
import { CommitCodec } from "./commit.js";
import { subscribeToCommits } from "./commit-feed.js";
import { mergeSourceNumbers, type SourceIds } from "./source-numbers.js";
import { SourceSubject } from "./source-subject.js";

const Metadata = z.union([
  z.array(Identifier.nullable()).readonly(),
  z.boolean(),
  z.strictObject({ seq: Count, hash: Sha256 }),
]);
type Metadata = z.infer<typeof Metadata>;

/** Its value lists the source ids in number order. */
const SOURCES_KEY = "numbers";
const COPYING_KEY = "copying";
const getCheckpointKey = (source: string) => `checkpoint/${source}`;

/** The log on JetStream: commits in a stream, blobs in an object store, and metadata in a KV bucket. */
export class JetStreamLog implements Log {
  private readonly subjects = new Map<string, SourceSubject>();
  private readonly blobs: BlobStore;
  private readonly codec: CommitCodec;
  private sourceIds: SourceIds = [];

  private constructor(
    connection: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly metadata: KvTable<Metadata>,
    private readonly durability: Durability | undefined,
  ) {
    this.blobs = new BlobStore(connection, manager);
    this.codec = new CommitCodec(this.blobs, () => getMaxBodyBytes(connection));
  }

  /** The stores must exist. The caller closes `connection`. Events and blobs are written only while `durability` holds. */
  static async open(connection: NatsConnection, durability?: Durability): Promise<JetStreamLog> {
    const metadata = await KvTable.open(connection, BUCKETS.marks, Metadata);
    return new JetStreamLog(connection, await openJetStream(connection), metadata, durability);
  }

  async listSources() {
    const { ids } = await this.readSourceIds().catch(throwLogError);
    return ids.flatMap((id, index) => (id === null ? [] : [{ id, number: index + 1 }]));
  }

  async claimSourceNumber(source: string): Promise<number> {
    while (!this.sourceIds.includes(source)) await this.markSource(source).catch(throwLogError);
    return this.sourceIds.indexOf(source) + 1;
  }

  /** Calls `listener` with each new commit of any source, and returns a function that unsubscribes. */
  subscribe(listener: (events: Event[]) => void): () => void {
    return subscribeToCommits(this.manager, this.codec, listener);
  }

  getHead(source: string) {
    return this.getSubject(source).getHead().catch(throwLogError);
  }

  async *read(source: string, from: number, to = Infinity) {
    try {
      if (from <= to) yield* this.getSubject(source).read(from, to);
    } catch (error) {
      throwLogError(error);
    }
  }

  async append(source: string, expectedHead: Head, events: readonly StoredEvent[]): Promise<void> {
    await this.durability?.assertDurable().catch(throwLogError);
    await this.getSubject(source).append(expectedHead, events).catch(throwLogError);
  }

  async getLastCheckpoint(source: string) {
    return (await this.readMetadata(getCheckpointKey(source))) as Head | undefined;
  }

  /** The mark only advances, so a comparison with a stale one is safe. */
  async setLastCheckpoint(source: string, { seq, hash }: Head): Promise<void> {
    const key = getCheckpointKey(source);

    for (;;) {
      const { value, revision = 0 } = this.metadata.rows.get(key) ?? {};
      if (value && (value as Head).seq >= seq) return;
      if (await this.metadata.compareAndSwap(key, { seq, hash }, revision).catch(throwLogError)) return;
      await this.readMetadata(key);
    }
  }

  getBlob(sha256: string): Promise<Uint8Array | undefined> {
    return this.blobs.getBlob(sha256).catch(throwLogError);
  }

  async putBlob(sha256: string, bytes: Uint8Array): Promise<void> {
    await this.durability?.assertDurable().catch(throwLogError);
    await this.blobs.putBlob(sha256, bytes).catch(throwLogError);
  }

  /** A partial copy would otherwise look like a complete log. */
  async isCopyInProgress(): Promise<boolean> {
    return (await this.readMetadata(COPYING_KEY)) === true;
  }

  async describeMissingEvents(): Promise<string | undefined> {
    if (!(await this.isCopyInProgress())) return undefined;
    return "A copy into this log has not finished. Run `holdpoint nats copy` or `holdpoint restore` again to resume it.";
  }

  setCopyInProgress(value: boolean): Promise<void> {
    return this.metadata.put(COPYING_KEY, value).catch(throwLogError);
  }

  async close() {}

  private getSubject(source: string): SourceSubject {
    return this.subjects.getOrInsertComputed(source, () => new SourceSubject(this.manager, this.codec, source));
  }

  private async readMetadata(key: string): Promise<Metadata | undefined> {
    await this.metadata.refresh().catch(throwLogError);

    const row = this.metadata.rows.get(key);
    if (!row || row.value !== undefined) return row?.value;
    throw new LogUnavailableError(`The key ${key} of ${BUCKETS.marks} was removed or altered.`);
  }

  /** Every source in the stream or in the marks, and the revision of the marks. */
  private async readSourceIds(): Promise<{ ids: SourceIds; revision: number }> {
    const { state } = await this.manager.streams.info(EVENTS_STREAM, { subjects_filter: SUBJECTS.events("*") });
    const recorded = new Map<string, number | undefined>();
    for (const subject of Object.keys(state.subjects ?? {}).sort()) {
      const source = decodeSubjectToken(subject.slice(SUBJECTS.events("").length));
      recorded.set(source, await this.getSubject(source).getSourceNumber());
    }

    await this.metadata.refresh();
    const { value, revision = 0 } = this.metadata.rows.get(SOURCES_KEY) ?? {};
    return { ids: mergeSourceNumbers(recorded, Array.isArray(value) ? value : []), revision };
  }

  /** Adds `source` to `sourceIds`, unless another writer changes the marks first. */
  private async markSource(source: string): Promise<void> {
    const { ids, revision } = await this.readSourceIds();
    this.sourceIds = ids;
    if (ids.includes(source)) return;
    if (ids.length >= MAX_SOURCE_NUMBER) throwSourceLimitError();

    const extended = [...ids, source];
    if (await this.metadata.compareAndSwap(SOURCES_KEY, extended, revision)) this.sourceIds = extended;
  }
}

function throwLogError(error: unknown): never {
  if (isLogError(error) || error instanceof ExpectedVersionConflictError) throw error;
  const message = error instanceof NatsError ? error.message : describeJetStreamError(error as Error);
  throw new LogUnavailableError(message, { cause: error });
}
