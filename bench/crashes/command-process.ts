import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { watch } from "node:fs";
import { createInterface } from "node:readline";
import { CLI_PATH, createTempDirectory } from "../files.js";

const running = new Set<ChildProcess>();
process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

/** The cache shortens each of the many starts. */
const ENV = { ...process.env, NODE_COMPILE_CACHE: createTempDirectory() };

export type CommandProcess = ReturnType<typeof spawnCommand>;

export function spawnCommand(...args: string[]) {
  const child = spawn(process.execPath, [CLI_PATH, ...args], { env: ENV, stdio: ["ignore", "pipe", "pipe"] });
  running.add(child);

  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const closed = once(child, "close").then(([status, signal]) => {
    running.delete(child);
    return { status: status as number | null, isKilled: signal === "SIGKILL" };
  });
  const createExitError = () => new Error(`holdpoint ${args.join(" ")} exited with ${child.exitCode}: ${output}`);
  const firstLine = once(createInterface(child.stdout), "line");

  return {
    child,
    closed,
    async waitForFirstLine(): Promise<string> {
      const line = await Promise.race([firstLine, closed]);
      if (!Array.isArray(line)) throw createExitError();
      return line[0];
    },
    /** Returns false if the process succeeded instead, and throws if it failed. */
    async waitForKill(): Promise<boolean> {
      const { status, isKilled } = await closed;
      if (!isKilled && status !== 0) throw createExitError();
      return isKilled;
    },
    /** Resolves when a file whose name contains `namePart` appears in `directory`, or at the process's end. */
    async waitForFile(directory: string, namePart: string): Promise<void> {
      const created = Promise.withResolvers<void>();
      const watcher = watch(directory, (_, name) => name?.includes(namePart) && created.resolve());
      await Promise.race([created.promise, closed]);
      watcher.close();
    },
  };
}
