import { isModulePath, omitImportsHash } from "../../adapters/module/adapter.js";
import { type CellSource, readCell } from "../cell/cell.js";
import { type HashedModel, hashModel, type Model, ModelError } from "../device/model.js";
import type { VisualScene } from "../device/visual-scene.js";
import type { OpenDevice } from "../replay/engine.js";
import { ADAPTERS, openDevice, requiresCell } from "./adapters.js";
import { packModel } from "./source-models.js";

/** Adapter modules and recordings are loaded only from `cellPath`, and only if their hash matches the log's. */
export function createDeviceOpener(cellPath: string | undefined): OpenDevice {
  const sources = cellPath === undefined ? [] : readCell(cellPath).sources;

  return async (stored, recorded) => {
    if (!requiresCell(stored.model)) return openDevice(stored, recorded);
    if (cellPath === undefined) {
      throw new ModelError(
        "a log holds no code or recordings. If you trust the cell that it ran from, name it with --cell",
      );
    }

    let packError: unknown;
    for (const source of sources.filter(hasLocalFiles)) {
      for (const pack of source.adapter === "ros2" ? [packVariants, packReleasedRecording] : [packVariants]) {
        const candidates = await pack(source).catch((error) => {
          packError ??= error;
          return [];
        });
        const match = candidates.map(hashModel).find(({ sha256 }) => sha256 === stored.sha256);
        if (match) return openDevice(match);
      }
    }
    throw packError ?? new ModelError(`no source in ${cellPath} has it, so its files or options have changed`);
  };
}

async function packVariants(source: CellSource): Promise<Model[]> {
  const { model } = await packModel(source);
  return [model, omitImportsHash(model)];
}

async function packReleasedRecording({ model }: CellSource): Promise<Model[]> {
  return (await import("../../adapters/ros2/recording.js")).packInFileOrder(model);
}

/** False for a live feed: a replay never connects to one. */
function hasLocalFiles({ adapter, model }: CellSource): boolean {
  return isModulePath(adapter) || (requiresCell({ adapter }) && !model.model.includes("://"));
}

export async function openScene({ model }: HashedModel): Promise<VisualScene | undefined> {
  return ADAPTERS.get(model.adapter)?.openVisualScene?.(model);
}
