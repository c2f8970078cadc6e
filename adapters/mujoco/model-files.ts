import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { MAX_MODEL_BYTES, type Model, ModelError } from "../../src/device/model.js";
import type { AssetType } from "./asset-formats.js";

const ASSET_PATTERN = /\.(stl|obj|msh|dae|png|ktx)$/i;

export class AssetFormatError extends ModelError {
  override name = "AssetFormatError";
}

/** The files of one model. They are stored in the log, so a model must not be able to read arbitrary paths. */
export class ModelFiles {
  private readonly bytesByPath = new Map<string, Uint8Array>();
  private readonly directories: string[];
  private readonly assetDirectories: string[];
  private readonly traversedDirectories = new Set<string>();
  private totalBytes = 0;

  /** Allows any file under the entry's directory or `directories`, and assets under the former's parent. */
  constructor(entry: string, directories: string[]) {
    this.directories = [dirname(entry), dirname(realpathSync(entry)), ...directories].flatMap(resolveDirectory);
    this.assetDirectories = resolveDirectory(dirname(dirname(entry)));
  }

  allowAssetsIn(directory: string): void {
    this.assetDirectories.push(...resolveDirectory(directory));
  }

  /** Loads the first of `candidatePaths` that exists, and returns its path. It is kept only if it is of `type`. */
  loadFile(candidatePaths: string[], location: string, type?: AssetType): string {
    const path = findFile(candidatePaths, location);
    if (this.bytesByPath.has(path)) return path;

    const realPath = realpathSync(path);
    const allowed = ASSET_PATTERN.test(realPath) ? [...this.directories, ...this.assetDirectories] : this.directories;
    if (!allowed.some((directory) => isInside(directory, realPath))) {
      throw new ModelError(
        `${location} names ${realPath}, which is outside the model's directory. ` +
          "To allow it, list its directory under model_folders, or give init --model-folder",
      );
    }

    if (this.totalBytes + statSync(path).size > MAX_MODEL_BYTES)
      throw new ModelError(`with ${path} the model is over the limit of 512 MB`);

    const bytes = readFileSync(path);
    if (type && !type.matches(bytes))
      throw new AssetFormatError(`${location} names ${path}, which is not ${type.label}`);
    this.totalBytes += bytes.length;
    this.bytesByPath.set(path, bytes);
    return path;
  }

  getBytes(path: string): Uint8Array {
    return this.bytesByPath.get(path) as Uint8Array;
  }

  /** Runs `load`. If it throws, the files that it loaded are dropped. */
  loadAtomically<Result>(load: () => Result): Result {
    const previousCount = this.bytesByPath.size;
    try {
      return load();
    } catch (error) {
      for (const path of [...this.bytesByPath.keys()].slice(previousCount)) this.bytesByPath.delete(path);
      throw error;
    }
  }

  /** Keeps `directory` in the stored tree, for a path such as `../arm/meshes` that leaves a directory and returns. */
  addTraversedDirectory(directory: string): void {
    this.traversedDirectories.add(directory);
  }

  /** Stores a derived file under `path`. */
  addGenerated(path: string, bytes: Uint8Array): string {
    this.bytesByPath.set(path, bytes);
    return path;
  }

  /** Keys the files relative to their common ancestor, so that moving the model changes no hash. */
  toModelFiles(entry: string): Pick<Model, "entry" | "files"> {
    const paths = [...this.bytesByPath.keys(), ...this.traversedDirectories];
    let root = dirname(entry);
    while (!paths.every((path) => isInside(root, path)) && root !== dirname(root)) root = dirname(root);

    const files = [...this.bytesByPath].map(([path, bytes]) => [getRelativePosixPath(root, path), bytes]);
    return { entry: getRelativePosixPath(root, entry), files: Object.fromEntries(files) };
  }
}

export function getRelativePosixPath(directory: string, path: string): string {
  return relative(directory, path).split(sep).join("/");
}

/** Returns the first of `candidatePaths` that exists, or throws. */
export function findFile(candidatePaths: string[], location: string): string {
  const path = candidatePaths.find(isFile);
  if (path) return path;
  throw new ModelError(`${location} names ${candidatePaths[0]}, which does not exist`);
}

export function isFile(path: string): boolean {
  return tryStat(path)?.isFile() ?? false;
}

function resolveDirectory(path: string): string[] {
  return tryStat(path)?.isDirectory() ? [realpathSync(path)] : [];
}

/** Also returns undefined for ENOTDIR and EACCES. */
function tryStat(path: string) {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

function isInside(directory: string, path: string): boolean {
  const relativePath = relative(directory, path);
  return relativePath.split(sep)[0] !== ".." && !isAbsolute(relativePath);
}
