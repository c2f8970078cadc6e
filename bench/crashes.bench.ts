/** Kills Holdpoint with SIGKILL at random moments. `--kills N` and `--seed S` change the run. */
import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { stringify } from "yaml";
import { SeededRandom } from "./chaos/seeded-random.js";
import { CrashRun, PHASES, type Phase, SOURCES } from "./crashes/crash-run.js";
import { createTempDirectory } from "./files.js";
import { reportMetric } from "./measure.js";

const { values } = parseArgs({
  options: { kills: { type: "string", default: "200" }, seed: { type: "string", default: "1" } },
});
const minKills = Number(values.kills);

/** After its first start, each data directory meets these in a random order, and then `LAST_PHASE`. */
const LATER_PHASES: Phase[] = ["restart", "requests", "checkpoint", "backup", "backup", "export", "restore"];
/** It needs a running server, and so checks the last restart. */
const LAST_PHASE = "export";

const source = {
  adapter: "builtin",
  model: "joint1",
  capability: "control",
  envelope: {
    envelope_version: 0,
    allowed_commands: ["set_position_target"],
    targets: { joint_1: { pos_min: -1, pos_max: 1, vel_max: 2, force_max: 5 } },
    rate: { max_commands_per_s: 1e6 },
    episode: { max_sim_time_s: 1e9, max_steps: 1e12 },
  },
};
const cell = join(createTempDirectory(), "cell.yaml");
writeFileSync(cell, stringify({ org: "bench", sources: Object.fromEntries(SOURCES.map((id) => [id, source])) }));

const runs: CrashRun[] = [];
const listKills = () => runs.flatMap(({ kills }) => kills);
let [eventCount, failureCount] = [0, 0];

async function runUntilEnoughKills(): Promise<void> {
  while (listKills().length < minKills && failureCount === 0) {
    const seed = `${values.seed} ${runs.length}`;
    const run = new CrashRun(cell, seed);
    runs.push(run);

    try {
      await run.killDuring("first start");
      for (const phase of new SeededRandom(`${seed} phases`).shuffleItems(LATER_PHASES)) await run.killDuring(phase);
      await run.killDuring(LAST_PHASE);
      const events = await run.finish();
      eventCount += events;
    } catch (error) {
      failureCount++;
      console.error(`Run "${seed}" failed after kills in ${run.kills.join(", ")}:`, error);
    }
  }
}

const startMs = performance.now();
const workerCount = Math.min(availableParallelism(), 4, Math.ceil(minKills / LATER_PHASES.length));
await Promise.all(Array.from({ length: workerCount }, runUntilEnoughKills));

const kills = listKills();
const detail = PHASES.map((phase) => `${phase}: ${kills.filter((each) => each === phase).length}`).join(", ");
const acknowledgedCount = runs.reduce((sum, { traffic }) => sum + traffic.acknowledged.length, 0);
reportMetric(`Kills, with the seed ${values.seed}`, kills.length, { unit: "", atLeast: minKills, detail });
reportMetric("Acknowledged events that were looked up", acknowledgedCount, { unit: "", atLeast: 1 });
reportMetric("Events that were verified and replayed", eventCount, { unit: "" });
reportMetric("Lost events, failed starts and half-written files", failureCount, { unit: "", atMost: 0 });
reportMetric("Duration", (performance.now() - startMs) / 1000, { unit: " s" });
// A failed run leaves its server, which the exit handler kills.
process.exit();
