import type { IncomingMessage } from "node:http";
import { type Answer, refuse, succeed } from "../events/refusal.js";

const MAX_BODY_BYTES = 64 * 1024;
const UTF8 = new TextDecoder("utf-8", { fatal: true });

/** Returns the parsed body, or `undefined` data if the body is empty. */
export async function readJsonBody(incoming: IncomingMessage): Promise<Answer<unknown>> {
  const contentLength = Number(incoming.headers["content-length"] ?? 0);
  const bytes = contentLength > MAX_BODY_BYTES ? undefined : await readBoundedBody(incoming);
  if (bytes === "aborted") return refuse("bad_arguments", "The connection closed before the body was complete.");
  if (!bytes) return refuse("too_large", `The body is over ${MAX_BODY_BYTES} bytes, the most allowed.`);
  if (bytes.length === 0) return succeed(undefined);

  if (!/^application\/json\s*(;|$)/i.test(incoming.headers["content-type"] ?? "")) {
    return refuse("content_type", "The body must be sent as Content-Type: application/json.");
  }
  try {
    return succeed(JSON.parse(UTF8.decode(bytes)));
  } catch {
    return refuse("bad_arguments", "The body is not valid JSON in UTF-8.");
  }
}

/** Discards input over `MAX_BODY_BYTES` but keeps the connection open, so that the client receives the refusal. */
function readBoundedBody(incoming: IncomingMessage): Promise<Buffer | "aborted" | undefined> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;

    incoming.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_BODY_BYTES) resolve(undefined);
      else chunks.push(chunk);
    });
    incoming.on("end", () => resolve(Buffer.concat(chunks)));
    incoming.on("error", () => resolve("aborted"));
  });
}
