import { fork } from "node:child_process";
import { availableParallelism } from "node:os";
import type { CellSource } from "../cell/cell.js";
import type { RunRequest, RunResult } from "./repeat-process.js";
import { packModel } from "./source-models.js";
import { UsageError } from "./usage-error.js";

const RUN_TIMEOUT_MS = 600_000;

/** Runs `source` in `runCount` new processes. `hashes` maps each resulting hash to its number of runs. */
export async function checkRepeatability(source: CellSource, runCount: number, steps: number) {
  const request = { hashed: await packModel(source), steps };
  const report = { source: source.id, live: false, hashes: {} as Record<string, number> };
  let remainingCount = runCount;

  const performRuns = async () => {
    while (remainingCount-- > 0 && !report.live) {
      const result = await runInChildProcess(request);
      if ("failure" in result) {
        remainingCount = 0;
        throw new UsageError(`${source.id} could not be run: ${result.failure}`);
      }
      if ("live" in result) report.live = true;
      else report.hashes[result.hash] = (report.hashes[result.hash] ?? 0) + 1;
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, performRuns));
  return report;
}

function runInChildProcess(request: RunRequest): Promise<RunResult> {
  const child = fork(new URL("./repeat-process.js", import.meta.url), {
    execArgv: [],
    serialization: "advanced",
    // An adapter's stdout must not mix with the report.
    stdio: ["ignore", 2, 2, "ipc"],
    timeout: RUN_TIMEOUT_MS,
    killSignal: "SIGKILL",
  });

  return new Promise((resolve) => {
    child.once("message", resolve);
    child.on("error", ({ message }) => resolve({ failure: message }));
    child.once("close", (status) => {
      const failure = status === null ? "it was killed, or took over 10 minutes" : `it exited with status ${status}`;
      resolve({ failure });
    });
    child.send(request);
  });
}
