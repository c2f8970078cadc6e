import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { registerCleanup } from "./cleanup.js";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));
export const MAIN = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));

/** `process.env` without the developer's HOLDPOINT_ variables. */
export const BASE_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("HOLDPOINT_")),
);

export interface RunOptions {
  env?: Record<string, string>;
  cwd?: string;
  input?: string;
  /** A prefix for the command line, such as `prlimit` with its flags. */
  wrapperCommand?: string[];
}

export interface ProcessResult {
  /** null if a signal terminated the process. */
  status: number | null;
  stdout: string;
  stderr: string;
}

export interface CliProcess {
  child: ChildProcessWithoutNullStreams;
  /** Updated while the process runs. */
  output: ProcessResult;
  exited: Promise<ProcessResult>;
  /** Waits until stdout matches `pattern`. Rejects with the output if the process exits first. */
  waitForOutput(pattern: RegExp): Promise<RegExpExecArray>;
  /** Sends `signal` and waits for the exit. */
  kill(signal?: NodeJS.Signals): Promise<ProcessResult>;
}

/** Runs the built CLI and waits for its exit. */
export function runCli(args: string[], options: RunOptions = {}): Promise<ProcessResult> {
  const { child, exited } = spawnCli(args, options);
  child.stdin.end(options.input);
  return exited;
}

/** Spawns the built CLI, and kills it at cleanup. */
export function spawnCli(args: string[], { env, cwd, wrapperCommand = [] }: RunOptions = {}): CliProcess {
  const [program = process.execPath, ...programArgs] = [...wrapperCommand, process.execPath, MAIN, ...args];
  const child = spawn(program, programArgs, { cwd, env: { ...BASE_ENV, ...env } });

  const output: ProcessResult = { status: null, stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  const exited = new Promise<ProcessResult>((resolve) => child.on("close", (status) => resolve({ ...output, status })));

  const waitForOutput: CliProcess["waitForOutput"] = (pattern) =>
    new Promise((resolve, reject) => {
      const checkOutput = () => {
        const match = pattern.exec(output.stdout);
        if (match) resolve(match);
        else child.stdout.once("data", checkOutput);
      };
      checkOutput();
      void exited.then(({ status, stdout, stderr }) =>
        reject(new Error(`holdpoint ${args[0]} ended (${status}) without printing ${pattern}:\n${stdout}${stderr}`)),
      );
    });

  const kill: CliProcess["kill"] = (signal = "SIGKILL") => {
    child.kill(signal);
    return exited;
  };
  registerCleanup(kill);
  return { child, output, exited, waitForOutput, kill };
}
