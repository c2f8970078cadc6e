import { AckPolicy, type Consumer, DeliverPolicy, type JetStreamManager } from "@nats-io/jetstream";
import { nanos } from "@nats-io/transport-node";
import { LRUCache } from "lru-cache";
import { EVENTS_STREAM } from "../../nats/store-configs.js";
import { getNextMessage, isSequenceConflict } from "../../nats/stores.js";
import { SUBJECTS } from "../../nats/subjects.js";
import { GENESIS, isSameHead } from "../chain.js";
import {
  CorruptLogError,
  ExpectedVersionConflictError,
  type Head,
  LogUnavailableError,
  type StoredEvent,
} from "../log.js";
import type { Commit, CommitCodec } from "./commit.js";
import { parseSourceNumber } from "./source-numbers.js";

/** Creating a consumer needs cluster consensus, so only reads that exceed one of these use one. */
const MAX_DIRECT_COMMITS = 24;
const MAX_DIRECT_EVENTS = 48;
const CONSUMER_CONFIG = {
  deliver_policy: DeliverPolicy.StartSequence,
  ack_policy: AckPolicy.None,
  mem_storage: true,
  num_replicas: 1,
  inactive_threshold: nanos(30_000),
};

/** One source's commits within the shared stream. */
export class SourceSubject {
  private readonly subject: string;
  private readonly client;
  /** The latest head that the stream has returned or acknowledged, with its stream position. */
  private tail: (Head & { position: number }) | undefined;
  /** The event range of recently seen commits by stream position, to narrow later searches. */
  private readonly index = new LRUCache<number, { first: number; last: number }>({ max: 64 });
  private sourceNumber: number | undefined;

  constructor(
    private readonly manager: JetStreamManager,
    private readonly codec: CommitCodec,
    private readonly source: string,
  ) {
    this.subject = SUBJECTS.events(source);
    this.client = manager.jetstream();
  }

  async getHead(): Promise<Head | undefined> {
    const last = await this.fetchLastCommit();
    if (!last) return undefined;

    const event = last.events.at(-1);
    if (event) return { seq: event.seq, hash: event.hash };

    let seq = 0;
    for await (const events of this.read(1, Infinity)) seq = events.at(-1)?.seq ?? seq;
    throw new CorruptLogError(this.source, seq, `message ${last.position} of the stream is not a commit`);
  }

  /** The number in the source's first event, which must exist. */
  async getSourceNumber(): Promise<number | undefined> {
    this.sourceNumber ??= parseSourceNumber((await this.fetchNextCommit(1)).events[0]);
    return this.sourceNumber;
  }

  /** Publishes one message, which the server stores only if the subject still ends at `tail`. */
  async append(expectedHead: Head, events: readonly StoredEvent[]): Promise<void> {
    if (!isSameHead(expectedHead, this.tail)) await this.getHead();
    if (!isSameHead(expectedHead, this.tail)) throw new ExpectedVersionConflictError(this.source, expectedHead);
    if (events.length === 0) return;

    const expect = { lastSubjectSequence: this.tail?.position };
    const body = await this.codec.encodeCommit(events);
    const ack = await this.client.publish(this.subject, body, { expect }).catch((error) => {
      throw isSequenceConflict(error) ? new ExpectedVersionConflictError(this.source, expectedHead) : error;
    });
    this.recordLastCommit({ position: ack.seq, events });
  }

  /** A malformed message is yielded as an event without a hash, which fails chain verification. */
  async *read(from: number, to: number): AsyncGenerator<StoredEvent[]> {
    let seq = from - 1;

    for await (const commits of this.readCommits(from, to)) {
      const batch: StoredEvent[] = [];
      for (const commit of commits) {
        const events = commit.events.length > 0 ? commit.events : [{ seq: seq + 1, hash: "", text: "" }];
        for (const event of events) if (event.seq <= to && (event.seq >= from || seq >= from)) batch.push(event);
        seq = (events.at(-1) as StoredEvent).seq;
      }

      if (batch.length > 0) yield batch;
      if (seq >= to) return;
    }
  }

  /** A stream leader can be stale around an election, which must not be mistaken for truncation. */
  private async fetchLastCommit(): Promise<Commit | undefined> {
    const knownPosition = this.tail?.position ?? 0;
    const message = await this.manager.streams.getMessage(EVENTS_STREAM, { last_by_subj: this.subject });
    if ((message?.seq ?? 0) < knownPosition) throw this.createStaleLeaderError();
    if (message) return this.recordLastCommit(await this.codec.decodeCommit(message));

    this.tail ??= { ...GENESIS, position: 0 };
    return undefined;
  }

  /** Yields the commits from the one that contains `seq` to the current last one. `to` is only a hint. */
  private async *readCommits(seq: number, to: number): AsyncGenerator<Commit[]> {
    const last = await this.fetchLastCommit();
    if (!last) return;

    let commit = await this.findCommit(seq, last);
    yield [commit];

    const remainingEvents = Math.min(to, last.events.at(-1)?.seq ?? 0) - (commit.events.at(-1)?.seq ?? seq);
    for (let count = remainingEvents > MAX_DIRECT_EVENTS ? 0 : 1; commit.position < last.position; count++) {
      if (count % MAX_DIRECT_COMMITS > 0) {
        commit = await this.fetchNextCommit(commit.position + 1);
        yield [commit];
        continue;
      }
      for await (const commits of this.consumeCommits(commit.position + 1, last.position)) {
        commit = commits.at(-1) as Commit;
        yield commits;
      }
    }
  }

  /** Binary search for the first commit that reaches `seq`, or else `lastCommit`. */
  private async findCommit(seq: number, lastCommit: Commit): Promise<Commit> {
    if (seq <= 1) return this.fetchNextCommit(1);
    if ((lastCommit.events[0]?.seq ?? Infinity) <= seq) return lastCommit;

    let [low, high] = [1, lastCommit.position];
    for (const [position, { first, last }] of this.index) {
      if (first <= seq) low = Math.max(low, last < seq ? position + 1 : position);
      if (last >= seq) high = Math.min(high, position);
    }

    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const commit = await this.fetchNextCommit(middle);
      const range = this.indexCommit(commit);

      if (!range || range.first > seq) high = middle;
      else if (range.last < seq) low = commit.position + 1;
      else return commit;
    }
    return this.fetchNextCommit(Math.min(low, lastCommit.position));
  }

  /** The first commit at or after `position`, which must not be past the last commit. */
  private async fetchNextCommit(position: number): Promise<Commit> {
    const message = await getNextMessage(this.manager, EVENTS_STREAM, this.subject, position);
    if (!message) throw this.createStaleLeaderError();
    return this.codec.decodeCommit(message);
  }

  private async *consumeCommits(from: number, to: number): AsyncGenerator<Commit[]> {
    let consumer: Consumer | undefined;
    try {
      const config = { ...CONSUMER_CONFIG, filter_subject: this.subject, opt_start_seq: from };
      consumer = this.client.consumers.getConsumerFromInfo(await this.manager.consumers.add(EVENTS_STREAM, config));

      for (let deliveryCount = 0, position = 0; position < to;) {
        const commits: Commit[] = [];
        for await (const message of await consumer.fetch({ max_messages: 200, expires: 1000 })) {
          if (message.info.deliverySequence !== ++deliveryCount) return;
          position = message.seq;
          commits.push(await this.codec.decodeCommit(message));
          if (position >= to) break;
        }

        if (commits.length === 0) return;
        yield commits;
      }
    } catch {
      // A consumer fails with its server. The caller continues with direct reads, which report any lasting error.
    } finally {
      consumer?.delete().catch(() => {});
    }
  }

  private recordLastCommit(commit: Commit): Commit {
    const { position } = commit;
    const head = commit.events.at(-1);
    if (head && position >= (this.tail?.position ?? 0)) this.tail = { seq: head.seq, hash: head.hash, position };
    this.indexCommit(commit);
    return commit;
  }

  private indexCommit({ events, position }: Commit) {
    const range = events[0] && { first: events[0].seq, last: (events.at(-1) as Head).seq };
    this.index.set(position, range);
    return range;
  }

  private createStaleLeaderError(): LogUnavailableError {
    const event = `event ${this.tail?.seq} of ${this.source}`;
    return new LogUnavailableError(`JetStream had ${event}, and no longer shows it: its leader is stale or lost data.`);
  }
}
