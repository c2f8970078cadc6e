/** What the gate costs on a real arm's model: for each step, for each proposal, and for a stop. */
import { setTimeout as sleep } from "node:timers/promises";
import { findSharedFile, initCell } from "./files.js";
import { computeMedian, formatNumber, measureMs, reportMetric } from "./measure.js";
import { findRoundTrip, type RoundTrip } from "./moves.js";
import { measureStepping, openMoveTimer, type TimedMove } from "./physics.js";
import { assertIncludes, ServerProcess } from "./server-process.js";
import { buildPreviewArgs, measureStops } from "./stops.js";

const model = findSharedFile("robots/ur5e/scene.xml");
if (model) {
  const cell = initCell(model, ["arm", "other"]);
  const roundTrip = await findRoundTrip(cell, 2);
  const move = (await openMoveTimer(cell))(roundTrip.buildArgs(0));

  await measureStepping("Stepping with every check", move, 0.9);

  const server = await ServerProcess.serveCell(cell, { pace: "1", printHoldTimes: true });
  await measureProposeLatency(server, roundTrip, move);
  await measureStopLatency(server, roundTrip);
  await server.close();
}

async function measureProposeLatency(server: ServerProcess, roundTrip: RoundTrip, move: TimedMove): Promise<void> {
  const [agent, person] = [await server.createToken("agent:bench"), await server.createToken("person:bench")];
  const propose = async () =>
    assertIncludes(await server.callTool(agent, "physical_propose_action", roundTrip.buildArgs(0)), "validated");

  const [answers, physics]: [number[], number[]] = [[], []];
  for (let round = 0; round < 200; round++) {
    answers.push(await measureMs(propose));
    physics.push(await move.measureBareMs());
    // A reset ends the waiting proposals, which frees their slots.
    if (round % 10 === 9) await server.requestText(person, "reset", { source: "arm" });
  }

  const detail = `${formatNumber(computeMedian(answers))} ms against ${formatNumber(computeMedian(physics))} ms for ${move.steps} steps`;
  const ratio = computeMedian(answers) / computeMedian(physics);
  reportMetric("Propose to answer over MCP, 2 s move, against bare physics", ratio, { unit: "×", atMost: 3, detail });
}

async function measureStopLatency(server: ServerProcess, roundTrip: RoundTrip): Promise<void> {
  const trial = { clients: 4, stops: 200 };
  await measureStops(server, {
    ...trial,
    name: "Stop to hold while the source previews proposals, p99",
    flood: buildPreviewArgs(roundTrip),
  });

  const [mover, approver] = [await server.createToken("person:mover"), await server.createToken("person:approver")];
  const prepare = async () => {
    const { proposal, digest } = await server.requestJson<"propose">(mover, "propose", roundTrip.buildArgs(0));
    await server.requestText(approver, "approve", { proposal_id: proposal?.proposal_id, digest });
    await sleep(10);
  };
  const name = "Stop to hold, in mid-move, while another source previews, p99";
  await measureStops(server, { ...trial, name, flood: buildPreviewArgs(roundTrip, "other"), prepare });
}
