import { effect, signal } from "@preact/signals";
import type { EventType } from "../../src/events/events.js";
import { applyEvents, applyStatus, now, resetCellState } from "./cell.js";
import { createClient, handleSessionExpiry, session } from "./session.js";
import { sleep } from "./sleep.js";

/** The server sends a message every second. */
const HEARTBEAT_TIMEOUT_MS = 3000;
const RETRY_DELAY_MS = 500;
const MIN_STATUS_INTERVAL_MS = 100;
const MAX_STATUS_INTERVAL_MS = 5000;
const HIDDEN_POLL_INTERVAL_MS = 10_000;
const OMITTED_EVENT_TYPES: EventType[] = ["slice_applied", "checkpointed", "ticked"];

export const connection = signal<"connecting" | "live" | "lost">("connecting");

const isHidden = signal(document.hidden);

/**
 * Synchronizes the cell state while a user is signed in. Browsers allow six connections per server and STOP
 * needs a free one, so a hidden tab polls instead of streaming.
 */
export function startCellSync(): void {
  document.addEventListener("visibilitychange", () => {
    isHidden.value = document.hidden;
  });

  effect(() => {
    connection.value = "connecting";
    if (!session.value) return;

    const cancellation = new AbortController();
    void (isHidden.value ? pollCellState : streamWithReconnect)(cancellation.signal);
    return () => cancellation.abort();
  });
}

async function streamWithReconnect(cancellation: AbortSignal): Promise<void> {
  while (!cancellation.aborted) {
    const error = await consumeEventStream(cancellation).catch((cause) => cause);
    if (cancellation.aborted || handleSessionExpiry(error)) return;

    connection.value = "lost";
    await sleep(RETRY_DELAY_MS, cancellation);
  }
}

async function pollCellState(cancellation: AbortSignal): Promise<void> {
  do await loadCellState().catch(handleSessionExpiry);
  while (await sleep(HIDDEN_POLL_INTERVAL_MS, cancellation));
}

async function consumeEventStream(cancellation: AbortSignal): Promise<void> {
  const streamController = new AbortController();
  const signal = AbortSignal.any([cancellation, streamController.signal]);
  const abortStream = () => {
    if (!signal.aborted) connection.value = "lost";
    streamController.abort();
  };
  let heartbeatTimer = setTimeout(abortStream, HEARTBEAT_TIMEOUT_MS);
  let status: ReturnType<typeof startStatusPolling> | undefined;

  addEventListener("offline", abortStream, { signal });
  try {
    for await (const message of createClient().events({ omit: OMITTED_EVENT_TYPES, signal })) {
      clearTimeout(heartbeatTimer);
      heartbeatTimer = setTimeout(abortStream, status ? HEARTBEAT_TIMEOUT_MS : 4 * HEARTBEAT_TIMEOUT_MS);
      now.value = message.now / 1000;

      // The stream opens before the state loads, so no event is missed in between.
      if (!status) await loadCellState();
      status ??= startStatusPolling(signal, abortStream);
      if (signal.aborted) return;
      connection.value = "live";

      if (message.events.length === 0) continue;
      applyEvents(message.events);
      status.refresh();
    }
  } finally {
    clearTimeout(heartbeatTimer);
    streamController.abort();
  }
}

async function loadCellState(): Promise<void> {
  const [status, { pending }] = await Promise.all([createClient().status(), createClient().pending()]);
  resetCellState(status, pending);
}

/** Sends one request at a time, on `refresh` and periodically, since a source can lose its owner with no event. */
function startStatusPolling(cancellation: AbortSignal, onFailure: () => void) {
  let wakeController = new AbortController();

  const pollStatus = async () => {
    for (;;) {
      await sleep(MAX_STATUS_INTERVAL_MS, wakeController.signal);
      if (cancellation.aborted) return;

      wakeController = new AbortController();
      applyStatus(await createClient().status());
      await sleep(MIN_STATUS_INTERVAL_MS);
    }
  };
  pollStatus().catch(onFailure);
  return { refresh: () => wakeController.abort() };
}
