import * as fc from "fast-check";
import { expect, test } from "vitest";
import { openCellFuzzer, writeFiles } from "../../src/app/fuzz-subjects.js";
import { DEMO_CELL, readCell } from "../../src/cell/cell.js";
import { MACHINE_RUNS } from "../../src/fuzz/verdicts/arbitraries.js";
import { buildMachine } from "../../src/fuzz/verdicts/machine.js";
import { findAcceptanceFailure } from "../../src/fuzz/verdicts/stats.js";
import { createTempDirectory } from "../support/cleanup.js";
import { fuzzMachines } from "./verdict-campaign.js";

const MACHINE_COUNT = 250;

test("the oracle agrees with every verdict and margin on generated machines, and clear moves are accepted", async () => {
  const { stats, failure } = await fuzzMachines(MACHINE_COUNT);

  expect(failure).toBeUndefined();
  expect(findAcceptanceFailure(stats, MACHINE_COUNT)).toBeUndefined();
  expect(stats.clear).toBeGreaterThan(2000);
  expect(Math.min(stats.verified, stats.comparisons)).toBeGreaterThan(200);
  expect(Object.keys(stats.refusals)).toEqual(
    expect.arrayContaining(["contact", "zone", "clearance", "workspace", "object_speed", "no_rest", "outcome_miss"]),
  );
}, 600_000);

test("the generated machines have every feature that has hidden a violation", async () => {
  const runs = await fc.sample(MACHINE_RUNS, { seed: 1, numRuns: MACHINE_COUNT });
  const text = runs.flatMap(({ machine }) => Object.values(buildMachine(machine).files)).join("");
  const features = [
    ...["b_link_0", "turret", 'type="slide"', "a_hook", "stiffness=", "polycoef=", "mocap=", "<freejoint", "<exclude"],
    ...['type="mesh"', 'type="ellipsoid"', "maxhullvert=", 'contype="0" conaffinity="0"', 'gap="-', 'margin="-'],
    ...['ccd_iterations="0"', 'contact="disable"', '"RK4"', 'timestep="0.02"', 'timestep="0.002"'],
    ...["<mimic", "<visual", "quat_xyzw=", "rpy=", '"prismatic"', ".obj"],
    ...['"keep":"in"', '"keep":"out"', '"plane":', '"sphere":', '"clearance"', '"workspace"', '"allowed"', '"exempt"'],
  ];
  expect(features.filter((feature) => !text.includes(feature))).toEqual([]);
});

test("moves on the demo cell are aimed at its own zone and obstacles", async () => {
  const fuzzer = await openCellFuzzer(readCell(DEMO_CELL).sources[0]);
  const { finding, stats } = await fuzzer.runSeed(1);

  expect(finding).toBeUndefined();
  expect(stats.verified).toBeGreaterThan(0);
  expect(Object.keys(stats.refusals)).toEqual(expect.arrayContaining(["zone", "clearance"]));
});

test.each([
  ["MuJoCo's own reader", undefined, 0],
  ["the converted model, if that reader would ignore a rotation", true, 20],
] as const)("a cell's URDF is judged by %s", async (_, usesQuaternions, convertedMoves) => {
  const runs = await fc.sample(MACHINE_RUNS, { seed: 1, numRuns: 20 });
  const machines = runs.map(({ machine }) => buildMachine({ ...machine, isUrdf: true, usesQuaternions }));
  const directory = createTempDirectory();
  writeFiles(
    directory,
    machines.find(({ files }) => files["mesh.obj"] && files["cell.yaml"].includes("zone_0"))?.files ?? {},
  );

  const fuzzer = await openCellFuzzer(readCell(`${directory}/cell.yaml`).sources[0]);
  const { finding, stats } = await fuzzer.runSeed(1);
  expect(finding).toBeUndefined();
  expect(stats).toMatchObject({ moves: 20, converted_moves: convertedMoves });
  expect(stats.accepted).toBeGreaterThan(0);
});
