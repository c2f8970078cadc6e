/** Worker entry: runs each verdict job that it receives and replies with its result. */
import { parentPort } from "node:worker_threads";
import { runVerdictJob, type VerdictJob } from "./fuzz-verdicts.js";

parentPort?.on("message", async (job: VerdictJob) => parentPort?.postMessage(await runVerdictJob(job)));
