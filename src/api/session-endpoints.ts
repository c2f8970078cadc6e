import { sha256 } from "../events/digest.js";
import { refuse, succeed } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import {
  addCredential,
  createSignInLink,
  generateSecret,
  LIFETIME_S,
  redeemSignInLink,
  removeCredential,
} from "../identity/console-credentials.js";
import { findTokenOwner } from "../identity/tokens.js";
import { Session, SignInLink, SignInReply, SignInRequest, SignOutReply } from "../protocol/session.js";
import { getBearerToken } from "./access.js";
import { type Endpoint, type EndpointContext, parseInput } from "./endpoint.js";
import { createResponse } from "./response.js";
import { buildSessionSecret, getSessionSecret, serializeSessionCookie } from "./session-cookie.js";

export const SESSION_ENDPOINTS: Endpoint[] = [
  {
    method: "GET",
    path: "/v1/session",
    name: "session",
    summary: "Who is signed in",
    outputSchema: Session,
    serve: async (context, _, by) => createResponse(succeed(buildSession(context, by))),
  },
  {
    method: "POST",
    path: "/v1/session",
    name: "signIn",
    summary: "Sign a browser in, with a person's token or a one-time link's code",
    inputSchema: SignInRequest,
    outputSchema: SignInReply,
    isPublic: true,
    serve: signIn,
  },
  {
    method: "DELETE",
    path: "/v1/session",
    name: "signOut",
    summary: "End this browser's session",
    outputSchema: SignOutReply,
    async serve({ access, incoming }) {
      const secret = getSessionSecret(incoming);
      if (secret) await removeCredential(access.tokens, "session", secret);
      return createResponse(succeed({ signed_out: true }), { "set-cookie": serializeSessionCookie(incoming, "", 0) });
    },
  },
  {
    method: "POST",
    path: "/v1/sign-in-links",
    name: "signInLink",
    summary: "Make a one-time link that signs a browser in as you",
    outputSchema: SignInLink,
    async serve({ access, incoming }, _, by) {
      // A session that could create links could renew itself indefinitely.
      const token = getBearerToken(incoming);
      if (!token) return refuse("forbidden", "Only a token can make a sign-in link.");

      const scheme = "encrypted" in incoming.socket ? "https" : "http";
      const origin = access.publicUrl?.origin ?? `${scheme}://${incoming.headers.host}`;
      const owner = { by, token_sha256: sha256(token) };
      return requirePerson(by) ?? createResponse(succeed(await createSignInLink(access.tokens, origin, owner)));
    },
  },
];

async function signIn(context: EndpointContext, input: unknown) {
  const args = parseInput(SignInRequest, input);
  if (!args.ok) return args;

  const { tokens } = context.access;
  const { token, code = "" } = args.data;
  const owner = token ? findTokenOwner(tokens, sha256(token)) : await redeemSignInLink(tokens, code);
  if (!owner) {
    const invalidLinkMessage = "That link has been used or has expired. `holdpoint console` prints a new one.";
    return refuse("unauthorized", token ? "That token is unknown or has been revoked." : invalidLinkMessage);
  }

  const forbidden = requirePerson(owner.by);
  if (forbidden) return forbidden;

  const [cookie, key] = [generateSecret(), generateSecret()];
  await addCredential(tokens, "session", buildSessionSecret(cookie, key), owner);
  const headers = { "set-cookie": serializeSessionCookie(context.incoming, cookie, LIFETIME_S.session) };
  return createResponse(succeed({ ...buildSession(context, owner.by), key }), headers);
}

function requirePerson({ id }: Identity) {
  return id.startsWith("person:") ? undefined : refuse("forbidden", `The console is for people, and ${id} is not one.`);
}

function buildSession({ gate, queries }: EndpointContext, you: Identity): Session {
  return { you, org_id: gate.org, read_only: queries.readOnly };
}
