import { useEffect, useState } from "preact/hooks";
import { type OperatorClient, UnreachableError } from "../../src/client/operator-client.js";
import type { Event } from "../../src/events/events.js";
import { subscribeToEvents } from "./cell.js";
import { createClient, handleSessionExpiry } from "./session.js";
import { sleep } from "./sleep.js";

const CLICK_GUARD_MS = 700;
const RETRY_DELAY_MS = 1000;

export interface QueryState<Data> {
  data?: Data;
  error?: string;
}

type Load<Data> = (client: OperatorClient, signal: AbortSignal) => Promise<Data>;

/** Runs `effect` when `dependencies` change. Its signal aborts at the next change, or on unmount. */
export function useAsyncEffect(dependencies: unknown[], effect: (signal: AbortSignal) => Promise<unknown>): void {
  useEffect(() => {
    const controller = new AbortController();
    void effect(controller.signal);
    return () => controller.abort();
  }, dependencies);
}

/**
 * Calls `load` when `key` changes, and every `intervalMs` if given. Keeps the previous data while loading, and
 * retries on `UnreachableError`.
 */
export function useQuery<Data>(key: unknown, load: Load<Data>, intervalMs?: number): QueryState<Data> {
  const [state, setState] = useState<QueryState<Data>>({});

  const loadOnce = async (signal: AbortSignal): Promise<void> => {
    try {
      const data = await load(createClient(), signal);
      if (!signal.aborted) setState({ data });
    } catch (error) {
      if (signal.aborted || handleSessionExpiry(error)) return;
      setState(({ data }) => ({ data, error: (error as Error).message }));
      if (error instanceof UnreachableError && (await sleep(RETRY_DELAY_MS, signal))) return loadOnce(signal);
    }
  };

  useAsyncEffect([key, intervalMs], async (signal) => {
    await loadOnce(signal);
    while (intervalMs !== undefined && (await sleep(intervalMs, signal))) {
      if (!document.hidden) await loadOnce(signal);
    }
  });
  return state;
}

/** Returns a counter that increments when an event matches `predicate` or events may have been missed. */
export function useRevision(predicate: (event: Event) => boolean): number {
  const [revision, setRevision] = useState(0);
  useEffect(
    () =>
      subscribeToEvents((events) => {
        if (events === "gap" || events.some(predicate)) setRevision((last) => last + 1);
      }),
    [],
  );
  return revision;
}

/** Runs a user action, and tracks its progress and its error or success message. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; error?: string; successMessage?: string }>({});

  const runAction = async (action: (client: OperatorClient) => Promise<unknown>, successMessage?: string) => {
    setState({ busy: true });
    try {
      await action(createClient());
      setState({ successMessage });
    } catch (error) {
      if (!handleSessionExpiry(error)) setState({ error: (error as Error).message });
    }
  };
  return { ...state, runAction };
}

/** False for `CLICK_GUARD_MS` after mount, so that a click aimed at the previous content has no effect. */
export function useClickGuard(): boolean {
  const [isClickable, setClickable] = useState(false);
  useAsyncEffect([], async (signal) => setClickable(await sleep(CLICK_GUARD_MS, signal)));
  return isClickable;
}
