import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { SourceBridge } from "../bridge/source-bridge.js";

/** Larger than a typical commit. */
const PROBE_BYTES = 64 * 1024;

/**
 * Returns a function that gives the reason why an embedded cell cannot serve, if there is one. An idle cell appends
 * nothing, so the function also tries a write in `dataDirectory`. Concurrent callers share that write.
 */
export function createReadinessCheck(bridges: readonly SourceBridge[], dataDirectory: string | undefined) {
  let probing: Promise<string | undefined> | undefined;

  return async (): Promise<string | undefined> => {
    if (dataDirectory !== undefined) {
      probing ??= findWriteError(join(dataDirectory, "write-probe")).finally(() => {
        probing = undefined;
      });
    }
    const writeError = await probing;
    if (writeError) return `The log cannot be written: ${writeError}.`;

    const unavailable = bridges.find(({ isAvailable }) => !isAvailable);
    // A termination's message names the source, and anyone may read the reason.
    if (unavailable?.termination) return "A source has failed. `holdpoint status` gives the cause.";
    return unavailable && (unavailable.errorMessage ?? "The log cannot be written.");
  };
}

/** Returns the system's description of the error, without the path. */
async function findWriteError(path: string): Promise<string | undefined> {
  try {
    await writeFile(path, Buffer.alloc(PROBE_BYTES)).finally(() => rm(path, { force: true }));
    return undefined;
  } catch (error) {
    return (error as Error).message.replace(/, .*/s, "");
  }
}
