import { readFile, realpath } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, relative, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { computeDigest, sha256 } from "../../src/events/digest.js";

/**
 * A string literal that can specify a file other than a package's. Matching those in comments and in other expressions
 * too covers `import`, `export from`, `require` and `new URL` alike, and can only add files to the hash.
 */
const FILE_SPECIFIER = /(?<=["'`])(?:\.{0,2}\/|#|file:)[^"'`\n]+(?=["'`])/g;
const CODE_FILE = /\.[cm]?[jt]s$/;
/** Other files, such as a log that the adapter writes, are not part of its code. */
const IMPORTABLE_FILE = /\.(?:[cm]?[jt]s|json|wasm|node)$/;

/** Hashes the files that `modulePath` imports, transitively and without running it. Undefined if it imports none. */
export async function hashImportedFiles(modulePath: string): Promise<string | undefined> {
  const entry = await realpath(modulePath);
  const paths = new Set([entry]);
  const hashes: Record<string, string> = {};

  for (const path of paths) {
    const bytes = await readFile(path);
    if (path !== entry) hashes[relative(dirname(entry), path).replaceAll(sep, "/")] = sha256(bytes);
    if (!CODE_FILE.test(path)) continue;

    for (const [specifier] of bytes.toString().matchAll(FILE_SPECIFIER)) {
      const imported = resolveFile(specifier, path);
      if (imported && IMPORTABLE_FILE.test(imported)) paths.add(imported);
    }
  }
  return paths.size > 1 ? computeDigest(hashes) : undefined;
}

/** Returns undefined if `specifier` names no file. */
function resolveFile(specifier: string, parentPath: string): string | undefined {
  try {
    const isSubpathImport = specifier.startsWith("#");
    const request = isSubpathImport ? specifier : fileURLToPath(new URL(specifier, pathToFileURL(parentPath)));
    return createRequire(parentPath).resolve(request);
  } catch {
    return undefined;
  }
}
