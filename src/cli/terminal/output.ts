import { createInterface } from "node:readline";
import { replaceUnsafeCharacters } from "../../events/text.js";

/** Characters that could move the cursor or reorder text in a terminal. */
const CONTROL_CHARACTERS = /(?![\n\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export function replaceControlCharacters(text: string): string {
  return text.replaceAll("\t", " ").split("\n").map(replaceUnsafeCharacters).join("\n");
}

/** Returns one line that is safe for a terminal, and parses to the same value as `json`. */
export function escapeJson(json: string): string {
  const escapeCodeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  // JSON allows these three only between tokens, and the other control characters only inside strings.
  const line = json.replace(/[\t\n\r]/g, " ");
  return line.replace(CONTROL_CHARACTERS, (character) => character.split("").map(escapeCodeUnit).join(""));
}

export function printLines(...lines: string[]): void {
  process.stdout.write(`${replaceControlCharacters(lines.join("\n"))}\n`);
}

export function printError(...lines: string[]): void {
  process.stderr.write(`${replaceControlCharacters(lines.join("\n"))}\n`);
}

/** Prints `data` as one line of JSON if `options.json` is set, otherwise the lines from `formatText`. */
export function printResult(options: { json?: boolean }, data: unknown, formatText: () => string[]): void {
  if (options.json) printLines(escapeJson(JSON.stringify(data)));
  else printLines(...formatText());
}

export function quoteShellArgument(text: string): string {
  if (/^[\p{L}\p{N}_./:-]+$/u.test(text)) return text;
  return process.platform === "win32" ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`;
}

export function formatTable(rows: string[][]): string[] {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? [];
  const padCell = (cell: string, column: number) => cell.padEnd(widths[column] ?? 0);
  return rows.map((row) => row.map(padCell).join("  ").trimEnd());
}

export function formatIndentedTable(rows: string[][]): string[] {
  return formatTable(rows).map((line) => `  ${line}`);
}

export function isInteractive(): boolean {
  return Boolean(process.stdin.isTTY && process.stdout.isTTY);
}

/** Defaults to no. The terminal stays in cooked mode, so Ctrl-C and Ctrl-D work as usual. */
export async function askConfirmation(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  if (process.stdin.readableEnded) return false;

  using lines = createInterface({ input: process.stdin, terminal: false });
  const { value = "" } = await lines[Symbol.asyncIterator]().next();
  return /^y(es)?$/i.test(value.trim());
}
