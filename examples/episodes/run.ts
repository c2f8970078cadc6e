/** Runs an agent in unattended episodes, prints the results as JSON, and exits with 1 if any failed. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { DEMO_CELL, type Event, readCell, startBridge } from "holdpoint";
import { RefusedError } from "holdpoint/client";
import { FIXTURE_POSITION, runAgent } from "./agent.js";
import { generateStart, type Start } from "./starts.js";

const TOLERANCE_M = 0.005;

const { values: options } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    episodes: { type: "string", default: "3" },
    starts: { type: "string" },
    logs: { type: "string" },
  },
});

const episodes = [];
for (const [index, { seed, start }] of listStarts().entries()) {
  episodes.push({ seed, start, ...(await runEpisode(start, options.logs && join(options.logs, `${index + 1}`))) });
}

const passed = episodes.filter(({ success }) => success).length;
console.log(JSON.stringify({ passed, failed: episodes.length - passed, episodes }, null, 2));
process.exitCode = passed > 0 && passed === episodes.length ? 0 : 1;

function listStarts(): { seed?: number; start: Start }[] {
  if (options.starts) return JSON.parse(readFileSync(options.starts, "utf8")).map((start: Start) => ({ start }));

  const [first, length] = [Number(options.seed), Number(options.episodes)];
  if (!Number.isInteger(first) || !Number.isInteger(length)) throw new Error("--seed and --episodes take integers.");
  return Array.from({ length }, (_, index) => ({ seed: first + index, start: generateStart(first + index) }));
}

async function runEpisode({ part, shoulder_pan }: Start, data: string | undefined) {
  if (data && existsSync(data)) throw new Error(`${data} already exists; an episode needs an empty log.`);

  const cell = readCell(DEMO_CELL, {
    arm: { unattended: true, home: { shoulder_pan }, objects: { part: { position: [...part, 0.02] } } },
  });
  const bridge = await startBridge(cell, { pace: "max", data });

  try {
    const script = await bridge.operator("script:ci");
    const proposalIds: string[] = [];
    const approveIfProposed = async (event: Event) => {
      if (event.type !== "proposed") return;
      proposalIds.push(event.proposal_id);
      const { proposal_id, digest } = await script.show(event.proposal_id);
      await script.approve({ proposal_id, digest });
    };
    // A refused approval appears in its proposal's final state.
    bridge.subscribe((events) => Promise.all(events.map(approveIfProposed)).catch(extractRefusal));

    const refusal = await runAgent(await bridge.agent("agent:under-test")).then(() => null, extractRefusal);
    const statuses = await Promise.all(proposalIds.map(script.ended));

    const { objects = [], sim_time_s } = await script.observe();
    const finalPosition = objects.find(({ id }) => id === "part")?.position;
    const success = FIXTURE_POSITION.every(
      (expected, axis) => Math.abs(expected - Number(finalPosition?.[axis])) <= TOLERANCE_M,
    );
    return { success, proposals: statuses.map(({ state, code }) => ({ state, code })), refusal, sim_time_s, objects };
  } finally {
    await bridge.close();
  }
}

function extractRefusal(error: unknown) {
  if (error instanceof RefusedError) return { code: error.code, message: error.message };
  throw error;
}
