import { randomBytes } from "node:crypto";
import { z } from "zod";
import { sha256 } from "../events/digest.js";
import { ActorId, Identity, Sha256, sanitizeText } from "../events/values.js";

export const TokenRecord = z.strictObject({
  ...Identity.shape,
  created_at: z.string(),
  /** Set for a sign-in link or session, which is valid only while the token `token_sha256` is. */
  pass: z.strictObject({ kind: z.enum(["link", "session"]), expires_at: z.number(), token_sha256: Sha256 }).optional(),
});
export type TokenRecord = z.infer<typeof TokenRecord>;

/** Maps token SHA-256 hashes to identities. It never receives a plaintext token. */
export interface TokenStore {
  /** Synchronous, so that authenticating a stop never waits. */
  find(hash: string): TokenRecord | undefined;
  put(hash: string, record: TokenRecord): Promise<void>;
  /** Of concurrent calls in any processes, at most one resolves with true. */
  remove(hash: string): Promise<boolean>;
  entries(): Promise<[hash: string, record: TokenRecord][]>;
}

export const ANONYMOUS_AGENT: Identity = { id: "agent:anonymous", role: "agent" };

export function identityOf(id: string, role?: "approver" | "viewer"): Identity {
  const validationError = ActorId.safeParse(id).error?.issues[0]?.message;
  if (validationError) throw new Error(`The id "${sanitizeText(id, 80)}" is not valid: ${validationError}.`);

  if (id.startsWith("person:")) return { id, role: role ?? "approver" };
  if (role) throw new Error(`Only a person has a role, and ${id} is not one.`);
  return { id, role: id.startsWith("agent:") ? "agent" : "approver" };
}

/** Returns the new token, which is not stored and cannot be shown again. */
export async function addToken(store: TokenStore, identity: Identity): Promise<string> {
  const token = `hp_${randomBytes(32).toString("base64url")}`;
  await store.put(sha256(token), { ...identity, created_at: new Date().toISOString() });
  return token;
}

/** Removes all tokens, links and sessions of `id`, and returns the number of tokens. */
export async function revokeTokens(store: TokenStore, id: string): Promise<number> {
  const matching = (await store.entries()).filter(([, record]) => record.id.toLowerCase() === id.toLowerCase());
  for (const [hash] of matching) await store.remove(hash);
  return matching.filter(([, record]) => !record.pass).length;
}

export function authenticateToken(store: TokenStore, token: string): Identity | undefined {
  return findTokenOwner(store, sha256(token))?.by;
}

export function findTokenOwner(store: TokenStore, token_sha256: string) {
  const record = store.find(token_sha256);
  return record && !record.pass ? { by: { id: record.id, role: record.role }, token_sha256 } : undefined;
}
