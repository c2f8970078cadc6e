/** Sign-in links and console sessions. They are in the token store, so revocation applies on every node. */
import { randomBytes } from "node:crypto";
import { sha256 } from "../events/digest.js";
import type { Identity } from "../events/values.js";
import { findTokenOwner, type TokenStore } from "./tokens.js";

export const LIFETIME_S = { link: 10 * 60, session: 7 * 24 * 3600 };
export const MAX_CREDENTIALS_PER_PERSON = 20;

export type CredentialKind = keyof typeof LIFETIME_S;

/** `token_sha256` identifies the token that the credential derives from. */
export interface CredentialOwner {
  by: Identity;
  token_sha256: string;
}

export function generateSecret(): string {
  return randomBytes(24).toString("base64url");
}

/** Returns the expiry time, in epoch seconds. */
export async function addCredential(
  store: TokenStore,
  kind: CredentialKind,
  secret: string,
  { by, token_sha256 }: CredentialOwner,
): Promise<number> {
  // A store that cannot be written must not prevent a sign-in. The next one evicts again.
  await evictCredentials(store, kind, by).catch(() => {});

  const expires_at = Math.floor(Date.now() / 1000) + LIFETIME_S[kind];
  const pass = { kind, expires_at, token_sha256 };
  await store.put(hashSecret(kind, secret), { ...by, created_at: new Date().toISOString(), pass });
  return expires_at;
}

export function findCredentialOwner(
  store: TokenStore,
  kind: CredentialKind,
  secret: string,
): CredentialOwner | undefined {
  const pass = store.find(hashSecret(kind, secret))?.pass;
  return pass && !hasExpired(pass) ? findTokenOwner(store, pass.token_sha256) : undefined;
}

export function removeCredential(store: TokenStore, kind: CredentialKind, secret: string): Promise<boolean> {
  return store.remove(hashSecret(kind, secret));
}

/** The code is in the URL fragment, which servers and link previews do not receive. */
export async function createSignInLink(store: TokenStore, origin: string, owner: CredentialOwner) {
  const code = generateSecret();
  return { url: `${origin}/#/sign-in/${code}`, expires_at: await addCredential(store, "link", code, owner) };
}

export async function redeemSignInLink(store: TokenStore, code: string): Promise<CredentialOwner | undefined> {
  const owner = findCredentialOwner(store, "link", code);
  return owner && (await removeCredential(store, "link", code)) ? owner : undefined;
}

function hashSecret(kind: CredentialKind, secret: string): string {
  return sha256(`${kind} ${secret}`);
}

function hasExpired({ expires_at }: { expires_at: number }): boolean {
  return expires_at * 1000 <= Date.now();
}

async function evictCredentials(store: TokenStore, kind: CredentialKind, { id }: Identity): Promise<void> {
  const entries = await store.entries();
  const expired = entries.filter(([, { pass }]) => pass && hasExpired(pass));
  const oldest = entries
    .filter(([, record]) => record.id === id && record.pass?.kind === kind)
    .sort(([, a], [, b]) => b.created_at.localeCompare(a.created_at))
    .slice(MAX_CREDENTIALS_PER_PERSON - 1);

  for (const [hash] of [...expired, ...oldest]) await store.remove(hash);
}
