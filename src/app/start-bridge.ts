import type { Cell } from "../cell/cell.js";
import { AgentClient } from "../client/agent-client.js";
import { OperatorClient } from "../client/operator-client.js";
import { MemoryTokenStore } from "../identity/memory-token-store.js";
import { addToken, identityOf } from "../identity/tokens.js";
import { type CellOptions, openCell } from "./open-cell.js";
import type { RunningCell } from "./running-cell.js";
import { serveCell } from "./serve.js";

export interface Bridge extends RunningCell {
  /** Where `/mcp`, `/v1` and the console are served: a free port on loopback. */
  url: string;
  /** Creates a token that is valid until the bridge is closed. */
  token(id: string, role?: "approver" | "viewer"): Promise<string>;
  agent(id: `agent:${string}`): Promise<AgentClient>;
  operator(id: `${"person" | "script"}:${string}`, role?: "approver" | "viewer"): Promise<OperatorClient>;
}

/** Runs a cell in this process and serves it over HTTP, with factories for authenticated clients. */
export async function startBridge(cell: Cell | string, options: CellOptions = {}): Promise<Bridge> {
  const running = await openCell(cell, options);
  const tokens = new MemoryTokenStore();
  const listener = await serveCell(running, { tokens }).catch(async (error) => {
    await running.close();
    throw error;
  });

  const { url } = listener;
  const createToken: Bridge["token"] = async (id, role) => addToken(tokens, identityOf(id, role));
  let closing: Promise<void> | undefined;

  return {
    ...running,
    url,
    token: createToken,
    agent: async (id) => new AgentClient({ url, token: await createToken(id) }),
    operator: async (id, role) => new OperatorClient({ url, token: await createToken(id, role) }),
    // The listener closes last, so that stops are served until every machine is held.
    close: () => (closing ??= running.close().finally(listener.close)),
  };
}
