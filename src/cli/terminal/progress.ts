/** A terminal line is redrawn in place; a file or pipe gets a new line per update. */
const INTERVAL_MS = process.stderr.isTTY ? 250 : 2000;
const CLEAR_LINE = "\r\x1b[K";

/** A throttled progress line on stderr. It prints nothing during the first `INTERVAL_MS`. */
export class ProgressLine {
  private lastUpdateMs = performance.now();

  update(formatLine: () => string): void {
    if (performance.now() - this.lastUpdateMs < INTERVAL_MS) return;

    this.lastUpdateMs = performance.now();
    process.stderr.write(process.stderr.isTTY ? CLEAR_LINE + formatLine() : `${formatLine()}\n`);
  }

  [Symbol.dispose](): void {
    if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
  }
}
