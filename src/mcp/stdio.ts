import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { AgentClient } from "../client/agent-client.js";
import { RefusedError } from "../client/operator-client.js";
import { type Refused, refuse } from "../events/refusal.js";
import { sanitizeText } from "../events/values.js";
import { createToolServer } from "./server.js";
import { listTools, toToolResult } from "./tools.js";

/** Proxies the tools from stdio to the server at `url`, which may start later or restart. */
export function serveMcpOverStdio(url: string, token: string | undefined): void {
  const bridge = new AgentClient({ url, token });

  const createErrorHandler =
    <Result>(buildFallback: (refusal: Refused) => Result, signal?: AbortSignal) =>
    (error: Error) => {
      signal?.throwIfAborted();
      const refusal = convertErrorToRefusal(url, error);
      process.stderr.write(`${refusal.error.message}\n`);
      return buildFallback(refusal);
    };

  serveStdio(() =>
    createToolServer(
      () => bridge.listTools().catch(createErrorHandler(() => listTools("control"))),
      (name, input, signal) => bridge.callTool(name, input, signal).catch(createErrorHandler(toToolResult, signal)),
    ),
  );
}

function convertErrorToRefusal(url: string, error: Error): Refused {
  if (!(error instanceof RefusedError))
    return refuse("offline", `${sanitizeText(error.message)} Ask a person to check it.`);
  if (error.code !== "unauthorized") return refuse(error.code, error.message);
  const message = `The Holdpoint bridge at ${url} does not accept HOLDPOINT_TOKEN. Ask a person for one.`;
  return refuse("unauthorized", message);
}
