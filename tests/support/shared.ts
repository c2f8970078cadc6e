import { resolve } from "node:path";
import { describe } from "vitest";

const sharedDirectory = process.env.HOLDPOINT_SHARED;

/** Resolves `path`, such as `robots/ur5e/scene.xml`, against HOLDPOINT_SHARED. */
export function resolveSharedPath(path: string): string {
  return resolve(sharedDirectory ?? "", path);
}

/** Declares a suite that is skipped, with a notice, if HOLDPOINT_SHARED is unset. */
export function describeShared(name: string, suite: () => void): void {
  if (!sharedDirectory)
    process.stderr.write(`SKIPPED "${name}": set HOLDPOINT_SHARED to a directory of third-party models.\n`);
  describe.skipIf(!sharedDirectory)(name, suite);
}
