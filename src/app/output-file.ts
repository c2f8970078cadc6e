import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { type FileHandle, open, readdir, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { renameDurably } from "../cell/atomic-write.js";
import { LOG_FILE } from "../log/sqlite/sqlite-reader.js";
import { UsageError } from "./usage-error.js";

const TEMPORARY_SUFFIX = /\.holdpoint-[0-9a-f]{8}\.partial$/;
const ABANDONED_AFTER_MS = 24 * 3600 * 1000;
/** Its stdin closes when the parent process ends, whatever the cause. */
const CLEANUP_SCRIPT = 'process.stdin.resume().on("close", () => fs.rmSync(process.argv[1], { force: true }))';

interface OutputOptions {
  /** Replace an existing file. */
  force?: boolean | undefined;
  mode?: number;
}

/** A file that appears under its name only when it is whole. No part of it outlives the process, even at SIGKILL. */
export class OutputFile implements AsyncDisposable {
  private constructor(
    private readonly path: string,
    private readonly options: OutputOptions,
    readonly temporaryPath: string,
    readonly handle: FileHandle,
    private readonly resources: AsyncDisposableStack,
  ) {}

  static async open(path: string, options: OutputOptions): Promise<OutputFile> {
    assertReplaceable(path, options);
    const temporaryPath = `${path}.holdpoint-${randomBytes(4).toString("hex")}.partial`;

    await using stack = new AsyncDisposableStack();
    stack.use(startCleanupProcess(temporaryPath));
    const handle = await open(temporaryPath, "wx", options.mode).catch((error) => {
      throw new UsageError(`${path} cannot be written: ${error.message.replace(/, open .*/, "")}.`);
    });
    stack.defer(() => rm(temporaryPath, { force: true }));
    stack.use(handle);

    await removeAbandonedFiles(temporaryPath);
    return new OutputFile(path, options, temporaryPath, handle, stack.move());
  }

  /** Syncs the file and gives it its name. */
  async commit(): Promise<void> {
    // A write stream closes `handle`, so the file is opened again.
    await this.handle.close();
    await writeFile(this.temporaryPath, "", { flag: "r+", flush: true });
    assertReplaceable(this.path, this.options);
    await renameDurably(this.temporaryPath, this.path);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.resources.disposeAsync();
  }
}

function assertReplaceable(path: string, { force }: OutputOptions): void {
  if ([LOG_FILE, `${LOG_FILE}-wal`].includes(basename(path)) && existsSync(join(dirname(path), LOG_FILE))) {
    throw new UsageError(`${path} would replace a file of the log in ${dirname(path)}. Choose another name.`);
  }
  if (!force && existsSync(path)) throw new UsageError(`${path} exists already. To replace it, add --force.`);
}

/** It is detached, so a signal to this process's group misses it. It holds stderr, so a caller's pipe awaits it. */
function startCleanupProcess(path: string) {
  return spawn(process.execPath, ["--eval", CLEANUP_SCRIPT, "--", path], {
    detached: true,
    windowsHide: true,
    stdio: ["pipe", "ignore", "inherit"],
    env: { ...process.env, NODE_OPTIONS: "" },
  });
}

/** A power loss ends the clean-up process too. This removes what it left: for the same output, or a day ago. */
async function removeAbandonedFiles(temporaryPath: string): Promise<void> {
  const [directory, ownName] = [dirname(temporaryPath), basename(temporaryPath)];

  const removeIfAbandoned = async (name: string) => {
    const path = join(directory, name);
    const isSameOutput = name.replace(TEMPORARY_SUFFIX, "") === ownName.replace(TEMPORARY_SUFFIX, "");
    if (isSameOutput || Date.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER_MS) await rm(path);
  };
  // Another user's files, or a directory that cannot be listed, must not prevent the output.
  const names = await readdir(directory).catch(() => []);
  await Promise.allSettled(
    names.filter((name) => name !== ownName && TEMPORARY_SUFFIX.test(name)).map(removeIfAbandoned),
  );
}
