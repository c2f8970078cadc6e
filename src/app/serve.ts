import { type Logger, pino } from "pino";
import { createApp } from "../api/app.js";
import { type Listener, type ListenOptions, listen } from "../api/listen.js";
import { FallbackTokenStore } from "../identity/fallback-token-store.js";
import type { TokenStore } from "../identity/tokens.js";
import { createMcpHttpHandler } from "../mcp/http.js";
import { createMonitoringApp } from "./monitoring.js";
import { createQueryService } from "./query-threads.js";
import type { RunningCell } from "./running-cell.js";

export interface ServeOptions extends Partial<ListenOptions> {
  tokens: TokenStore;
  logger?: Logger;
}

/** Serves MCP, `/v1` and the console on one port: by default a free one on loopback. */
export function serveCell(running: RunningCell, options: ServeOptions): Promise<Listener> {
  const { cell, gate, vitals } = running;
  const { tokens, logger = pino({ enabled: false }), host = "127.0.0.1", port = 0, tls, publicUrl } = options;

  const access = { tokens: new FallbackTokenStore(tokens), anonymous_agents: cell.anonymous_agents, publicUrl };
  const monitoring = createMonitoringApp(vitals, access);
  const queries = createQueryService(running);
  const app = createApp({ gate, mcp: createMcpHttpHandler(gate), access, logger, queries, monitoring });
  return listen(app, { host, port, tls, publicUrl, ownsProcess: options.ownsProcess });
}
