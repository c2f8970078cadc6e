import { readFile } from "node:fs/promises";
import { getMimeType } from "hono/utils/mime";
import { refuse } from "../events/refusal.js";
import { buildHeaders, createResponse } from "./response.js";

const ASSET_DIRECTORY = new URL("dist/console/", import.meta.resolve("holdpoint/package.json"));

/** Allows only same-origin resources and connections, and forbids DOM injection sinks and framing. */
const SECURITY_HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
    ...["base-uri", "form-action", "frame-ancestors"].map((directive) => `${directive} 'none'`),
    "require-trusted-types-for 'script'",
  ].join("; "),
  "x-frame-options": "DENY",
  "referrer-policy": "same-origin",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
};

/** Assets contain no cell data, so they are served without authentication. */
export async function serveConsoleAsset(name: string): Promise<Response> {
  const bytes = await readFile(new URL(name, ASSET_DIRECTORY)).catch(() => undefined);
  if (!bytes) return createResponse(refuse("not_found", "The console has no such file. `npm run build` builds it."));
  return new Response(bytes, { headers: buildHeaders(getMimeType(name) ?? "text/plain", SECURITY_HEADERS) });
}
