import type { IncomingMessage } from "node:http";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import { findCredentialOwner } from "../identity/console-credentials.js";
import { isLoopback } from "../identity/loopback.js";
import { ANONYMOUS_AGENT, authenticateToken, type TokenStore } from "../identity/tokens.js";
import { getSessionSecret } from "./session-cookie.js";

export interface AccessConfig {
  tokens: TokenStore;
  anonymous_agents: boolean;
  /** The origin that remote clients use. Undefined for a loopback-only server. */
  publicUrl?: URL;
}

/** Rejects cross-origin requests and DNS rebinding. */
export function checkHostAndOrigin({ headers }: IncomingMessage, { publicUrl }: AccessConfig): Refused | undefined {
  const host = (headers.host ?? "").toLowerCase();
  const hostname = host.replace(/:\d+$/, "");
  if (!isLoopback(hostname) && hostname !== publicUrl?.hostname) {
    return refuse("host", "The Host header names neither this machine's loopback address nor its public URL.");
  }

  const localOrigins = [`http://${host}`, `https://${host}`].filter(() => isLoopback(hostname));
  if (headers.origin === undefined || [...localOrigins, publicUrl?.origin].includes(headers.origin)) return undefined;
  return refuse("origin", "Requests from a page of another origin are refused.");
}

export function getBearerToken({ headers }: IncomingMessage): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
}

export function authenticateRequest(
  incoming: IncomingMessage,
  access: AccessConfig,
  transport: "mcp" | "v1",
): Answer<Identity> {
  const { authorization } = incoming.headers;

  if (authorization === undefined) {
    const secret = transport === "v1" ? getSessionSecret(incoming) : undefined;
    if (secret !== undefined) {
      const person = findCredentialOwner(access.tokens, "session", secret)?.by;
      return person ? succeed(person) : refuse("unauthorized", "Your session has ended. Sign in again.");
    }

    // Behind a proxy, every `remoteAddress` is loopback.
    const isLocalCaller = !access.publicUrl && isLoopback(incoming.socket.remoteAddress ?? "");
    if (transport === "mcp" && access.anonymous_agents && isLocalCaller) return succeed(ANONYMOUS_AGENT);
    return refuse("unauthorized", "Send a token as `Authorization: Bearer TOKEN`. `holdpoint token add` makes one.");
  }

  const token = getBearerToken(incoming);
  const identity = token === undefined ? undefined : authenticateToken(access.tokens, token);
  return identity ? succeed(identity) : refuse("unauthorized", "That token is unknown or has been revoked.");
}
