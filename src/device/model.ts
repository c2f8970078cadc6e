import { z } from "zod";
import { sha256, toCanonicalJson } from "../events/digest.js";
import { Identifier, Sha256 } from "../events/values.js";
import type { Additions } from "./additions.js";

/** A model as a cell names it. */
export interface ModelSource {
  /** A bundled name, or a path relative to `directory`. */
  model: string;
  directory: string;
  /** Directories beyond the model's own from which it may read files. */
  model_folders: string[];
  additions?: Additions;
  /** The adapter's own settings, as the cell gives them. The adapter checks them. */
  options?: Record<string, unknown>;
  /** True when nothing can be proposed for the source, so that a machine may run freely. */
  observe_only?: boolean;
}

/** A model with everything that it needs, so that it opens the same anywhere. */
export interface Model {
  adapter: string;
  id: string;
  /** The key in `files` of the main file; null for a model that needs none. */
  entry: string | null;
  /** By relative path, with forward slashes. */
  files: Record<string, Uint8Array>;
  /** Other settings that affect the physics. */
  options: Record<string, unknown>;
  /** What only a cell supplies: the location of a recording, a feed or a module, or the envelope as JSON. Never hashed or stored. */
  local?: Record<string, string>;
}

/** A model with hashes in place of its files. The hash of its canonical JSON is the model's hash. */
export const Manifest = z.strictObject({
  adapter: Identifier,
  id: Identifier,
  entry: z.string().nullable(),
  files: z.record(z.string(), Sha256),
  options: z.record(z.string(), z.unknown()),
});
export type Manifest = z.infer<typeof Manifest>;

export interface HashedModel {
  model: Model;
  manifest: Manifest;
  sha256: string;
}

export function hashModel(model: Model): HashedModel {
  const files = Object.fromEntries(Object.entries(model.files).map(([path, bytes]) => [path, sha256(bytes)]));
  const { local: _, ...shared } = model;
  const manifest = { ...shared, files };
  return { model, manifest, sha256: sha256(toCanonicalJson(manifest)) };
}

/** An invalid model. The message is written for the user. */
export class ModelError extends Error {
  override name = "ModelError";
}

export const MAX_MODEL_BYTES = 512 * 1024 * 1024;
