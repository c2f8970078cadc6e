/** What four agents can do to everyone else, by sending their costliest legal requests to one source without pause. */
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { DEMO_CELL } from "../src/cell/cell.js";
import { copyCellUnthrottled } from "./files.js";
import { computeMedian, computePercentile, formatNumber, measureMs, reportMetric } from "./measure.js";
import { assertIncludes, ServerProcess } from "./server-process.js";

const ROUNDS = Number(process.env.HOLDPOINT_BENCH_ROUNDS ?? 100);
const WARM_UP_ROUNDS = 5;
/** Each agent keeps this many calls of each kind open, so that its queue is never empty. */
const CALLS_PER_KIND = 4;

const buildJointMove = (target: string, value: number) => ({
  command: "set_position_target",
  target,
  value,
  unit: "rad",
});
const buildLines = (count: number) =>
  Array.from({ length: count }, (_, index) => {
    return { command: "move_to_pose", position: [0.45, index % 2 ? 0.4 : -0.6, 0.3], path: "line" };
  });

/** Each maximizes another cost: planning, the plan's size, steps with suggestions, and the window's statistics. */
const COSTLY_CALLS: [tool: string, input: object][] = [
  { steps: [...buildLines(31), { command: "move_to_pose", position: [5, 5, 5], orientation: [1, 0, 0, 0] }] },
  { steps: buildLines(32) },
  { ...buildJointMove("shoulder_pan", 2.4), speed: 0.01 },
  { ...buildJointMove("shoulder_pan", 2.4), speed: 0.04 },
].map((move) => ["physical_propose_action", { ...move, preview_only: true }]);
COSTLY_CALLS.push(["physical_get_observation", { window_s: 86_400 }]);

const server = await ServerProcess.serveCell(copyCellUnthrottled(DEMO_CELL, ["arm", "other"]), {
  pace: "1",
  printHoldTimes: true,
});
const [person, fifthAgent, mover] = (await Promise.all(
  ["person:bench", "agent:fifth", "person:mover"].map((id) => server.createToken(id)),
)) as [string, string, string];
const times = { hold: [], approval: [], decline: [], proposal: [] } as Record<string, number[]>;
const otherOutcomes: string[] = [];
let isRunning = true;

const agents = await Promise.all([1, 2, 3, 4].map((index) => server.createToken(`agent:costly${index}`)));
const floods = agents.flatMap((token, agent) =>
  Array.from({ length: CALLS_PER_KIND * COSTLY_CALLS.length }, (_, index) => flood(token, agent + index)),
);
const otherMoves = moveOtherSource();

for (let round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) await runRound(round);
isRunning = false;
// The stop makes the source refuse the calls that are still queued.
await server.requestText(person, "stop", { source: "arm" });
await Promise.all([...floods, otherMoves]);
await server.close();

reportTimes("Stop to hold, p99", "hold", 20);
reportTimes("An approval is answered, p99", "approval", 100);
reportTimes("A decline is answered, p99", "decline", 100);
reportTimes("A fifth agent's small proposal is answered, p99", "proposal", 1000);
const heldCount = otherOutcomes.filter((code) => code !== "verified").length;
reportMetric("Moves of another source that were not verified", heldCount, {
  unit: "",
  atMost: 0,
  detail: `of ${otherOutcomes.length}: ${[...new Set(otherOutcomes)].join(", ")}`,
});

async function flood(token: string, index: number): Promise<void> {
  const [tool, input] = COSTLY_CALLS[index % COSTLY_CALLS.length] as (typeof COSTLY_CALLS)[number];
  while (isRunning) await server.callTool(token, tool, { source: "arm", ...input });
}

async function moveOtherSource(): Promise<void> {
  for (let index = 0; isRunning; index++) {
    const move = { source: "other", ...buildJointMove("wrist_3", index % 2 ? 0 : 1) };
    const { proposal, digest } = await server.requestJson<"propose">(mover, "propose", move);
    const proposal_id = proposal?.proposal_id;
    await server.requestText(person, "approve", { proposal_id, digest });

    const { code } = await server.requestJson<"apply">(mover, "apply", { proposal_id });
    otherOutcomes.push(String(code));
    if (code !== "verified") await server.requestText(person, "clear-stop", { source: "other" });
  }
}

async function proposeSmallMove(round: number) {
  let reply = "";
  const move = { source: "arm", ...buildJointMove("wrist_3", round % 2 ? 0 : 0.1) };
  await recordTime(
    "proposal",
    async () => (reply = await server.callTool(fifthAgent, "physical_propose_action", move)),
  );
  assertIncludes(reply, "validated");
  return { proposal_id: /prop_\d+/.exec(reply)?.[0], digest: /"digest":"(\w+)"/.exec(reply)?.[1] };
}

/** Stops alternate between a source that previews and one that moves, and refuses every request at once. */
async function runRound(round: number): Promise<void> {
  const { proposal_id } = await proposeSmallMove(round);
  await recordTime("decline", () => server.requestText(person, "decline", { proposal_id }));
  await sleep(round % 50);
  if (round % 2 === 0) await stopAndClear();

  const approval = await proposeSmallMove(round);
  await recordTime("approval", () => server.requestText(person, "approve", approval));
  if (round % 2 === 0) await server.requestText(person, "apply", { proposal_id: approval.proposal_id });
  else await sleep(round % 50).then(stopAndClear);
}

async function stopAndClear(): Promise<void> {
  const [held, sentNs] = [once(server.lines, "line"), process.hrtime.bigint()];
  assertIncludes(await server.requestText(person, "stop", { source: "arm" }), '"held":true,"recorded":true');
  times.hold?.push(Number(BigInt((await held)[0]) - sentNs) / 1e6);
  await server.requestText(person, "clear-stop", { source: "arm" });
}

async function recordTime(kind: string, operation: () => unknown): Promise<void> {
  const elapsedMs = await measureMs(operation);
  times[kind]?.push(elapsedMs);
}

function reportTimes(name: string, kind: string, atMost: number): void {
  const all = times[kind] as number[];
  const measured = all.slice((all.length * WARM_UP_ROUNDS) / (WARM_UP_ROUNDS + ROUNDS));
  const detail = `median ${formatNumber(computeMedian(measured))} ms of ${measured.length}`;
  reportMetric(name, computePercentile(measured, 99), { unit: " ms", atMost, detail });
}
