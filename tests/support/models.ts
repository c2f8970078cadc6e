import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { readNames } from "../../adapters/mujoco/compiled-model.js";
import { compileModel } from "../../adapters/mujoco/engine.js";
import { packMujoco } from "../../adapters/mujoco/pack.js";
import type { Additions } from "../../src/device/additions.js";
import { createTempDirectory } from "./cleanup.js";

/** `path` is relative to tests/models. */
export function getTestModelPath(path: string): string {
  return fileURLToPath(new URL(`../models/${path}`, import.meta.url));
}

type ElementKind = Parameters<typeof readNames>[1];

export const REACH_URDF = getTestModelPath("ros/src/reach_description/urdf/reach.urdf");

/** Writes `files` into a temporary directory, and returns the path of the first. */
export function writeFiles(files: Record<string, string | Uint8Array>): string {
  const directory = join(createTempDirectory(), "work");
  const paths = Object.entries(files).map(([name, content]) => {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  });
  return paths[0] as string;
}

export function packTestModel(model: string, additions: Additions = {}, model_folders: string[] = []) {
  return packMujoco({ model, directory: dirname(model), model_folders, additions });
}

/** Compiles a model and sets it to its keyframe `home`, if it has one. */
export async function compileTestModel(path: string, additions: Additions = {}, options = {}) {
  const { mujoco, model } = await compileModel(packTestModel(path, additions).model, options);
  const data = new mujoco.MjData(model);
  const listNames = (kind: ElementKind) => readNames(model, kind);
  if (listNames("keyframe").includes("home"))
    mujoco.mj_resetDataKeyframe(model, data, listNames("keyframe").indexOf("home"));
  mujoco.mj_forward(model, data);

  /** Returns the `size` entries of `array` for the element `name`. */
  const readField = (array: Float64Array, kind: ElementKind, name: string, size = 1) => {
    const index = listNames(kind).indexOf(name);
    if (index < 0) throw new Error(`there is no ${kind} ${name}`);
    return [...array.subarray(size * index, size * (index + 1))];
  };
  return { mujoco, model, data, listNames, readField };
}
