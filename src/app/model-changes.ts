import type { Manifest } from "../device/model.js";
import type { Description } from "../events/description.js";
import { toCanonicalJson } from "../events/digest.js";
import { sanitizeText } from "../events/values.js";
import type { LogReader } from "../log/log.js";
import { loadManifest } from "../log/models.js";

const MAX_LISTED_CHANGES = 8;
const NEW_EPISODE = "Its episode starts anew: the machine and its objects are back at their starting state.";

/** Says how the model `modelHash` differs from the one in which `source` was last recorded. */
export async function describeModelChange(log: LogReader, source: string, recorded: Description, modelHash: string) {
  const changes = await Promise.all([loadManifest(log, recorded.model_sha256), loadManifest(log, modelHash)]).then(
    ([before, after]) => listManifestChanges(before, after),
    () => ["the earlier one cannot be read from the log"],
  );

  const unlisted = changes.splice(MAX_LISTED_CHANGES).length;
  if (unlisted > 0) changes.push(`and ${unlisted} more`);
  return `The model of ${source} has changed (${changes.join("; ")}). ${NEW_EPISODE}`;
}

/** For a new episode with an unchanged model. */
export function describeSimulatorChange(source: string, recorded: Description, attached: Description): string {
  const keys = listChangedKeys(recorded, attached);
  const versions = (["engine_version", "adapter_version"] as const)
    .filter((key) => keys.includes(key))
    .map((key) => `${key} was ${recorded[key]}, and is ${attached[key]}`);
  const changes = versions.length > 0 ? versions.join("; ") : keys.join(", ");
  return `The simulator of ${source} has changed (${changes}). ${NEW_EPISODE}`;
}

function listManifestChanges(before: Manifest, after: Manifest): string[] {
  const describeFile = (path: string) => {
    const change = !Object.hasOwn(before.files, path)
      ? "added"
      : Object.hasOwn(after.files, path)
        ? "edited"
        : "removed";
    return `${sanitizeText(path, 100)} was ${change}`;
  };
  return [
    ...(["adapter", "id", "entry"] as const)
      .filter((key) => before[key] !== after[key])
      .map((key) => sanitizeText(`its ${key} was ${before[key]}, and is ${after[key]}`)),
    ...listChangedKeys(before.options, after.options).map((key) => `the setting ${sanitizeText(key, 100)} differs`),
    ...listChangedKeys(before.files, after.files).map(describeFile),
  ];
}

function listChangedKeys(before: Record<string, unknown>, after: Record<string, unknown>): string[] {
  const keys = Object.keys({ ...before, ...after });
  return keys.filter((key) => toCanonicalJson([before[key]]) !== toCanonicalJson([after[key]]));
}
