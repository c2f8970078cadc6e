/** A bundle is a zip archive of a manifest, each source's events as JSON Lines, and the blobs that they name. */
import { z } from "zod";
import { FORMAT_VERSION } from "../../events/events.js";
import { MAX_SOURCE_NUMBER } from "../../events/ids.js";
import { tryParseJson } from "../../events/json.js";
import { Count, Identifier, SafeText, Sha256, sanitizeText } from "../../events/values.js";
import { CHECKPOINT_LAYOUT } from "../../projections/checkpoint.js";
import { formatIssues, parseWithSchema } from "../../protocol/validation.js";
import { LogUnavailableError, type StoredEvent } from "../log.js";

export const BUNDLE_VERSION = 1;
export const MANIFEST_PATH = "manifest.json";
/** A new event file begins at this size, which bounds a reader's memory. */
export const CHUNK_BYTES = 1024 * 1024;

const Head = z.strictObject({ seq: Count, hash: Sha256 });

export const BundledSource = z.strictObject({
  id: Identifier,
  number: z.int().min(1).max(MAX_SOURCE_NUMBER),
  /** The position and checkpoint before the first bundled event. Absent if that is event 1. */
  origin: Head.extend({ state_sha256: Sha256, layout: Count }).optional(),
  head: Head,
  /** Informational: replay takes the engines from the events. */
  engines: z.array(z.strictObject({ adapter: Identifier, engine_version: SafeText, model_sha256: Sha256 })),
});
export type BundledSource = z.infer<typeof BundledSource>;

export const BundleManifest = z.strictObject({
  format: z.literal("holdpoint-bundle"),
  bundle_version: z.literal(BUNDLE_VERSION),
  event_format: Count,
  holdpoint_version: SafeText,
  /** Present if one proposal was exported. */
  proposal_id: z.string().optional(),
  /** Present if the bundle lacks a source of its log, or the newest events of one. */
  partial: z.literal(true).optional(),
  sources: z.array(BundledSource),
});
export type BundleManifest = z.infer<typeof BundleManifest>;

/** Maps each path of an archive to a function that reads the file. */
export type ZipEntries = Map<string, () => Promise<Buffer>>;

export class InvalidBundleError extends LogUnavailableError {
  override name = "InvalidBundleError";

  constructor(path: string, cause: string) {
    super(`The bundle ${path} is refused: ${sanitizeText(cause, 500)}.`);
  }
}

export async function readManifest(path: string, entries: ZipEntries): Promise<BundleManifest> {
  const bytes = await entries.get(MANIFEST_PATH)?.();
  if (!bytes) throw new InvalidBundleError(path, `it has no ${MANIFEST_PATH}`);

  const json = tryParseJson<Record<string, unknown> | null>(bytes.toString());
  if (json === undefined) throw new InvalidBundleError(path, `its ${MANIFEST_PATH} is not JSON`);

  const assertSupported = (label: string, version: unknown, maxVersion: number) => {
    if (typeof version !== "number" || version <= maxVersion) return;
    const versions = `${label} ${version}; this reads up to ${maxVersion}`;
    throw new InvalidBundleError(path, `it is in a newer format (${versions}). Use a newer Holdpoint`);
  };
  assertSupported("bundle version", json?.bundle_version, BUNDLE_VERSION);
  assertSupported("event format", json?.event_format, FORMAT_VERSION);

  const parsed = parseWithSchema(BundleManifest, json);
  if ("issues" in parsed)
    throw new InvalidBundleError(path, `in its ${MANIFEST_PATH}, ${formatIssues(parsed.issues, 2)}`);

  const { sources } = parsed.value;
  for (const { origin } of sources) assertSupported("checkpoint layout", origin?.layout, CHECKPOINT_LAYOUT);
  if (sources.length === 0) throw new InvalidBundleError(path, "it lists no source");
  if (new Set(sources.map(({ id }) => id)).size < sources.length)
    throw new InvalidBundleError(path, "it lists a source twice");
  return parsed.value;
}

export function getBlobPath(sha256: string): string {
  return `blobs/${sha256}`;
}

export function getChunkPath(sourceNumber: number, firstSeq: number): string {
  return `events/${sourceNumber}/${String(firstSeq).padStart(12, "0")}.jsonl`;
}

export function parseChunkPath(path: string): { sourceNumber: number; firstSeq: number } | undefined {
  const match = /^events\/(\d{1,4})\/(\d{12})\.jsonl$/.exec(path);
  return match ? { sourceNumber: Number(match[1]), firstSeq: Number(match[2]) } : undefined;
}

const HASH_OFFSET = '{"hash":"'.length;
const TEXT_OFFSET = HASH_OFFSET + 64 + '","event":'.length;

/** `text` is copied verbatim, because the chain hashes its bytes. */
export function encodeEventLine({ hash, text }: StoredEvent): string {
  return `{"hash":"${hash}","event":${text}}\n`;
}

/** Never throws: chain verification reports a malformed line, at `defaultSeq`. */
export function decodeEventLine(line: string, defaultSeq: number): StoredEvent {
  const text = line.slice(TEXT_OFFSET, -1);
  const seq = tryParseJson<{ seq?: unknown } | null>(text)?.seq;
  return { seq: typeof seq === "number" ? seq : defaultSeq, hash: line.slice(HASH_OFFSET, HASH_OFFSET + 64), text };
}
