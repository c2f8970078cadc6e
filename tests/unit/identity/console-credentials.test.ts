import { afterEach, expect, test, vi } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import {
  addCredential,
  findCredentialOwner,
  LIFETIME_S,
  MAX_CREDENTIALS_PER_PERSON,
  redeemSignInLink,
} from "../../../src/identity/console-credentials.js";
import { TokenFolder } from "../../../src/identity/token-folder.js";
import { addToken, authenticateToken, revokeTokens } from "../../../src/identity/tokens.js";
import { ANA } from "../../support/bridge-harness.js";
import { createTempDirectory } from "../../support/cleanup.js";

afterEach(() => vi.useRealTimers());

const createOwner = async (store) => ({ by: ANA, token_sha256: sha256(await addToken(store, ANA)) });

test("a link signs in only one of two callers, and is neither a session nor a token", async () => {
  const store = new TokenFolder(createTempDirectory());
  const ana = await createOwner(store);
  await addCredential(store, "link", "code", ana);

  expect([findCredentialOwner(store, "session", "code"), authenticateToken(store, "link code")]).toEqual([
    undefined,
    undefined,
  ]);
  expect(await Promise.all([redeemSignInLink(store, "code"), redeemSignInLink(store, "code")])).toEqual([
    ana,
    undefined,
  ]);
  expect(await redeemSignInLink(store, "code")).toBeUndefined();
});

test("credentials expire, and a person's oldest are evicted while their token stays valid", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const store = new TokenFolder(createTempDirectory());
  const token = await addToken(store, ANA);
  const ana = { by: ANA, token_sha256: sha256(token) };
  await addCredential(store, "link", "code", ana);

  vi.advanceTimersByTime(1000 * LIFETIME_S.link);
  expect(await redeemSignInLink(store, "code")).toBeUndefined();

  for (let index = 0; index <= MAX_CREDENTIALS_PER_PERSON; index++) {
    vi.advanceTimersByTime(1);
    await addCredential(store, "session", `s${index}`, ana);
  }
  expect([findCredentialOwner(store, "session", "s0"), findCredentialOwner(store, "session", "s1")]).toEqual([
    undefined,
    ana,
  ]);
  expect(await store.entries()).toHaveLength(MAX_CREDENTIALS_PER_PERSON + 1);
  expect(authenticateToken(store, token)).toEqual(ANA);
});

test("a session that is stored only after its token was revoked is invalid", async () => {
  const store = new TokenFolder(createTempDirectory());
  const ana = await createOwner(store);
  await revokeTokens(store, ANA.id);
  await addCredential(store, "session", "late", ana);

  expect(findCredentialOwner(store, "session", "late")).toBeUndefined();
});
