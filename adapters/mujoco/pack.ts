import { readdirSync } from "node:fs";
import { basename, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { type Model, ModelError, type ModelSource } from "../../src/device/model.js";
import { parseOptions } from "../../src/device/options.js";
import { toIdentifier } from "../../src/events/values.js";
import { collectMjcfFiles, type OmittedFile } from "./mjcf.js";
import { isFile, ModelFiles } from "./model-files.js";
import { convertUrdf, type UrdfMetadata } from "./urdf/convert.js";
import { parseXml } from "./xml.js";

const BUNDLED_DIRECTORY = fileURLToPath(new URL("models/", import.meta.resolve("holdpoint/package.json")));

export interface PackedModel {
  model: Model;
  /** URDF data that MJCF cannot represent. */
  urdf?: UrdfMetadata;
  omitted?: OmittedFile[];
}

/**
 * Packs an MJCF or URDF file and the files that it references, reading only the allowed directories. The MJCF converted
 * from a URDF is stored too, so that replay does not depend on the converter's version.
 */
export function packMujoco(source: ModelSource): PackedModel {
  const { model, directory, model_folders, additions = {} } = source;
  parseOptions(z.strictObject({}), source);

  const path = resolveModelPath(model, directory);
  const directories = model_folders.map((each) => resolve(directory, each));
  const files = new ModelFiles(path, directories);

  const xml = parseXml(path, files.getBytes(files.loadFile([path], "the cell")));
  const [root] = xml.elements;
  const id = toIdentifier(root?.attributes.model || root?.attributes.name || basename(path, extname(path)));

  if (root?.name === "mujoco") {
    const omitted = collectMjcfFiles(files, path);
    return { model: { adapter: "mujoco", id, ...files.toModelFiles(path), options: additions }, omitted };
  }
  if (root?.name === "robot") {
    const { mjcf, metadata } = convertUrdf(xml, { path, files, directories });
    const servos = { ...Object.fromEntries(metadata.drivenJoints.keys().map((id) => [id, {}])), ...additions.servos };
    const converted = files.toModelFiles(files.addGenerated(`${path}.xml`, Buffer.from(mjcf)));
    return { model: { adapter: "mujoco", id, ...converted, options: { ...additions, servos } }, urdf: metadata };
  }

  const found = root ? `its root is <${root.name}>` : "it contains no XML";
  throw new ModelError(`${path} is neither MJCF (<mujoco>) nor URDF (<robot>): ${found}`);
}

function resolveModelPath(model: string, directory: string): string {
  const bundledNames = readdirSync(BUNDLED_DIRECTORY)
    .filter((file) => file.endsWith(".xml"))
    .map((file) => basename(file, ".xml"));
  if (bundledNames.includes(model)) return join(BUNDLED_DIRECTORY, `${model}.xml`);

  const path = resolve(directory, model);
  if (isFile(path)) return path;
  const cause = model === "" ? "none is named" : `there is no file ${path}`;
  throw new ModelError(`${cause}, and the bundled models are ${bundledNames.join(", ")}`);
}
