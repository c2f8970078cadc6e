import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { parse } from "yaml";
import { z } from "zod";
import { ModelError } from "../../src/device/model.js";
import { sanitizeText } from "../../src/events/values.js";

const METADATA_NAME = "metadata.yaml";
const Metadata = z.object({
  rosbag2_bagfile_information: z.object({ relative_file_paths: z.array(z.string().min(1)).min(1) }),
});

export interface RecordingFiles {
  paths: string[];
  /** True if metadata.yaml gives the order of `paths`. */
  isListed: boolean;
}

/** Returns the files that the metadata.yaml at or in `path` lists, or else those of `findRecordingFiles`. */
export function listRecordingFiles(path: string): RecordingFiles {
  const metadataPath = isFile(path) ? path : join(path, METADATA_NAME);
  if (basename(metadataPath) !== METADATA_NAME || !isFile(metadataPath)) return findRecordingFiles(path);

  const paths = readListedNames(metadataPath).map((name) => resolveListedName(metadataPath, name));
  return { paths: [...new Set(paths)], isListed: true };
}

/** Returns `path` if it is a file, or else the recordings in that directory, sorted by name. */
export function findRecordingFiles(path: string): RecordingFiles {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile()) return { paths: [path], isListed: false };
  if (!stats?.isDirectory()) throw new ModelError(`there is no file or directory ${path}`);

  // `zstd -d` keeps the compressed file, and macOS adds `._` metadata files.
  const entries = readdirSync(path);
  const hasDecompressedCopy = (name: string) =>
    name.endsWith(".zstd") && entries.includes(name.slice(0, -".zstd".length));
  const names = entries.filter((name) => /^[^.].*\.(mcap|db3)(\.zstd)?$/.test(name) && !hasDecompressedCopy(name));
  if (names.length === 0) throw new ModelError(`the directory ${path} contains no .mcap or .db3 file`);

  names.sort(new Intl.Collator("en", { numeric: true }).compare);
  return { paths: names.map((name) => join(path, name)), isListed: false };
}

function readListedNames(metadataPath: string): string[] {
  let cause = "it lists no files under rosbag2_bagfile_information.relative_file_paths";
  try {
    const text = legacyHookDecode(readFileSync(metadataPath)).replaceAll(/\r\n?/g, "\n");
    const { data } = Metadata.safeParse(parse(text, { logLevel: "error" }));
    if (data) return data.rosbag2_bagfile_information.relative_file_paths;
  } catch (error) {
    cause = sanitizeText((error as Error).message.replace(/:\n.*/s, ""));
  }
  throw new ModelError(`${metadataPath} cannot be read: ${cause}. \`ros2 bag reindex\` writes it again`);
}

/** Before version 4, a listed name starts with the name that the directory had when it was recorded. */
function resolveListedName(metadataPath: string, name: string): string {
  const posixName = name.replaceAll("\\", "/");
  const path = [posixName, posix.basename(posixName)]
    .flatMap((each) => [each.replace(/\.zstd$/, ""), each])
    .map((each) => join(dirname(metadataPath), posix.join("/", each)))
    .find(isFile);
  if (path) return path;
  throw new ModelError(`${metadataPath} lists ${sanitizeText(name)}, which does not exist`);
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}
