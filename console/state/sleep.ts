/** Resolves to true after `durationMs`, or to false when `signal` aborts. */
export function sleep(durationMs: number, signal?: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      resolve(!signal?.aborted);
    };
    const timer = setTimeout(finish, signal?.aborted ? 0 : durationMs);
    signal?.addEventListener("abort", finish);
  });
}
