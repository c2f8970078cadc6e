import { fileURLToPath } from "node:url";
import type { RunningCell } from "../../app/running-cell.js";
import { isSameActor } from "../../events/actors.js";
import { type Identity, toIdentifier } from "../../events/values.js";
import { createSignInLink, LIFETIME_S } from "../../identity/console-credentials.js";
import { addToken, identityOf, type TokenStore } from "../../identity/tokens.js";

/** Derives an identity from the login name. */
export function getLocalPerson(): Identity {
  return identityOf(`person:${toIdentifier(process.env.USER || process.env.USERNAME || "operator").slice(0, 50)}`);
}

/** Returns the start-up message of `up`. If `tokens` is empty, adds a person's and an agent's token. */
export async function createWelcomeMessage({ gate }: RunningCell, url: string, tokens: TokenStore, storeFlag: string) {
  const person = getLocalPerson();
  const status = await gate.status(person);
  const sources = (status.ok ? status.data.sources : []).map(
    ({ id, model_id, capability, state, unattended, stops }) => {
      const stop = stops[0] ? `: ${stops[0].message} \`holdpoint clear\` releases it.` : "";
      return `  ${id} (${model_id}, ${capability}${unattended ? ", UNATTENDED" : ""}) is ${state}${stop}`;
    },
  );

  const header = [`Holdpoint is up at ${url} (simulation only)`, ...sources, ""];
  const footer = `More tokens: holdpoint token add person:NAME ${storeFlag}   (or agent:NAME)`;
  const hasTokens = (await tokens.entries()).some(([, { pass }]) => !pass);
  if (hasTokens) return [...header, ...(await createConsoleLinkMessage(url, tokens, person)), footer];

  const personToken = await addToken(tokens, person);
  const agentToken = await addToken(tokens, identityOf("agent:assistant"));
  const http = { type: "http", url: `${url}/mcp`, headers: { Authorization: `Bearer ${agentToken}` } };
  const stdio = {
    command: process.execPath,
    args: [fileURLToPath(new URL("../main.js", import.meta.url)), "mcp"],
    env: { HOLDPOINT_URL: url, HOLDPOINT_TOKEN: agentToken },
  };

  return [
    ...header,
    ...(await createConsoleLinkMessage(url, tokens, person)),
    "These two tokens are new, and are shown only this once. Keep yours away from the agent.",
    "",
    `To sign in as ${person.id}, in another terminal:`,
    `  ${formatSignInCommand(url, personToken)}`,
    "  holdpoint pending",
    "",
    "To connect an agent as agent:assistant, paste this into its MCP client's settings:",
    `  ${JSON.stringify({ mcpServers: { holdpoint: http } })}`,
    "or, for a client that speaks only stdio:",
    `  ${JSON.stringify({ mcpServers: { holdpoint: stdio } })}`,
    "",
    footer,
  ];
}

export function formatSignInCommand(url: string, token: string): string {
  return process.platform === "win32"
    ? `$env:HOLDPOINT_URL="${url}"; $env:HOLDPOINT_TOKEN="${token}"`
    : `export HOLDPOINT_URL=${url} HOLDPOINT_TOKEN=${token}`;
}

/** If `person` has a token, creates a sign-in link with that token's role. */
async function createConsoleLinkMessage(url: string, tokens: TokenStore, person: Identity): Promise<string[]> {
  const [token_sha256, record] =
    (await tokens.entries()).find(([, { id, pass }]) => !pass && isSameActor(id, person.id)) ?? [];
  if (!token_sha256 || !record) return [`Open the console at ${url}, and sign in with a person's token.`, ""];

  const link = await createSignInLink(tokens, url, { by: { id: record.id, role: record.role }, token_sha256 });
  return [
    `Open the console as ${record.id} (the link works once, within ${LIFETIME_S.link / 60} minutes):`,
    `  ${link.url}`,
    "",
  ];
}
