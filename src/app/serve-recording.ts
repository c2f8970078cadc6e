import { pino } from "pino";
import { createApp } from "../api/app.js";
import { listen } from "../api/listen.js";
import { createResponse } from "../api/response.js";
import { Gate } from "../bridge/gate.js";
import type { Cell } from "../cell/cell.js";
import { sha256 } from "../events/digest.js";
import { refuse } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import { createSignInLink } from "../identity/console-credentials.js";
import { MemoryTokenStore } from "../identity/memory-token-store.js";
import { addToken } from "../identity/tokens.js";
import { BundleReader } from "../log/bundle/bundle-reader.js";
import type { LogReader } from "../log/log.js";
import { openRecordedSource } from "../queries/recorded-source.js";
import { createQueryService } from "./query-threads.js";
import { UsageError } from "./usage-error.js";

/**
 * Serves `log` read-only in the console, on loopback, with the adapter modules of `cell`.
 * `url` is a one-time sign-in link for `person`.
 */
export async function serveRecording(log: LogReader, person: Identity, port = 0, cell?: Cell) {
  const recorded = await Promise.all((await log.listSources()).map(({ id }) => openRecordedSource(log, id)));
  const sources = recorded.filter((source) => source !== undefined);
  if (!sources[0]) throw new UsageError("This log is empty, so there is nothing to view.");

  const tokens = new MemoryTokenStore();
  const app = createApp({
    gate: new Gate(sources[0].setup.org, sources),
    mcp: async () => createResponse(refuse("not_found", "A recording has no tools.")),
    access: { tokens, anonymous_agents: false },
    queries: { ...createQueryService({ log, subscribe: () => () => {}, ...(cell && { cell }) }), readOnly: true },
    logger: pino({ level: "error" }, pino.destination(2)),
  });

  const listener = await listen(app, { host: "127.0.0.1", port });
  const by = { ...person, role: "viewer" as const };
  const link = await createSignInLink(tokens, listener.url, { by, token_sha256: sha256(await addToken(tokens, by)) });
  const proposalId = log instanceof BundleReader ? log.manifest.proposal_id : undefined;
  return { url: `${link.url}/history${proposalId ? `/${proposalId}` : ""}`, [Symbol.asyncDispose]: listener.close };
}
