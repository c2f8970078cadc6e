/** Whole moves through the library, on the durable log, against the bare physics of one dry run and one real run. */
import { openCell } from "../src/app/open-cell.js";
import { createTempDirectory, findSharedFile, initCell } from "./files.js";
import { computeMedian, formatNumber, measureMs, reportMetric } from "./measure.js";
import { findRoundTrip, runVerifiedMove } from "./moves.js";
import { openMoveTimer } from "./physics.js";

const WARM_UP_MOVES = 100;
const MOVE_COUNT = 200;

const ur5e = findSharedFile("robots/ur5e/scene.xml");
await measureWholeMoves("arm3", "arm3");
if (ur5e) await measureWholeMoves("the UR5e", ur5e, 1.3);
await measureTwoSources(ur5e ? "the UR5e" : "arm6", ur5e ?? "arm6");

const panda = findSharedFile("robots/panda/scene.xml");
if (panda) await measureTwoSources("the Panda", panda);

async function measureWholeMoves(name: string, model: string, atMost?: number): Promise<void> {
  const cell = initCell(model);
  const [roundTrip, prepareMove] = [await findRoundTrip(cell, 2), await openMoveTimer(cell)];
  const out = prepareMove(roundTrip.buildArgs(0));
  const back = prepareMove(roundTrip.buildArgs(1), out.end);
  const running = await openCell(cell, { data: createTempDirectory(), pace: "max" });

  const samples: Record<"move" | "bare" | "stripped", number>[] = [];
  for (let index = 0; index < WARM_UP_MOVES + MOVE_COUNT; index++) {
    const physics = index % 2 === 0 ? out : back;
    const move = await measureMs(() => runVerifiedMove(running.gate, roundTrip.buildArgs(index)));
    samples.push({
      move,
      bare: 2 * (await physics.measureBareMs()),
      stripped: 2 * (await physics.measureStrippedMs()),
    });
  }
  await running.close();

  const computeMedianMs = (key: keyof (typeof samples)[number]) =>
    computeMedian(samples.slice(WARM_UP_MOVES).map((sample) => sample[key]));
  const ratio = computeMedianMs("move") / computeMedianMs("bare");
  const stripped = `${formatNumber(computeMedianMs("move") / computeMedianMs("stripped"))}× against the stripped model`;
  const detail = `${formatNumber(computeMedianMs("move"))} ms against ${formatNumber(computeMedianMs("bare"))} ms; ${stripped}`;
  reportMetric(`Propose, approve and verify 2 s on ${name}, against bare physics`, ratio, {
    unit: "×",
    atMost,
    detail,
  });
}

async function measureTwoSources(name: string, model: string): Promise<void> {
  const ids = ["left", "right"];
  const cell = initCell(model, ids);
  const roundTrip = await findRoundTrip(cell, 2);
  const running = await openCell(cell, { data: createTempDirectory(), pace: "max" });

  const runMoves = async (source: string) => {
    for (let index = 0; index < 30; index++)
      await runVerifiedMove(running.gate, roundTrip.buildArgs(index, { source }));
  };
  const ratios: number[] = [];
  for (let round = 0; round < 7; round++) {
    const togetherMs = await measureMs(() => Promise.all(ids.map(runMoves)));
    ratios.push((2 * (await measureMs(() => runMoves("left")))) / togetherMs);
  }
  await running.close();

  reportMetric(`Throughput of two sources against one, on ${name}`, computeMedian(ratios.slice(2)), { unit: "×" });
}
