import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { getRelativePosixPath, isFile } from "../../adapters/mujoco/model-files.js";
import { UsageError } from "../app/usage-error.js";
import { writeFileAtomically } from "../cell/atomic-write.js";
import { SCHEMA_FILE } from "../cell/cell-schema.js";
import { renderCell } from "./cell-template.js";
import { deriveSource } from "./derive-source.js";

/** Derives a source from `model`, and writes a cell that contains it to `cellPath`. */
export async function writeDerivedCell(cellPath: string, model: string, modelDirectories: string[]) {
  const source = { model, directory: process.cwd(), model_folders: modelDirectories };
  const derived = await deriveSource(source).catch((error) => {
    throw new UsageError(`${model} cannot be used: ${error.message}`);
  });

  const toCellRelative = (path: string) => getRelativePosixPath(dirname(resolve(cellPath)), resolve(path)) || ".";
  const schemaPath = toCellRelative(SCHEMA_FILE);
  const paths = {
    // A relative schema path is portable only if the package is installed in a nearby node_modules.
    schema: /^(\.\.\/)*node_modules\//.test(schemaPath) ? schemaPath : pathToFileURL(SCHEMA_FILE).href,
    model: isFile(model) ? toCellRelative(model) : model,
    model_folders: modelDirectories.map(toCellRelative),
  };
  await writeFileAtomically(cellPath, renderCell(paths, derived));
  return derived;
}
