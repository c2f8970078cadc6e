/**
 * A session secret consists of an HttpOnly cookie and a key that the page sends in a header. Browsers send the
 * cookie to every port of its host but scope the key to one origin, so neither another site nor another local
 * server, such as one that an agent started, can use the session.
 */
import type { IncomingMessage } from "node:http";
import { parse, serialize } from "hono/utils/cookie";
import { SESSION_KEY_HEADER } from "../client/operator-client.js";

export function buildSessionSecret(cookie: string, key: string): string {
  return `${cookie} ${key}`;
}

export function getSessionSecret(incoming: IncomingMessage): string | undefined {
  const name = getCookieName(incoming);
  const cookie = parse(incoming.headers.cookie ?? "", name)[name];
  const key = incoming.headers[SESSION_KEY_HEADER];
  return cookie && typeof key === "string" ? buildSessionSecret(cookie, key) : undefined;
}

export function serializeSessionCookie(incoming: IncomingMessage, value: string, maxAge: number): string {
  const secure = incoming.headers.origin?.startsWith("https:") || "encrypted" in incoming.socket;
  return serialize(getCookieName(incoming), value, { httpOnly: true, sameSite: "Strict", path: "/v1", secure, maxAge });
}

/** Includes the port, so that consoles on one host do not overwrite each other's cookie. */
function getCookieName({ headers }: IncomingMessage): string {
  return `holdpoint${/:(\d+)$/.exec(headers.host ?? "")?.[1] ?? ""}`;
}
