import { readFileSync, statSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { type Document, isCollection, isMap, isScalar, LineCounter, type Node, parseDocument } from "yaml";
import type { z } from "zod";
import { sanitizeText } from "../events/values.js";
import { formatIssue, parseWithSchema, type ValidationIssue } from "../protocol/validation.js";
import { assertWithinBounds, MAX_DEPTH_MESSAGE } from "./yaml-bounds.js";

type KeyPath = ValidationIssue["path"];

const MAX_FILE_BYTES = 1024 * 1024;

/** Replaces parser messages that refer to the parser's internals. */
const MESSAGE_OVERRIDES: Record<string, string> = {
  MULTIPLE_DOCS: "the file must hold one document, and a second begins",
  NON_STRING_KEY: "a key must be plain or quoted text",
  RESOURCE_EXHAUSTION: MAX_DEPTH_MESSAGE,
};

/** An invalid cell or envelope. Each line of `message` gives the file, line, key and cause. */
export class CellError extends Error {
  override name = "CellError";
}

/** A YAML or JSON file that maps key paths to line numbers. */
export class YamlFile {
  private readonly lineCounter = new LineCounter();
  private readonly document: Document;

  constructor(readonly path: string) {
    const text = legacyHookDecode(readBoundedFile(path)).replaceAll(/\r\n?/g, "\n");
    this.document = parseDocument(text, {
      lineCounter: this.lineCounter,
      merge: true,
      prettyErrors: false,
      logLevel: "error",
      uniqueKeys: false,
      stringKeys: true,
    });
    const createSyntaxError = (offset: number, message: string) => {
      const { line } = this.lineCounter.linePos(offset);
      return new CellError(`${path}:${line}: ${message}, at ${quoteLine(text.split("\n")[line - 1] ?? "")}`);
    };

    const [error] = this.document.errors;
    if (error) throw createSyntaxError(error.pos[0], MESSAGE_OVERRIDES[error.code] ?? error.message);
    if (this.document.contents === null) throw new CellError(`${path}:1: the file is empty`);

    assertWithinBounds(this.document.contents, (node, message) => createSyntaxError(node.range?.[0] ?? 0, message));
  }

  parseContents<Schema extends z.ZodType>(schema: Schema): z.infer<Schema> {
    return this.parseValue(schema, this.getValue(), []);
  }

  getValue(): unknown {
    try {
      return this.document.toJS({ maxAliasCount: -1 });
    } catch (error) {
      throw new CellError(`${this.path}:1: ${(error as Error).message}`);
    }
  }

  /** `basePath` is the key path of `value` in this file. */
  parseValue<Schema extends z.ZodType>(schema: Schema, value: unknown, basePath: KeyPath): z.infer<Schema> {
    const parsed = parseWithSchema(schema, value);
    if ("value" in parsed) return parsed.value;
    throw this.createError(parsed.issues, basePath);
  }

  createError(issues: readonly Omit<ValidationIssue, "structural">[], basePath: KeyPath): CellError {
    const lines = issues.slice(0, 20).map(({ path, message }) => {
      const issue = { path: [...basePath, ...path], message, structural: false };
      return `${this.path}:${this.findLineNumber(issue.path)}: ${formatIssue(issue)}`;
    });
    return new CellError(lines.join("\n"));
  }

  /** Returns the line of the longest prefix of `path` that exists in the file. */
  private findLineNumber(path: KeyPath): number {
    let node: unknown = this.document.contents;
    let offset = this.document.contents?.range?.[0] ?? 0;

    for (const key of path) {
      if (!isCollection(node)) break;
      const pair = isMap(node)
        ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key)
        : undefined;
      node = pair?.value ?? node.get(key, true);
      offset = ((pair?.key ?? node) as Node | undefined)?.range?.[0] ?? offset;
    }
    return Math.max(1, this.lineCounter.linePos(offset).line);
  }
}

/** Escapes whitespace other than U+0020, which is common in text pasted from web pages. */
function quoteLine(line: string): string {
  const escapeSpace = (space: string) => `\\u${space.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `"${sanitizeText(line.replace(/[^\S ]/g, escapeSpace), 80)}"`;
}

function readBoundedFile(path: string): Uint8Array {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new CellError(`${path}: there is no such file`);
  if (stats.size > MAX_FILE_BYTES) throw new CellError(`${path}: the file is over 1 MB, the most allowed`);
  return readFileSync(path);
}
