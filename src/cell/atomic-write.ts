import { mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** A crash or a full disk leaves the previous contents of `path` intact. `secret` restricts access to the owner. */
export async function writeFileAtomically(path: string, text: string, { secret = false } = {}): Promise<void> {
  const temporaryPath = `${path}.${process.pid}.new`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: secret ? 0o700 : 0o777 });
    await writeFile(temporaryPath, text, { mode: secret ? 0o600 : 0o666, flush: true });
    await renameDurably(temporaryPath, path);
  } catch (cause) {
    await rm(temporaryPath, { force: true }).catch(() => {});
    throw new Error(`Cannot write in ${dirname(path)}: ${(cause as Error).message}`, { cause });
  }
}

export async function renameDurably(oldPath: string, newPath: string): Promise<void> {
  await rename(oldPath, newPath);
  await syncDirectory(dirname(newPath));
}

/** Makes a rename or removal in `directory` survive a power loss. Windows cannot sync a directory. */
export async function syncDirectory(directory: string): Promise<void> {
  if (process.platform === "win32") return;
  await using handle = await open(directory, "r");
  await handle.sync();
}
