import { randomUUID } from "node:crypto";
import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import type { Gate } from "../bridge/gate.js";
import type { Identity } from "../events/values.js";
import { createToolServer } from "./server.js";
import { callTool, listTools, toToolResult } from "./tools.js";

const SESSION_HEADER = "mcp-session-id";

export type McpHandler = (request: Request, by: Identity, body: unknown) => Promise<Response>;

/** The fields that are read before the SDK has validated the message. */
interface RawMessage {
  id?: unknown;
  method?: unknown;
  params?: { arguments?: unknown; requestId?: unknown; _meta?: { progressToken?: unknown } };
}

/** Serves the tools over stateless Streamable HTTP, for every protocol revision that the SDK supports. */
export function createMcpHttpHandler(gate: Gate): McpHandler {
  const createServer = (by: Identity, registerCall?: () => Disposable) =>
    createToolServer(
      () => listTools(gate.maxCapability),
      async (name, input, signal) => {
        using _registration = registerCall?.();
        return toToolResult(await callTool(gate, by, name, input, signal));
      },
    );
  const handler = createMcpHandler(({ authInfo }) => createServer(authInfo?.extra as Identity));
  const runningCalls = new Set<{ key: string; cancel(): void }>();

  /**
   * For the 2025 revisions, the SDK by default opens an event stream per request and rejects clients that do not
   * accept one, such as agents without an SDK. So the response is JSON unless the client asks for progress.
   */
  async function handleLegacyRequest(request: Request, by: Identity, message: RawMessage): Promise<Response> {
    const { id, method, params } = message;
    // A cancellation is a separate request. The session id, which is not stored, tells one token's clients apart.
    const buildKey = (requestId: unknown) =>
      `${by.id} ${request.headers.get(SESSION_HEADER)} ${typeof requestId === "object" ? "" : JSON.stringify(requestId)}`;
    if (method === "notifications/cancelled") {
      const key = buildKey(params?.requestId);
      const matches = [...runningCalls].filter((call) => call.key === key);
      if (matches.length === 1) matches[0]?.cancel();
    }

    const isStreamed =
      params?._meta?.progressToken !== undefined && request.headers.get("accept")?.includes("text/event-stream");
    request.headers.set("accept", "application/json, text/event-stream");
    const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: !isStreamed });
    const cancelled = Promise.withResolvers<Response>();
    /** Aborts the handler's signal, and ends the HTTP response without a JSON-RPC one, as MCP requires. */
    const cancel = () => {
      void transport.close();
      cancelled.resolve(new Response(null, { status: 202 }));
    };
    const registerCall = () => {
      const call = { key: buildKey(id), cancel };
      runningCalls.add(call);
      if (request.signal.aborted) cancel();
      else request.signal.addEventListener("abort", cancel);
      return { [Symbol.dispose]: () => runningCalls.delete(call) };
    };

    await createServer(by, registerCall).connect(transport);
    const response = await Promise.race([transport.handleRequest(request, { parsedBody: message }), cancelled.promise]);
    if (method === "initialize") response.headers.set(SESSION_HEADER, randomUUID());
    return response;
  }

  return async (request, by, parsedBody) => {
    const message = parsedBody as RawMessage | null;
    // The SDK refuses null, which some clients send for a tool without arguments.
    if (message?.params?.arguments === null) delete message.params.arguments;

    if (message?.method !== undefined && request.method === "POST" && (await isLegacyRequest(request, message))) {
      return handleLegacyRequest(request, by, message);
    }
    return handler.fetch(request, { parsedBody, authInfo: { token: "", clientId: by.id, scopes: [], extra: by } });
  };
}
