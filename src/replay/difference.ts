export interface Difference {
  /** A dotted path, such as `preview.end_hash`. */
  path: string;
  recorded: unknown;
  replayed: unknown;
}

/** Compares as JSON does: an undefined property is absent, and -0 equals 0. Skips `ignoredKey` at any depth. */
export function findFirstDifference(recorded: unknown, replayed: unknown, ignoredKey?: string): Difference | undefined {
  if (recorded === replayed) return undefined;
  if (!isObject(recorded) || !isObject(replayed) || Array.isArray(recorded) !== Array.isArray(replayed)) {
    return { path: "", recorded, replayed };
  }

  const keys =
    Array.isArray(recorded) && Array.isArray(replayed)
      ? (recorded.length > replayed.length ? recorded : replayed).keys()
      : Object.keys({ ...replayed, ...recorded });

  for (const key of keys) {
    const found = key !== ignoredKey && findFirstDifference(recorded[key], replayed[key], ignoredKey);
    if (found) return { ...found, path: found.path ? `${key}.${found.path}` : String(key) };
  }
  return undefined;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}
