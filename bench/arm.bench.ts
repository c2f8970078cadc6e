/** The cost of whole-arm checks, and the latency of a Cartesian proposal. */
import { readFileSync, writeFileSync } from "node:fs";
import { parse, stringify } from "yaml";
import { openCell } from "../src/app/open-cell.js";
import { DEMO_CELL } from "../src/cell/cell.js";
import type { Zone } from "../src/events/envelope.js";
import type { Vector } from "../src/events/values.js";
import type { Arguments } from "../src/protocol/requests.js";
import { copyCellUnthrottled, createTempDirectory, findSharedFile, initCell } from "./files.js";
import { computeMedian, computePercentile, formatNumber, reportMetric } from "./measure.js";
import { AGENT, PERSON } from "./moves.js";
import { measureStepping, openMoveTimer } from "./physics.js";

type ProposeArgs = Arguments<"propose">;

const buildPoseArgs = (position: number[], path?: "line"): ProposeArgs => ({ command: "move_to_pose", position, path });

/** Ten zones of every kind, each 5 to 40 cm from an arm that works in front of its base. */
const ZONES: Record<string, Zone> = {
  cage: { keep: "in", box: { min: [-0.5, -0.7, -0.2], max: [0.9, 0.7, 1.1] } },
  reach: { keep: "in", sphere: { center: [0, 0, 0.3], radius: 1.05 } },
  aisle: { keep: "out", plane: { point: [0.75, 0, 0], normal: [1, 0.1, 0] } },
  lamp: { keep: "out", sphere: { center: [0.3, 0, 0.95], radius: 0.1 } },
  camera: { keep: "out", sphere: { center: [0.72, -0.1, 0.5], radius: 0.05 } },
  ...Object.fromEntries(
    [
      [0.5, 0.42],
      [0.5, -0.48],
      [0.15, 0.45],
      [0.1, -0.45],
      [-0.35, 0],
    ].map(([x = 0, y = 0], index): [string, Zone] => {
      const box = { min: [x - 0.06, y - 0.06, 0] as Vector, max: [x + 0.06, y + 0.06, 0.5] as Vector };
      return [`rack_${index}`, { keep: "out", box }];
    }),
  ),
};

/** Rewrites the cell at `path` with the ten zones in place of its workspace and its own zones. */
function addZones(path: string): string {
  const cell = parse(readFileSync(path, "utf8"));
  const { envelope } = cell.sources.arm;

  Object.assign(envelope, { workspace: undefined, zones: ZONES });
  envelope.allowed_commands = [...new Set([...envelope.allowed_commands, "move_to_pose"])];
  writeFileSync(path, stringify(cell));
  return path;
}

async function measureZones(name: string, cell: string, args: ProposeArgs, setupArgs?: ProposeArgs): Promise<void> {
  const prepareMove = await openMoveTimer(cell);
  const move = prepareMove(args, setupArgs && prepareMove(setupArgs).end);
  if (setupArgs && move.end.readings.scene?.held === null) throw new Error("The part is not grasped.");

  await measureStepping(`Ten zones and contacts, ${name}`, move, 0.6);
}

async function measureProposeLatency(cell: string): Promise<void> {
  const running = await openCell(cell, { data: createTempDirectory(), pace: "max" });
  const times: number[] = [];

  for (let index = 0; index < 220; index++) {
    // Spread evenly through a box of 0.2 by 0.4 by 0.2 m, by irrational strides.
    const [x, y, z] = [0.8192, 0.671, 0.5497].map((stride) => (index * stride) % 1) as Vector;
    const args = buildPoseArgs([0.35 + 0.2 * x, -0.2 + 0.4 * y, 0.3 + 0.2 * z], index % 2 ? "line" : undefined);

    const start = performance.now();
    const answer = await running.gate.propose(AGENT, args);
    if (index >= 20) times.push(performance.now() - start);
    if (!answer.ok) throw new Error(answer.error.message);
    await running.gate.decline(PERSON, { proposal_id: answer.data.proposal?.proposal_id });
  }
  await running.close();

  const detail = `200 poses, half of them by a line, with ten zones and a durable log; p99 ${formatNumber(computePercentile(times, 99))} ms`;
  reportMetric("A Cartesian proposal answered on the UR5e, median", computeMedian(times), {
    unit: " ms",
    atMost: 25,
    detail,
  });
}

const demo = addZones(copyCellUnthrottled(DEMO_CELL));
const pick: ProposeArgs = {
  steps: [
    buildPoseArgs([0.5, 0.2, 0.25]),
    buildPoseArgs([0.5, 0.2, 0.025], "line"),
    { command: "set_gripper", value: 0, unit: "m" },
    buildPoseArgs([0.5, 0.2, 0.25], "line"),
  ],
};
await measureZones("the demo cell in free motion", demo, buildPoseArgs([0.45, -0.25, 0.3]));
await measureZones("the demo cell in a grasp", demo, buildPoseArgs([0.45, -0.25, 0.3]), pick);

for (const name of ["ur5e", "panda"]) {
  const model = findSharedFile(`robots/${name}/scene.xml`);
  if (!model) continue;

  const cell = addZones(initCell(model));
  await measureZones(`${name} in free motion`, cell, buildPoseArgs([0.45, -0.25, 0.35]));
  if (name === "ur5e") await measureProposeLatency(cell);
}
