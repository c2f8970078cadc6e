import { dirname, join, resolve } from "node:path";
import { unescape as decodeEscapes } from "node:querystring";
import { ModelError } from "../../../src/device/model.js";
import { ASSET_TYPES } from "../asset-formats.js";
import { getRelativePosixPath, isFile, type ModelFiles } from "../model-files.js";
import { formatElement, type XmlElement } from "../xml.js";
import { convertColladaToObj } from "./collada.js";
import { parseNumbers } from "./numbers.js";
import { findEnclosingPackage, findPackageDirectories } from "./packages.js";
import { convertStlToObj, isTextStl } from "./stl.js";

const NATIVE_FORMAT = /\.(stl|obj|msh)$/i;
const COLLADA_FORMAT = /\.dae$/i;

export interface UrdfSource {
  path: string;
  files: ModelFiles;
  /** The cell's `model_folders`. */
  directories: string[];
}

/** Resolves and loads a URDF's meshes, keyed by path because `visual/` and `collision/` repeat file names. */
export class MeshAssets {
  /** The URDF filenames of the omitted visual meshes. */
  readonly skipped = new Set<string>();
  private readonly assets = new Map<string, { name: string; file: string; scale: number[]; inertia: string }>();
  private readonly directory: string;

  constructor(
    private readonly source: UrdfSource,
    /** From the URDF's optional `<mujoco><compiler>`. */
    private readonly meshdir = "",
  ) {
    this.directory = dirname(source.path);
    const packageDirectory = findEnclosingPackage(this.directory);
    if (packageDirectory) source.files.allowAssetsIn(packageDirectory);
  }

  /** Throws if the mesh cannot be loaded, because a link without its shape would pass every check. */
  addCollisionMesh(mesh: XmlElement): string {
    const { filename = "" } = mesh.attributes;
    if (!NATIVE_FORMAT.test(filename) && !COLLADA_FORMAT.test(filename)) {
      throw new ModelError(`${mesh.location}: the collision mesh ${filename} must be STL, OBJ, MSH or DAE`);
    }
    const asset = this.addAsset(mesh, filename);
    asset.inertia = "convex";
    return asset.name;
  }

  /** Skips a mesh that cannot be loaded. COLLADA yields only a hull, so it is loaded only for the monitor: `isChecked`. */
  addVisualMesh(mesh: XmlElement, isChecked: boolean): string | undefined {
    const { filename = "" } = mesh.attributes;
    try {
      if (isChecked && COLLADA_FORMAT.test(filename))
        return this.source.files.loadAtomically(() => this.addCollisionMesh(mesh));
      if (NATIVE_FORMAT.test(filename)) return this.addAsset(mesh, filename).name;
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
    }
    this.skipped.add(filename);
    return undefined;
  }

  formatAssets(): string[] {
    return [...this.assets.values()].map((asset) => formatElement("mesh", asset));
  }

  private addAsset(mesh: XmlElement, filename: string) {
    const { files } = this.source;
    const scale = parseNumbers(mesh, "scale", 3, [1, 1, 1]);
    const sourcePath = files.loadFile(
      this.listCandidatePaths(filename.replaceAll("\\", "/"), mesh.location),
      mesh.location,
      COLLADA_FORMAT.test(filename) ? ASSET_TYPES.collada : ASSET_TYPES.mesh,
    );

    const key = `${scale} ${sourcePath}`;
    const existingAsset = this.assets.get(key);
    if (existingAsset) return existingAsset;

    const path = this.convertMesh(sourcePath) ?? sourcePath;
    // Shell inertia needs no volume, which a visual mesh may lack.
    const asset = {
      name: `mesh_${this.assets.size + 1}`,
      file: getRelativePosixPath(this.directory, path),
      scale,
      inertia: "shell",
    };
    this.assets.set(key, asset);
    return asset;
  }

  /** Converts a format that MuJoCo cannot read to OBJ, and returns the new path. */
  private convertMesh(path: string): string | undefined {
    const { files } = this.source;
    const bytes = files.getBytes(path);
    if (COLLADA_FORMAT.test(path)) return files.addGenerated(`${path}.obj`, convertColladaToObj(path, bytes));
    return /\.stl$/i.test(path) && isTextStl(bytes)
      ? files.addGenerated(`${path}.obj`, convertStlToObj(bytes))
      : undefined;
  }

  private listCandidatePaths(filename: string, location: string): string[] {
    const [, name, rest] = filename.match(/^(?:package|model):\/\/+([^/]+)\/(.+)$/) ?? [];
    if (name === undefined || rest === undefined) {
      // A `file:` path may be percent-encoded, and on Windows has a slash before the drive letter.
      const literalPath = filename.replace(/^file:\/\/(\/(?=[A-Za-z]:))?/, "");
      const paths = literalPath === filename ? [literalPath] : [literalPath, decodeEscapes(literalPath)];
      return paths.flatMap((path) =>
        [".", this.meshdir.replaceAll("\\", "/"), ".."].map((base) => resolve(this.directory, base, path)),
      );
    }

    for (const root of findPackageDirectories(name, this.directory, this.source.directories)) {
      if (!isFile(join(root, rest))) continue;
      this.source.files.allowAssetsIn(root);
      return [join(root, rest)];
    }
    throw new ModelError(
      `${location} names ${filename}, which is in no package near the URDF. ` +
        `List the directory of ${name} under model_folders, or give init --model-folder`,
    );
  }
}
