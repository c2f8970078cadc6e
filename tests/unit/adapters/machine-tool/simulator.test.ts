import { describe, expect, it } from "vitest";
import { generateNoise } from "../../../../adapters/machine-tool/noise.js";
import { MachineToolSimulator } from "../../../../adapters/machine-tool/simulator.js";
import { AGENT, ANA } from "../../../support/bridge-harness.js";
import { replayTestLog } from "../../../support/incident.js";
import {
  buildOffsetCommand,
  buildToolSource,
  getObservation,
  openSource,
  startToolHarness,
} from "../../../support/sources.js";

const computeMean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;
const computeStandardDeviation = (values: number[]) =>
  Math.sqrt(computeMean(values.map((value) => value ** 2)) - computeMean(values) ** 2);

function getSensorsAfterParts(parts: number, seed: number, offset = 0) {
  const machine = new MachineToolSimulator(seed);
  machine.tools.setOffset(0, offset);
  for (let part = 0; part < parts; part++) machine.step();
  const [measured_error, measurement_age, tool_age, scrap_count] = machine.sensors();
  return { measured_error, measurement_age, tool_age, scrap_count };
}

describe("the machine tool", () => {
  const seeds = Array.from({ length: 2000 }, (_, seed) => seed);

  it("draws noise with the stated spread", () => {
    const draws = Array.from({ length: 20_000 }, (_, part) => generateNoise(1, part));
    for (const kind of ["wear", "cut", "gauge"]) {
      expect(computeMean(draws.map((each) => each[kind]))).toBeCloseTo(0, 1);
      expect(computeStandardDeviation(draws.map((each) => each[kind]))).toBeCloseTo(1, 1);
    }
    expect(computeMean(draws.map(({ wear, cut }) => wear * cut))).toBeCloseTo(0, 1);
  });

  it("wears and is gauged as its model says", () => {
    const errors = seeds.map((seed) => getSensorsAfterParts(10, seed).measured_error);

    // Ten parts of 0.35 × e^(0.25²/2) and of a 5.5 um chip at 0.004; then the variances of cut, gauge, wear and chips.
    expect(Math.abs(computeMean(errors) - 3.83)).toBeLessThan(0.15);
    expect(Math.abs(computeStandardDeviation(errors) - Math.sqrt(2.25 + 1 + 0.08 + 1.29))).toBeLessThan(0.15);
    expect(getSensorsAfterParts(4, 0).measured_error).toBeNaN();
    expect(getSensorsAfterParts(13, 0)).toMatchObject({ measured_error: errors[0], measurement_age: 3, tool_age: 13 });
  });

  it("subtracts the offset, and scraps a part that is too far out either way", () => {
    expect(getSensorsAfterParts(10, 3, 4).measured_error).toBeCloseTo(
      getSensorsAfterParts(10, 3).measured_error - 4,
      9,
    );
    expect([-30, 0, 30].map((offset) => getSensorsAfterParts(5, 3, offset).scrap_count)).toEqual([5, 0, 5]);
  });

  it("gives finite readings after a day with one tool", () => {
    expect(getSensorsAfterParts(86_400, 0).measured_error).toBeCloseTo(1000, -1);
  });

  it("refuses another model, or a seed that is not a whole number", async () => {
    await expect(openSource(buildToolSource({ model: "lathe" }))).rejects.toThrow(/only the model tool-wear/);
    await expect(openSource(buildToolSource({ options: { seed: 1.5 } }))).rejects.toThrow(
      /`seed` must be a whole number/,
    );
  });

  it("has a log that replays exactly, through offsets, refusals, tool changes, stops and a crash", async () => {
    const harness = await startToolHarness({ pace: 1, checkpointInterval: 20 });
    await harness.runMove(buildOffsetCommand(-0));
    await harness.callGate("propose", AGENT, buildOffsetCommand(1));
    await harness.advanceClock(20_000);
    const late = await harness.propose(buildOffsetCommand(4));
    await harness.advanceClock(3000);
    await harness.approve(late);
    await harness.runUntilEnded(late);

    await harness.callGate("stop", ANA);
    await harness.callGate("change_tool", ANA);
    await harness.callGate("clear", ANA);
    await harness.startMove(buildOffsetCommand(2));
    await harness.runUntil(() => harness.state.data.run);
    harness.crash();
    await harness.restart();
    await harness.callGate("clear", ANA);
    await harness.advanceClock(5000);
    await getObservation(harness);

    expect(await replayTestLog(harness.log)).toMatchObject({
      outcome: "match",
      sources: [{ unchecked: 0, sim_time_s: 28 }],
    });
  });
});
