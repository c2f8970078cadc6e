import { readFileSync } from "node:fs";

/** `path` is relative to the repository root. */
export function readRepositoryFile(path: string): string {
  return readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
}

export function extractCodeBlocks(page: string, language: string): string[] {
  const fence = "```";
  return [...page.matchAll(new RegExp(`^${fence}${language}\n(.*?)^${fence}`, "gms"))].map(([, code]) => code);
}

export function extractCodeLines(page: string, language: string): string[] {
  return extractCodeBlocks(page, language).flatMap((code) => code.split("\n").filter(Boolean));
}
