import type { z } from "zod";
import type { Envelope } from "../events/envelope.js";
import type { SourceEntry } from "./cell-schema.js";

type DeepPartial<Value> = Value extends unknown[]
  ? Value
  : Value extends object
    ? { [Key in keyof Value]?: DeepPartial<Value[Key]> }
    : Value;

/** A partial source entry, in the cell file's format. */
export type SourceChanges = DeepPartial<
  Omit<z.input<typeof SourceEntry>, "envelope"> & { envelope: Envelope | string }
>;

/** Merges maps recursively and replaces other values. Never mutates `original`, which YAML aliases may share. */
export function mergeChanges(original: unknown, changes: unknown): unknown {
  if (changes === undefined) return original;
  if (!isMap(original) || !isMap(changes)) return changes;

  const entries = Object.entries(changes).map(([key, value]) => [key, mergeChanges(original[key], value)]);
  return { ...original, ...Object.fromEntries(entries) };
}

function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
