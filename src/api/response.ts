import { type Answer, REFUSAL_STATUS, type Refused } from "../events/refusal.js";

export const JSON_MEDIA_TYPE = "application/json";

const JSON_RPC_PARSE_ERROR = -32700;
const JSON_RPC_INVALID_REQUEST = -32600;

const jsonCache = new WeakMap<object, string>();

export function createResponse(answer: Answer<unknown>, extraHeaders?: Record<string, string>): Response {
  if (answer.ok)
    return new Response(serializeReply(answer.data), { headers: buildHeaders(JSON_MEDIA_TYPE, extraHeaders) });

  const status = REFUSAL_STATUS[answer.error.code];
  const headers = buildHeaders(JSON_MEDIA_TYPE, status === 401 ? { "www-authenticate": "Bearer" } : undefined);
  return new Response(JSON.stringify({ error: answer.error }), { status, headers });
}

/** Reports a body that could not be read, so the request's id is unknown. The refusal is the error's `data`. */
export function createJsonRpcErrorResponse({ error }: Refused): Response {
  const code = error.code === "bad_arguments" ? JSON_RPC_PARSE_ERROR : JSON_RPC_INVALID_REQUEST;
  const body = { jsonrpc: "2.0", id: null, error: { code, message: error.message, data: error } };
  return Response.json(body, { status: REFUSAL_STATUS[error.code], headers: buildHeaders(JSON_MEDIA_TYPE) });
}

/** The gate reuses frozen replies, so their JSON is cached. */
function serializeReply(data: unknown): string {
  if (typeof data !== "object" || data === null || !Object.isFrozen(data)) return JSON.stringify(data);
  return jsonCache.getOrInsertComputed(data, JSON.stringify);
}

export function buildHeaders(type: string, extraHeaders?: Record<string, string>): Record<string, string> {
  return { "content-type": type, "cache-control": "no-store", "x-content-type-options": "nosniff", ...extraHeaders };
}
