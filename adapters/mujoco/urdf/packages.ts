import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isFile } from "../model-files.js";
import { findChild, parseXml } from "../xml.js";

/** From `workspace/src/repository/package/urdf/part/` up to `src`. */
const MAX_ANCESTOR_LEVELS = 5;

/** Returns the nearest ancestor of `directory` with a package.xml. */
export function findEnclosingPackage(directory: string): string | undefined {
  return listAncestors(directory).find((each) => isFile(join(each, "package.xml")));
}

/**
 * Yields candidates for `package://name`, best first: ancestors of the URDF's `directory`, `modelDirectories`, the rest
 * of the workspace or install space, and last the nearest ancestors, in case the package was renamed.
 */
export function* findPackageDirectories(
  name: string,
  directory: string,
  modelDirectories: string[],
): Generator<string> {
  const ancestors = listAncestors(directory);
  const matchesName = (each: string) => basename(each) === name || readPackageName(each) === name;

  yield* [...ancestors, ...modelDirectories].filter(matchesName);
  yield* [...modelDirectories, ...ancestors.slice(0, 2)].map((each) => join(each, name));

  for (const parent of [...modelDirectories, ...ancestors]) {
    const nested = listChildPaths(parent).map((each) => join(each, name));
    const candidates = [join(parent, name), join(parent, name, "share", name), ...nested];
    yield* candidates.filter((each) => readPackageName(each) === name);
  }
  yield* ancestors.slice(0, 2);
}

function listAncestors(directory: string, levels = MAX_ANCESTOR_LEVELS): string[] {
  return levels === 0 || dirname(directory) === directory
    ? []
    : [directory, ...listAncestors(dirname(directory), levels - 1)];
}

function readPackageName(directory: string): string | undefined {
  const path = join(directory, "package.xml");
  return isFile(path) ? findChild(parseXml(path, readFileSync(path)).elements[0], "name")?.text.trim() : undefined;
}

/** Treats an unreadable directory as empty. */
function listChildPaths(directory: string): string[] {
  try {
    return readdirSync(directory)
      .sort()
      .map((name) => join(directory, name));
  } catch {
    return [];
  }
}
