import { execFile } from "node:child_process";
import { registerCleanup } from "./cleanup.js";
import { BASE_ENV, type ProcessResult, ROOT } from "./cli.js";

/** Runs Node in the project root, where the package name `holdpoint` resolves to the build. */
export function runNode(args: string[], env: Record<string, string> = {}): Promise<ProcessResult> {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, args, { cwd: ROOT, env: { ...BASE_ENV, ...env } }, (_, stdout, stderr) =>
      resolve({ status: child.exitCode, stdout, stderr }),
    );
    registerCleanup(() => child.kill());
  });
}
