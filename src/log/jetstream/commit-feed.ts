import { setTimeout as delay } from "node:timers/promises";
import type { ConsumerMessages, JetStreamManager } from "@nats-io/jetstream";
import type { Event } from "../../events/events.js";
import { EVENTS_STREAM } from "../../nats/store-configs.js";
import { decodeSubjectToken } from "../../nats/subjects.js";
import { decodeEvent } from "../chain.js";
import type { Commit, CommitCodec } from "./commit.js";

const RETRY_DELAY_MS = 500;
/** After two missed heartbeats the consumer is recreated at its last position. */
const HEARTBEAT_MS = 1000;

/**
 * Calls `listener` with each new commit, in order, and returns a function that unsubscribes.
 * It reads the stream, since a plain subscription would also receive rejected commits.
 */
export function subscribeToCommits(
  manager: JetStreamManager,
  codec: CommitCodec,
  listener: (events: Event[]) => void,
): () => void {
  let isSubscribed = true;
  let position: number | undefined;
  let messages: ConsumerMessages | undefined;

  const consumeStream = async () => {
    position ??= (await manager.streams.info(EVENTS_STREAM)).state.last_seq;
    const consumer = await manager.jetstream().consumers.get(EVENTS_STREAM, { opt_start_seq: position + 1 });
    messages = await consumer.consume({ idle_heartbeat: HEARTBEAT_MS, max_messages: 1000 });

    if (!isSubscribed) messages.stop();
    for await (const message of messages) {
      const events = tryDecodeEvents(message.subject, await codec.decodeCommit(message));
      position = message.seq;
      if (isSubscribed && events.length > 0) listener(events);
    }
  };

  void (async () => {
    while (isSubscribed) {
      await consumeStream().catch(() => messages?.stop());
      await delay(RETRY_DELAY_MS, undefined, { ref: false });
    }
  })();

  return () => {
    isSubscribed = false;
    messages?.stop();
  };
}

/** Skips a corrupt commit, which the source's owner and `verify` report. */
function tryDecodeEvents(subject: string, { events }: Commit): Event[] {
  const source = decodeSubjectToken(subject.split(".").at(-1) as string);
  try {
    return events.map((stored) => decodeEvent(source, stored));
  } catch {
    return [];
  }
}
