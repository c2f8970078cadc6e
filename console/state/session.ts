import { computed, effect, signal } from "@preact/signals";
import { OperatorClient, RefusedError } from "../../src/client/operator-client.js";
import { findRoleObstacle } from "../../src/projections/approval-rules.js";
import type { Session, SignInRequest } from "../../src/protocol/session.js";
import { replaceRoute, route } from "./route.js";
import { sleep } from "./sleep.js";

const STORAGE_KEY = "holdpoint-session-key";
const RETRY_DELAY_MS = 1000;

/** Undefined while loading, and null when signed out. */
export const session = signal<Session | null | undefined>(undefined);
export const signInError = signal<string | undefined>(undefined);
export const isApprover = computed(
  () => session.value?.read_only === false && !findRoleObstacle(session.value.you, false),
);

/** Read once, so that this tab keeps its identity when another tab signs in as a different user. */
let sessionKey = localStorage.getItem(STORAGE_KEY) ?? undefined;

export function createClient(): OperatorClient {
  return new OperatorClient({ url: location.origin, sessionKey });
}

export async function restoreSession(): Promise<void> {
  effect(() => void redeemSignInLink(route.value));
  addEventListener("storage", ({ key }) => key === STORAGE_KEY && location.reload());

  while (session.value === undefined && !isUsingLink) await loadSession();
}

export async function signIn(secret: SignInRequest): Promise<boolean> {
  try {
    const { key, ...signedIn } = await createClient().signIn(secret);
    localStorage.setItem(STORAGE_KEY, key);
    sessionKey = key;
    signInError.value = undefined;
    session.value = signedIn;
    return true;
  } catch (error) {
    signInError.value = (error as Error).message;
    return false;
  }
}

export async function signOut(): Promise<void> {
  // The cookie is invalid without the key, so this signs out even if the request fails.
  const request = createClient().signOut();
  localStorage.removeItem(STORAGE_KEY);
  sessionKey = undefined;
  await request.catch(() => {});
  session.value = null;
}

/** If `error` is a 401, clears the session and returns true. */
export function handleSessionExpiry(error: unknown): boolean {
  if (!(error instanceof RefusedError) || error.status !== 401) return false;
  if (session.value && sessionKey) signInError.value = error.message;
  session.value = null;
  return true;
}

let isUsingLink = false;

async function redeemSignInLink([screen, code, ...nextRoute]: string[]): Promise<void> {
  if (screen !== "sign-in" || !code) return;

  isUsingLink = true;
  replaceRoute(...nextRoute);
  if (!(await signIn({ code }))) while (session.value === undefined) await loadSession();
}

async function loadSession(): Promise<void> {
  try {
    session.value = sessionKey ? await createClient().session() : null;
  } catch (error) {
    if (!handleSessionExpiry(error)) await sleep(RETRY_DELAY_MS);
  }
}
