import { readFile, stat } from "node:fs/promises";
import { basename, parse, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Adapter, Device, Simulator } from "../../src/device/device.js";
import { type Model, ModelError } from "../../src/device/model.js";
import type { OwnAdapter, OwnDevice } from "../../src/device/own-adapter.js";
import { sha256 } from "../../src/events/digest.js";
import { toIdentifier } from "../../src/events/values.js";
import { hashImportedFiles } from "./imports.js";

export const MODULE_ADAPTER_NAME = "module";
const MAX_FILE_BYTES = 256 * 1024 * 1024;

/** Distinguishes the path of a user's adapter from the name of a bundled one. */
export function isModulePath(adapter: string): boolean {
  return /\.[cm]?js$/.test(adapter);
}

/** `pack` hashes the module and its imports without running them. The log stores those hashes, never the code or its path. */
export function createModuleAdapter(path: string): Adapter {
  return {
    async pack({ model, directory, options = {} }) {
      const module = resolve(directory, path);
      const module_sha256 = sha256(await readFileWithinLimit(module));
      const imports_sha256 = await hashImportedFiles(module);
      const entry = model === "" ? null : basename(model);
      const files = entry === null ? {} : { [entry]: await readFileWithinLimit(resolve(directory, model)) };

      const id = toIdentifier(parse(entry ?? module).name);
      return {
        adapter: MODULE_ADAPTER_NAME,
        id,
        entry,
        files,
        options: { module_sha256, ...(imports_sha256 && { imports_sha256 }), own: options },
        local: { module },
      };
    },

    async open({ entry, files, options }) {
      const hash = sha256(await readFileWithinLimit(path));
      if (hash !== options.module_sha256) throw new ModelError(`${path} has changed since the cell was read`);
      if (options.imports_sha256 && options.imports_sha256 !== (await hashImportedFiles(path))) {
        throw new ModelError(`a file that ${path} imports has changed since the cell was read`);
      }

      // The query bypasses any earlier version in the module cache.
      const namespace: { default?: Partial<OwnAdapter> } = await import(`${pathToFileURL(path)}?${hash}`);
      if (typeof namespace.default?.open !== "function") {
        throw new ModelError(`${path} must have a default export with a method open(model)`);
      }

      const ownOptions = options.own as Record<string, unknown>;
      return applyDeviceDefaults(
        await namespace.default.open({ options: ownOptions, file: entry === null ? undefined : files[entry] }),
      );
    },
  };
}

/** Returns `model` as release 0.1.0 packed it, which did not hash a module's imports. */
export function omitImportsHash(model: Model): Model {
  const { imports_sha256: _, ...options } = model.options;
  return { ...model, options };
}

/** Supplies the members that are optional in a user's adapter. */
export function applyDeviceDefaults(own: OwnDevice): Device {
  if (typeof own?.createSimulator !== "function") {
    throw new ModelError("the adapter's open(model) must return { description, createSimulator }");
  }

  const labels = { adapter: MODULE_ADAPTER_NAME, adapter_version: "1", engine_version: "1" };
  const emptyLists = { joints: [], points: [], sensors: [], links: [] };
  return {
    description: {
      ...labels,
      ...emptyLists,
      seed: 0,
      tolerance: 0.01,
      dropped: 0,
      truncated: false,
      ...own.description,
    },
    createSimulator() {
      const simulator = own.createSimulator();
      simulator.sensors ??= () => [];
      simulator.warning ??= () => undefined;
      simulator.load ??= (loads) => {
        if (loads.length > 0) throw new Error("it cannot be disturbed, because it has no load()");
      };
      return simulator as Simulator;
    },
  };
}

async function readFileWithinLimit(path: string): Promise<Uint8Array> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) throw new ModelError(`there is no file ${path}`);
  if (stats.size > MAX_FILE_BYTES) throw new ModelError(`${path} has ${stats.size} bytes; the limit is 256 MB`);
  return readFile(path);
}
