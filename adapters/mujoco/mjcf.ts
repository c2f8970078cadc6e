import { dirname, isAbsolute, posix, resolve } from "node:path";
import { ModelError } from "../../src/device/model.js";
import { ASSET_TYPES, type AssetType } from "./asset-formats.js";
import { buildUsagePredicate, getAssetName } from "./asset-usage.js";
import { AssetFormatError, findFile, type ModelFiles } from "./model-files.js";
import { formatElement, parseXml, replaceElements, type XmlElement } from "./xml.js";

const FILE_ATTRIBUTE = /^file(right|left|up|down|front|back)?$/;

/** An element of the file `path`, which the model `entry` includes. `compiler` has that model's settings. */
interface Declaration {
  element: XmlElement;
  path: string;
  entry: string;
  compiler: Record<string, string>;
}

/** An existing file. `topDirectory` is the highest that the relative path to it passes through. */
interface Reference {
  path: string;
  topDirectory: string;
  location: string;
}

/** A file that a model names and that is not stored. */
export interface OmittedFile {
  file: string;
  reason: string;
}

/**
 * Loads the files that `entry` uses. The declaration of any other is removed from the stored XML, so that the stored
 * model is complete. XML errors are left to MuJoCo's more lenient parser.
 */
export function collectMjcfFiles(files: ModelFiles, entry: string): OmittedFile[] {
  const collector = new MjcfCollector(files);
  collector.readModel(entry, []);
  return collector.loadAssets();
}

class MjcfCollector {
  private readonly elementsByPath = new Map<string, XmlElement[]>();
  private readonly declarations: Declaration[] = [];
  private readonly attachedModels = new Set<XmlElement>();

  constructor(private readonly files: ModelFiles) {}

  /** Reads `entry`, its includes and the models that it attaches, each of which has its own asset directories. */
  readModel(entry: string, parentEntries: string[]): void {
    if (parentEntries.includes(entry)) throw new ModelError(`${entry} attaches itself`);

    const declarations: Declaration[] = [];
    const compiler = {};
    const included = new Set<string>();
    const includeFile = (path: string) => {
      if (included.has(path)) return;
      included.add(path);

      const parseFile = () => parseXml(path, this.files.getBytes(path)).elements;
      for (const element of this.elementsByPath.getOrInsertComputed(path, parseFile)) {
        const declaration = { element, path, entry, compiler };
        const { name, attributes } = element;
        declarations.push(declaration);
        if (name === "compiler") Object.assign(compiler, attributes);
        if (name === "include" && attributes.file)
          includeFile(this.loadReference(resolveReference(declaration, attributes.file), ASSET_TYPES.include));
      }
    };
    includeFile(entry);

    const attachedNames = declarations.flatMap(({ element }) =>
      element.name === "attach" ? element.attributes.model : [],
    );
    for (const declaration of declarations) {
      const { element } = declaration;
      const { name, file } = element.attributes;
      this.declarations.push(declaration);
      // A nameless model takes its name from its contents.
      if (element.name !== "model" || !file || !attachedNames.some((each) => !name || each === name)) continue;

      this.attachedModels.add(element);
      this.readModel(this.loadReference(resolveReference(declaration, file), ASSET_TYPES.model), [
        ...parentEntries,
        entry,
      ]);
    }
  }

  loadAssets(): OmittedFile[] {
    const isUsed = buildUsagePredicate([...this.elementsByPath.values()].flat());
    const omitted = new Map<XmlElement, OmittedFile>();

    for (const declaration of this.declarations) {
      const { element } = declaration;
      const names = listFileNames(element);
      if (names.length === 0 || element.name === "include" || this.attachedModels.has(element)) continue;

      const references = names.map((name) => resolveAssetReference(declaration, name));
      const isUnused = element.name === "model" || !isUsed(element);
      const reason = isUnused ? "unused" : this.loadAsset(element, references);
      if (reason) omitted.set(element, { file: names.join(", "), reason });
    }

    for (const [path, elements] of this.elementsByPath) {
      const replaced = elements.filter((element) => omitted.has(element));
      if (replaced.length > 0)
        this.files.addGenerated(path, replaceElements(this.files.getBytes(path), replaced, formatSubstitute));
    }
    return [...omitted.values()];
  }

  /** Returns the reason if a texture is left out. It affects no motion, so an invalid one is not an error. */
  private loadAsset(element: XmlElement, references: Reference[]): string | undefined {
    const type = getAssetType(element);
    if (!type) return undefined;

    try {
      this.files.loadAtomically(() => references.map((reference) => this.loadReference(reference, type)));
    } catch (error) {
      if (element.name === "texture" && error instanceof AssetFormatError) return `not ${type.label}`;
      throw error;
    }
    return undefined;
  }

  private loadReference({ path, topDirectory, location }: Reference, type: AssetType): string {
    this.files.loadFile([path], location, type);
    this.files.addTraversedDirectory(topDirectory);
    return path;
  }
}

function resolveAssetReference(declaration: Declaration, name: string): Reference {
  const { element, compiler } = declaration;
  if (element.name === "model") return resolveReference(declaration, name);

  const assetDirectory = (element.name === "texture" ? compiler.texturedir : compiler.meshdir) ?? compiler.assetdir;
  return resolveReference(declaration, compiler.strippath === "true" ? posix.basename(name) : name, assetDirectory);
}

/** Follows MuJoCo's search order: the asset directory under the entry's directory, then the referencing file's. */
function resolveReference(declaration: Declaration, name: string, assetDirectory = ""): Reference {
  const { location } = declaration.element;
  const [posixName, posixDirectory] = [toPosixPath(name), toPosixPath(assetDirectory)];
  if (isAbsolute(posixName) || isAbsolute(posixDirectory)) {
    throw new ModelError(`${location} names ${name} by an absolute path. Make it relative, so that it can be stored`);
  }

  const buildCandidate = (base: string, relativePath: string) => ({
    path: resolve(dirname(base), relativePath),
    topDirectory: resolve(dirname(base), /^(\.\.\/)*/.exec(relativePath)?.[0] ?? ""),
    location,
  });
  const fromEntry = buildCandidate(declaration.entry, posix.join(posixDirectory, posixName));
  const fromFile = buildCandidate(declaration.path, posix.normalize(posixName));
  return findFile([fromEntry.path, fromFile.path], location) === fromEntry.path ? fromEntry : fromFile;
}

/** A texture's `builtin` overrides its files, and its `file` overrides those of the cube's faces. */
function listFileNames({ name, attributes }: XmlElement): string[] {
  if (name === "texture" && (attributes.builtin ?? "none") !== "none") return [];
  if (attributes.file) return [toPosixPath(attributes.file)];
  return Object.entries(attributes).flatMap(([key, value]) =>
    FILE_ATTRIBUTE.test(key) && value ? toPosixPath(value) : [],
  );
}

/** Returns undefined if MuJoCo reads no file for `element`. */
function getAssetType({ name, attributes }: XmlElement): AssetType | undefined {
  if (name === "flexcomp")
    return attributes.type === "mesh" || attributes.type === "gmsh" ? ASSET_TYPES[attributes.type] : undefined;
  return name === "mesh" || name === "texture" || name === "hfield" || name === "skin" ? ASSET_TYPES[name] : undefined;
}

/** A material may still name a texture. A shape gets no substitute, so a reference to one is an error. */
function formatSubstitute(element: XmlElement): string {
  if (element.name !== "texture") return "";
  const name = getAssetName(element) || undefined;
  return formatElement("texture", { name, type: element.attributes.type, builtin: "flat", width: 1, height: 1 });
}

function toPosixPath(path: string): string {
  return path.replaceAll("\\", "/");
}
