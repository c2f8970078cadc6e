/** The fuzzer as `holdpoint fuzz` runs it, with its faults, checker and replays, once its threads are warm. */
import { fileURLToPath } from "node:url";
import { runFuzzCampaign } from "../src/app/fuzz-threads.js";
import { DEMO_CELL } from "../src/cell/cell.js";
import type { CampaignStats } from "../src/fuzz/campaign.js";
import { describeFinding } from "../src/fuzz/checker/promises.js";
import { formatNumber, reportMetric } from "./measure.js";

const JOINT1 = fileURLToPath(new URL("../../tests/property/cells/joint1.yaml", import.meta.url));
const WARM_UP_SHARE = 0.4;

await measureCheckedSteps("joint1, on one thread", { cell: JOINT1, jobs: 1, steps: 400_000 }, 15_000);
await measureCheckedSteps("joint1, on two threads", { cell: JOINT1, jobs: 2, steps: 800_000 }, 30_000);
await measureCheckedSteps("the demo cell in MuJoCo, on one thread", { cell: DEMO_CELL, jobs: 1, steps: 15_000 });

async function measureCheckedSteps(
  name: string,
  campaign: { cell: string; jobs: number; steps: number },
  atLeast?: number,
) {
  const samples = [{ steps: 0, actions: 0, timeMs: performance.now() }];
  const onProgress = ({ steps, actions }: CampaignStats) => samples.push({ steps, actions, timeMs: performance.now() });

  const { failed } = await runFuzzCampaign({ ...campaign, seed: 1, onProgress });
  if (failed) throw new Error(`Seed ${failed.seed}: ${describeFinding(failed.finding)}`);

  const computeRate = (counter: "steps" | "actions", share: number) => {
    const [from, to] = [samples.find(({ steps }) => steps >= share * campaign.steps), samples.at(-1)];
    return from && to ? (1000 * (to[counter] - from[counter])) / (to.timeMs - from.timeMs) : Number.NaN;
  };
  const [actions, cold] = [computeRate("actions", WARM_UP_SHARE), computeRate("steps", 0)].map(formatNumber);
  const detail = `${actions} random actions a second; ${cold} steps a second with start-up and warm-up counted`;
  reportMetric(`Checked steps of ${name}`, computeRate("steps", WARM_UP_SHARE), { unit: "/s", atLeast, detail });
}
