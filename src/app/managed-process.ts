import { type ChildProcess, spawn } from "node:child_process";
import { appendFileSync } from "node:fs";

const MAX_OUTPUT_LENGTH = 64 * 1024;
const STOP_TIMEOUT_MS = 15_000;
const runningProcesses = new Set<ChildProcess>();

// Leave no orphans when this process exits.
process.on("exit", () => {
  for (const child of runningProcesses) child.kill("SIGKILL");
});

export interface ManagedProcessOptions {
  name: string;
  command: string;
  args: string[];
  env?: Record<string, string>;
  /** Matches stdout or stderr once the process is ready. */
  readyPattern: RegExp;
  /** stdout and stderr are appended to this file. */
  logFile?: string;
  /** Shields the process from Ctrl-C, so that the parent controls the shutdown order. */
  detached?: boolean;
}

/** A child process that can be stopped and restarted. */
export class ManagedProcess {
  /** The tail of stdout and stderr, across restarts. */
  output = "";
  /** Resolves with the exit status or signal of the current process. */
  exited: Promise<number | string> = Promise.resolve(0);
  private process: ChildProcess | undefined;

  constructor(private readonly options: ManagedProcessOptions) {}

  get name(): string {
    return this.options.name;
  }

  /** undefined unless it is running. */
  get pid(): number | undefined {
    return this.process?.pid;
  }

  /** Resolves when `readyPattern` matches. Rejects with the output if the process exits first. */
  start(): Promise<void> {
    const { name, command, args, env, readyPattern, logFile, detached } = this.options;
    // The child must not inherit this process's broker settings.
    const inherited = Object.entries(process.env).filter(([variable]) => !variable.startsWith("HOLDPOINT_NATS"));
    const child = spawn(command, args, {
      env: { ...Object.fromEntries(inherited), ...env },
      stdio: ["ignore", "pipe", "pipe"],
      detached,
    });
    this.process = child;
    runningProcesses.add(child);

    let currentOutput = "";
    this.exited = new Promise((resolve) => {
      child.on("error", (error) => {
        currentOutput += error.message;
      });
      child.on("close", (status, signal) => {
        runningProcesses.delete(child);
        this.process = undefined;
        resolve(signal ?? status ?? 1);
      });
    });

    return new Promise((resolve, reject) => {
      const handleOutput = (text: string) => {
        if (logFile) appendFileSync(logFile, text);
        this.output = (this.output + text).slice(-MAX_OUTPUT_LENGTH);
        currentOutput = (currentOutput + text).slice(-MAX_OUTPUT_LENGTH);
        if (readyPattern.test(currentOutput)) resolve();
      };
      for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", handleOutput);
      void this.exited.then(() => reject(new Error(`${name} did not start:\n${currentOutput.slice(-2000).trim()}`)));
    });
  }

  sendSignal(signal: NodeJS.Signals): void {
    this.process?.kill(signal);
  }

  /** Sends `signal`, then SIGKILL after `STOP_TIMEOUT_MS`, and waits for the exit. */
  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | string> {
    this.sendSignal(signal);
    using _timeout = setTimeout(() => this.sendSignal("SIGKILL"), STOP_TIMEOUT_MS);
    return await this.exited;
  }
}
