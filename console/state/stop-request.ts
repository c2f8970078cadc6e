import { effect, signal } from "@preact/signals";
import { RefusedError } from "../../src/client/operator-client.js";
import type { StopReceipt } from "../../src/protocol/replies.js";
import { sources } from "./cell.js";
import { connection } from "./connection.js";
import { createClient, handleSessionExpiry, session } from "./session.js";
import { sleep } from "./sleep.js";

const RETRY_DELAY_MS = 300;

export type StopRequestState =
  | { status: "sending" }
  | { status: "unreachable" }
  | { status: "refused"; message: string }
  | { status: "answered"; isComplete: boolean; receipts: StopReceipt[] };

/** The state of this page's latest stop request. */
export const stopRequest = signal<StopRequestState | undefined>(undefined);

let latestRequestId = 0;

// Clear the response once the source statuses show the same information.
effect(() => {
  const stop = stopRequest.value;
  if (stop?.status !== "answered" || connection.value !== "live") return;
  if (stop.isComplete || sources.value.every(({ stopped, at_rest }) => stopped && at_rest))
    stopRequest.value = undefined;
});

/** Stops every source, retrying until the server responds. Independent of the event stream. */
export async function stopAll(): Promise<void> {
  const requestId = ++latestRequestId;
  stopRequest.value = { status: "sending" };

  while (requestId === latestRequestId) {
    const outcome = await sendStop();
    if (requestId === latestRequestId) stopRequest.value = outcome;
    if (outcome?.status !== "unreachable") return;
    await sleep(RETRY_DELAY_MS);
  }
}

/** Escape stops from any focused element, except while it cancels an IME composition. */
export function listenForStopKey(): void {
  const handleKeyDown = ({ key, repeat, isComposing }: KeyboardEvent) => {
    if (key === "Escape" && !repeat && !isComposing && session.value && !session.value.read_only) void stopAll();
  };
  addEventListener("keydown", handleKeyDown, { capture: true });
}

async function sendStop(): Promise<StopRequestState | undefined> {
  try {
    const { held, recorded, stops } = await createClient().stop();
    return { status: "answered", isComplete: held && recorded, receipts: stops };
  } catch (error) {
    if (handleSessionExpiry(error)) return undefined;
    return error instanceof RefusedError ? { status: "refused", message: error.message } : { status: "unreachable" };
  }
}
