/** Keeps `console.log` calls in adapters and libraries out of a command's stdout. Call it once per thread. */
export function redirectConsoleToStderr(): void {
  globalThis.console = new console.Console(process.stderr);
}
