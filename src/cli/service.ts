import { once } from "node:events";
import { type Logger, pino } from "pino";

const SHUTDOWN_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"];

/** Logs JSON lines to stderr. Lines are dropped if the reader is slow, so that logging never blocks the bridge. */
export function createProcessLogger(): Logger {
  return pino({ base: undefined }, pino.destination({ dest: 2, sync: false, maxLength: 1024 * 1024 }));
}

/** Handles only the first signal, so a second one terminates the process. */
export async function waitForShutdownSignal(): Promise<void> {
  const listeners = new AbortController();
  await Promise.race(SHUTDOWN_SIGNALS.map((signal) => once(process, signal, listeners)));
  listeners.abort();
}
