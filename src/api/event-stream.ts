import { once } from "node:events";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { refuse } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import { StreamMessage, StreamQuery } from "../protocol/session.js";
import { EventFollower } from "../queries/event-follower.js";
import { authenticateRequest } from "./access.js";
import { type Endpoint, type EndpointContext, parseInput } from "./endpoint.js";
import { buildHeaders } from "./response.js";

export const MAX_STREAMS_PER_IDENTITY = 32;
const HEARTBEAT_INTERVAL_MS = 1000;
const HEAD_REFRESH_INTERVAL_MS = 5000;
const SSE_MEDIA_TYPE = "text/event-stream";

const streamCounts = new Map<string, number>();

export const EVENT_STREAM_ENDPOINT: Endpoint = {
  method: "GET",
  path: "/v1/events",
  name: "events",
  summary: "Every event as it is recorded, as server-sent events whose ids are cursors",
  inputSchema: StreamQuery,
  outputSchema: StreamMessage,
  mediaType: SSE_MEDIA_TYPE,

  async serve(context, input, by) {
    const lastEventId = context.incoming.headers["last-event-id"];
    const query = parseInput(StreamQuery, { ...(input as object), ...(lastEventId && { cursor: lastEventId }) });
    if (!query.ok) return query;

    try {
      if (adjustStreamCount(by, 1) > MAX_STREAMS_PER_IDENTITY) {
        return refuse("overloaded", `You have ${MAX_STREAMS_PER_IDENTITY} streams open already, the most allowed.`);
      }
      const follower = await EventFollower.open(context.queries, query.data.cursor);
      if (!follower.ok) return follower;

      await writeEventStream(context, follower.data, query.data.omit?.split(",") ?? []);
      return RESPONSE_ALREADY_SENT;
    } finally {
      adjustStreamCount(by, -1);
    }
  },
};

/** Returns when the client disconnects, its credential becomes invalid or the log fails. */
async function writeEventStream(context: EndpointContext, follower: EventFollower, omit: string[]): Promise<void> {
  const { outgoing } = context;
  const disconnect = new AbortController();
  outgoing.once("close", () => {
    disconnect.abort();
    follower.close();
  });
  outgoing.writeHead(200, buildHeaders(SSE_MEDIA_TYPE, { "x-accel-buffering": "no" }));

  try {
    for await (const text of generateMessages(context, follower, omit)) {
      if (!outgoing.write(text)) await once(outgoing, "drain", disconnect);
    }
  } catch {
    outgoing.destroy();
  } finally {
    follower.close();
    outgoing.end();
  }
}

async function* generateMessages(context: EndpointContext, follower: EventFollower, omit: string[]) {
  const { incoming, outgoing, access } = context;
  let lastSentMs = Number.NEGATIVE_INFINITY;
  let lastRefreshMs = performance.now();

  while (!outgoing.destroyed) {
    const batch = await follower.takeEvents(lastSentMs + HEARTBEAT_INTERVAL_MS - performance.now());
    const events = batch.events.filter(({ type }) => !omit.includes(type));
    if (events.length === 0 && performance.now() < lastSentMs + HEARTBEAT_INTERVAL_MS) continue;
    if (!authenticateRequest(incoming, access, "v1").ok) return;

    lastSentMs = performance.now();
    yield `id: ${batch.cursor}\ndata: ${JSON.stringify({ now: Date.now(), events } satisfies StreamMessage)}\n\n`;

    if (lastSentMs < lastRefreshMs + HEAD_REFRESH_INTERVAL_MS) continue;
    lastRefreshMs = lastSentMs;
    await follower.refreshHeads();
  }
}

function adjustStreamCount({ id }: Identity, delta: number): number {
  const count = (streamCounts.get(id) ?? 0) + delta;
  if (count > 0) streamCounts.set(id, count);
  else streamCounts.delete(id);
  return count;
}
