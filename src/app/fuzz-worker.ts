/** Worker entry: runs each seed that it receives and replies with the finding and statistics. */
import { parentPort, workerData } from "node:worker_threads";
import { createStats, runSeed } from "../fuzz/campaign.js";
import { redirectConsoleToStderr } from "./console-redirect.js";
import { openFuzzTarget } from "./fuzz-target.js";

redirectConsoleToStderr();
const target = await openFuzzTarget(workerData);

parentPort?.on("message", async (seed: number) => {
  const stats = createStats();
  const finding = await runSeed(target, seed, stats);
  parentPort?.postMessage({ finding, stats });
});
