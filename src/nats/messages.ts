/** JSON messages over core NATS. One that exceeds the broker's `max_payload` is sent in parts. */
import { headers, type Msg, type NatsConnection, nuid } from "@nats-io/transport-node";
import { LRUCache } from "lru-cache";
import { tryParseJson } from "../events/json.js";
import { NatsError } from "./address.js";

/** Its value is `MESSAGE_ID INDEX COUNT`. */
const PART_HEADER = "Holdpoint-Part";
/** `max_payload` includes a message's headers. */
const HEADER_BYTES = 256;
/** Below a server's default `max_pending`, past which it disconnects the subscriber. */
const MAX_MESSAGE_BYTES = 48 * 2 ** 20;
const MAX_INCOMPLETE_MESSAGES = 16;

export type Publisher = Pick<NatsConnection, "publish" | "info">;

/** The size of the largest body that the connected server accepts in one message. */
export function getMaxBodyBytes({ info }: Pick<NatsConnection, "info">): number {
  return (info?.max_payload ?? 65_536) - HEADER_BYTES;
}

export function splitBytes(bytes: Uint8Array, partBytes: number): Uint8Array[] {
  const length = Math.ceil(bytes.length / partBytes);
  return Array.from({ length }, (_, index) => bytes.subarray(index * partBytes, (index + 1) * partBytes));
}

/** Delivers at most once. Throws if `json` exceeds `MAX_MESSAGE_BYTES` or the connection is closed. */
export function publishJson(connection: Publisher, subject: string, json: string, reply?: string): void {
  const bytes = Buffer.from(json);
  if (bytes.length > MAX_MESSAGE_BYTES) {
    throw new NatsError(`the message has ${bytes.length} bytes; expected at most ${MAX_MESSAGE_BYTES}`);
  }

  const parts = splitBytes(bytes, getMaxBodyBytes(connection));
  if (parts.length === 1) return void connection.publish(subject, bytes, { reply });

  const messageId = nuid.next();
  for (const [index, part] of parts.entries()) {
    const partHeaders = headers();
    partHeaders.set(PART_HEADER, `${messageId} ${index} ${parts.length}`);
    connection.publish(subject, part, { reply, headers: partHeaders });
  }
}

/** Reassembles one subscription's messages in bounded memory. A message that lacks a part is never completed. */
export class MessageAssembler {
  private incomplete: LRUCache<string, Uint8Array[]> | undefined;

  /** Returns the JSON text of the message that `part` completes. */
  addPart(part: Msg): string | undefined {
    const header = part.headers?.get(PART_HEADER);
    if (!header) return part.string();

    this.incomplete ??= new LRUCache({
      max: MAX_INCOMPLETE_MESSAGES,
      maxSize: MAX_MESSAGE_BYTES,
      sizeCalculation: (parts) => parts.reduce((sum, { length }) => sum + length, 1),
    });
    const [messageId = "", index, count] = header.split(" ");
    const parts = [...(this.incomplete.get(messageId) ?? []), part.data];
    this.incomplete.delete(messageId);

    if (Number(index) !== parts.length - 1) return undefined;
    if (Number(count) === parts.length) return Buffer.concat(parts).toString();
    this.incomplete.set(messageId, parts);
    return undefined;
  }
}

/** Returns a function that unsubscribes. `body` is undefined if the message is not JSON. */
export function subscribeJson(
  connection: NatsConnection,
  subject: string,
  listener: (body: unknown, message: Msg) => void,
): () => void {
  const assembler = new MessageAssembler();
  const subscription = connection.subscribe(subject, {
    callback: (error, message) => {
      // `watchConnection` reports a subscription's error.
      const json = error ? undefined : assembler.addPart(message);
      if (json !== undefined) listener(tryParseJson(json), message);
    },
  });
  return () => subscription.unsubscribe();
}
