import { type CallToolResult, Server, type ServerContext, type Tool } from "@modelcontextprotocol/server";
import { HOLDPOINT_VERSION } from "../events/version.js";
import { INSTRUCTIONS } from "./tools.js";

const PROGRESS_INTERVAL_S = 1;

/** `signal` aborts when the client cancels the call or disconnects. */
type CallTool = (name: string, input: object, signal: AbortSignal) => Promise<CallToolResult>;

/** Uses the SDK's low-level server, because `McpServer` rejects invalid calls before the gate can record them. */
export function createToolServer(listTools: () => Promise<Tool[]> | Tool[], callTool: CallTool): Server {
  const info = { name: "holdpoint", version: HOLDPOINT_VERSION };
  const server = new Server(info, { capabilities: { tools: {} }, instructions: INSTRUCTIONS });

  server.setRequestHandler("tools/list", async () => ({ tools: await listTools() }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    using _timer = startProgressTimer(mcpReq);
    return await callTool(params.name, params.arguments ?? {}, mcpReq.signal);
  });
  return server;
}

/** Reports the elapsed seconds to a client that asked for progress, so that it can reset its timeout. */
function startProgressTimer({ _meta, notify }: ServerContext["mcpReq"]): Disposable | undefined {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return undefined;

  let progress = 0;
  return setInterval(() => {
    progress += PROGRESS_INTERVAL_S;
    // A send fails only after a disconnect, which also aborts the call.
    notify({ method: "notifications/progress", params: { progressToken, progress } }).catch(() => {});
  }, PROGRESS_INTERVAL_S * 1000);
}
