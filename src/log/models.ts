import { type HashedModel, MAX_MODEL_BYTES, Manifest } from "../device/model.js";
import { sha256, toCanonicalJson } from "../events/digest.js";
import { tryParseJson } from "../events/json.js";
import { sanitizeText } from "../events/values.js";
import { type Log, type LogReader, LogUnavailableError } from "./log.js";

const PATH_TRAVERSAL = /^([/\\]|[a-z]:)|(^|[/\\])\.\.([/\\]|$)/i;

export class CorruptModelError extends LogUnavailableError {
  override name = "CorruptModelError";
}

/** Stores a model's files by hash, so that the log does not depend on the originals. */
export async function storeModel(log: Pick<Log, "putBlob">, { model, manifest, sha256: modelHash }: HashedModel) {
  for (const [path, bytes] of Object.entries(model.files)) await log.putBlob(manifest.files[path] as string, bytes);
  await log.putBlob(modelHash, Buffer.from(toCanonicalJson(manifest)));
}

type BlobReader = Pick<LogReader, "getBlob">;

export async function loadManifest(log: BlobReader, modelHash: string): Promise<Manifest> {
  return parseManifest(await readVerifiedBlob(log, modelHash, `The manifest of the model ${modelHash}`), modelHash);
}

export async function loadModel(log: BlobReader, modelHash: string): Promise<HashedModel> {
  const manifest = await loadManifest(log, modelHash);
  const files: Record<string, Uint8Array> = {};
  let totalBytes = 0;

  for (const [path, hash] of Object.entries(manifest.files)) {
    files[path] = await readVerifiedBlob(log, hash, `The file ${sanitizeText(path)} of the model ${modelHash}`);
    totalBytes += files[path].length;
    if (totalBytes > MAX_MODEL_BYTES) throw new CorruptModelError(`The model ${modelHash} exceeds the 512 MB limit.`);
  }
  return { model: { ...manifest, files }, manifest, sha256: modelHash };
}

async function readVerifiedBlob(log: BlobReader, hash: string, label: string): Promise<Uint8Array> {
  const bytes = await log.getBlob(hash);
  if (bytes && sha256(bytes) === hash) return bytes;
  throw new CorruptModelError(`${label} is ${bytes ? "not the one recorded" : "missing"}.`);
}

/** A bundle's manifests are untrusted, and an adapter may write their files to a directory. */
function parseManifest(bytes: Uint8Array, modelHash: string): Manifest {
  const manifest = Manifest.safeParse(tryParseJson(Buffer.from(bytes).toString())).data;
  if (!manifest) throw new CorruptModelError(`The manifest of the model ${modelHash} is not valid.`);

  const path = [...Object.keys(manifest.files), manifest.entry ?? ""].find((each) => PATH_TRAVERSAL.test(each));
  if (path === undefined) return manifest;
  throw new CorruptModelError(`The model ${modelHash} names ${sanitizeText(path)}, a path outside its directory.`);
}
