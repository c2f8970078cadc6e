import { expect, test, vi } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import { addCredential, findCredentialOwner, removeCredential } from "../../../src/identity/console-credentials.js";
import { FallbackTokenStore } from "../../../src/identity/fallback-token-store.js";
import { MemoryTokenStore } from "../../../src/identity/memory-token-store.js";
import { addToken, revokeTokens } from "../../../src/identity/tokens.js";
import { ANA } from "../../support/bridge-harness.js";

async function createStores() {
  const durable = new MemoryTokenStore();
  const owner = { by: ANA, token_sha256: sha256(await addToken(durable, ANA)) };
  return { durable, owner, store: new FallbackTokenStore(durable) };
}

test("a session that cannot be stored works until its token is revoked, but a token must be stored", async () => {
  const { durable, owner, store } = await createStores();
  vi.spyOn(durable, "put").mockRejectedValue(new Error("the disk is full"));

  await addCredential(store, "session", "secret", owner);
  expect(findCredentialOwner(store, "session", "secret")).toEqual(owner);
  await expect(addToken(store, ANA)).rejects.toThrow("the disk is full");

  await revokeTokens(durable, ANA.id);
  expect(findCredentialOwner(store, "session", "secret")).toBeUndefined();
});

test("a session that is stored is not kept in memory, so its removal by another process applies", async () => {
  const { durable, owner, store } = await createStores();
  await addCredential(store, "session", "secret", owner);

  await removeCredential(durable, "session", "secret");
  expect(findCredentialOwner(store, "session", "secret")).toBeUndefined();
});

test("sign-in does not wait for a stalled store, and the late write does not undo a sign-out", async () => {
  const { durable, owner, store } = await createStores();
  const recovery = Promise.withResolvers<void>();
  const put = durable.put.bind(durable);
  vi.spyOn(durable, "put").mockImplementation((hash, record) => recovery.promise.then(() => put(hash, record)));
  const remove = vi.spyOn(durable, "remove");

  await addCredential(store, "session", "secret", owner);
  expect(findCredentialOwner(store, "session", "secret")).toEqual(owner);
  await removeCredential(store, "session", "secret");

  recovery.resolve();
  await expect.poll(() => remove).toHaveBeenCalled();
  expect(findCredentialOwner(store, "session", "secret")).toBeUndefined();
});
