// Runs a compensating agent against no agent on the same seeds, through the real gate, and plots the scrap.
// The machine's numbers are invented: this shows the method, and says nothing of real machining.
//
//   node examples/tool-wear.mjs [PLOT.svg]
import { writeFileSync } from "node:fs";
import { openCell, readCell } from "holdpoint";

const SEEDS = [1, 2, 3, 4, 5];
const PARTS = 360;
const PARTS_PER_TOOL = 90;
const AGENT = { id: "agent:compensator", role: "agent" };
const OPERATOR = { id: "script:operator", role: "approver" };

/** Returns a proposal that cancels the last measured error, within `limits`. */
function proposeCompensation({ entities: [tool] }, sensors, limits) {
  if (sensors.measurement_age !== 0 || sensors.since_change_s < limits.min_gap_s) return undefined;

  const step = Math.max(-limits.step_max, Math.min(limits.step_max, sensors.measured_error));
  const value = Math.max(limits.offset_min, Math.min(limits.offset_max, tool.pos + step));
  return { command: "set_tool_offset", target: tool.id, value, unit: "um", reason: "Take out the measured error." };
}

/** The scrap count after each part. At pace "max", each observation is one tick, and so one part. */
async function runEpisode(gate, agent) {
  const limits = unwrapAnswer(await gate.envelope(AGENT)).targets.tool_1;
  const scrap = [];

  while (scrap.length < PARTS) {
    const observation = unwrapAnswer(await gate.observe(AGENT));
    const sensors = Object.fromEntries(observation.sensors.map(({ id, value }) => [id, value]));
    scrap.push(sensors.scrap_count);

    const request = agent?.(observation, sensors, limits);
    if (sensors.tool_age === PARTS_PER_TOOL) unwrapAnswer(await gate.change_tool(OPERATOR));
    else if (request) {
      const { proposal, digest } = unwrapAnswer(await gate.propose(AGENT, request));
      const { proposal_id } = proposal;
      unwrapAnswer(await gate.approve(OPERATOR, { proposal_id, digest }));
      unwrapAnswer(await gate.apply(OPERATOR, { proposal_id }));
    }
  }
  return scrap;
}

function unwrapAnswer(answer) {
  if (!answer.ok) throw new Error(`${answer.error.code}: ${answer.error.message}`);
  return answer.data;
}

async function compareOnSeed(seed) {
  const cell = readCell(`${import.meta.dirname}/tool-wear.yaml`);
  cell.sources[0].model.options = { seed };

  const { gate, close } = await openCell(cell, { pace: "max" });
  try {
    const none = await runEpisode(gate);
    unwrapAnswer(await gate.reset(OPERATOR));
    return { none, agent: await runEpisode(gate, proposeCompensation) };
  } finally {
    await close();
  }
}

function renderPlot(results) {
  const maxScrap = Math.max(...results.map(({ none }) => none.at(-1)));
  const scaleX = (part) => Math.round(60 + (540 * part) / PARTS);
  const scaleY = (count) => Math.round(320 - (260 * count) / maxScrap);
  const renderText = (left, top, label, attributes = "") =>
    `<text x="${left}" y="${top}" ${attributes}>${label}</text>`;
  const renderLine = (counts, colour) =>
    `<polyline fill="none" stroke="${colour}" points="${counts.map((count, part) => `${scaleX(part + 1)},${scaleY(count)}`).join(" ")}"/>`;

  return [
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 370" font-family="sans-serif" font-size="13">',
    "<title>Scrapped parts, with and without an agent</title>",
    '<rect width="640" height="370" fill="white"/><path d="M60 60V320H600" fill="none" stroke="#888"/>',
    renderText(
      60,
      30,
      `Scrapped parts on ${results.length} seeds, with a new tool every ${PARTS_PER_TOOL} parts (invented numbers)`,
    ),
    ...[0, maxScrap].map((count) => renderText(52, scaleY(count) + 4, count, 'text-anchor="end"')),
    ...[0, PARTS / 2, PARTS].map((part) => renderText(scaleX(part), 338, part, 'text-anchor="middle"')),
    renderText(330, 358, "parts made", 'text-anchor="middle"'),
    renderText(80, 80, "no agent", 'fill="#c2410c"'),
    renderText(80, 100, "compensating agent", 'fill="#1d4ed8"'),
    ...results.flatMap(({ none, agent }) => [renderLine(none, "#c2410c"), renderLine(agent, "#1d4ed8")]),
    "</svg>\n",
  ].join("\n");
}

const results = [];
console.log(`Scrap in ${PARTS} parts. The machine's numbers are invented.\nseed  no agent  agent`);
for (const seed of SEEDS) {
  const { none, agent } = await compareOnSeed(seed);
  results.push({ none, agent });
  console.log(`${String(seed).padStart(4)}  ${String(none.at(-1)).padStart(8)}  ${String(agent.at(-1)).padStart(5)}`);
}

const path = process.argv[2] ?? "tool-wear.svg";
writeFileSync(path, renderPlot(results));
console.log(`The plot is in ${path}.`);
