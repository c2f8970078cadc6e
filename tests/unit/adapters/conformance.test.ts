import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import slide from "../../../examples/slide-adapter.mjs";
import { checkAdapter } from "../../../src/app/check-adapter.js";
import { checkConformance } from "../../../src/conformance/check-conformance.js";
import { buildArmSource } from "../../support/cells.js";
import { openSource } from "../../support/sources.js";

const listChecksWithOutcome = (results, expectedOutcome: string) =>
  results.filter(({ outcome }) => outcome === expectedOutcome).map(({ check }) => check);

/** Returns the example adapter with `modifySimulator` applied to each simulator. */
function createModifiedAdapter(modifySimulator: (simulator, original) => void, description: object = {}) {
  const device = slide.open({ options: {} });
  const createSimulator = () => {
    const simulator = device.createSimulator();
    modifySimulator(simulator, { ...simulator });
    return simulator;
  };
  return { open: () => ({ description: { ...device.description, ...description }, createSimulator }) };
}

describe("the conformance suite", () => {
  const buildControlledSource = (adapter: string) => buildArmSource({ adapter });

  it.each([
    ["builtin", buildControlledSource("builtin"), 7],
    ["mujoco", buildControlledSource("mujoco"), 7],
    ["rapier", buildControlledSource("rapier"), 7],
    ["mujoco, observed", { adapter: "mujoco", model: "pendulum" }, 4],
    ["machine-tool", { adapter: "machine-tool" }, 5],
    ["ros2, recorded", { adapter: "ros2" }, 4],
    ["ros2, live", { adapter: "ros2", model: "ws://127.0.0.1:9", options: { joints: ["a"] } }, 4],
  ])("is passed by %s", async (_, entry, checkCount) => {
    const { device, description } = await openSource(entry);
    const results = checkConformance(device, description);

    expect(results.filter(({ outcome }) => outcome === "failed")).toEqual([]);
    expect(listChecksWithOutcome(results, "passed")).toHaveLength(checkCount);
  });

  it("is passed by the worked example, which is under 80 lines", async () => {
    expect(listChecksWithOutcome(await checkAdapter(slide, { options: { mass_kg: 10 } }), "passed")).toHaveLength(7);
    expect(
      readFileSync(new URL("../../../examples/slide-adapter.mjs", import.meta.url), "utf8").split("\n").length,
    ).toBeLessThan(80);
  });

  let lastStepped: object | undefined;
  const offsetPosition = (simulator, delta: number) => simulator.readings.pos.set([simulator.readings.pos[0] + delta]);

  it.each([
    ["it holds when told", (simulator) => Object.assign(simulator, { hold() {} })],
    ["it goes where it is sent", (simulator) => Object.assign(simulator, { step() {} })],
    [
      "the same inputs give the same state",
      (simulator, { step }) =>
        Object.assign(simulator, { step: () => [step(), offsetPosition(simulator, Math.random() / 1e9)] }),
    ],
    [
      "save and restore are exact",
      (simulator) => Object.assign(simulator, { save: () => new Uint8Array(simulator.setpoints.buffer) }),
    ],
    [
      "save and restore are exact",
      (simulator, { restore }) =>
        Object.assign(simulator, { restore: (bytes) => [restore(bytes), simulator.readings.vel.fill(0)] }),
    ],
    [
      "loads act, and a restore removes them",
      (simulator) =>
        Object.assign(simulator, { restore: (bytes) => new Uint8Array(simulator.setpoints.buffer).set(bytes) }),
    ],
    ["its readings match its description", (simulator) => Object.assign(simulator, { sensors: () => [1] })],
    [
      "its readings match its description",
      (simulator, { step }) =>
        Object.assign(simulator, {
          step: () => [step(), Object.assign(simulator.readings, { points: new Float64Array(3) })],
        }),
    ],
    [
      "the twin leaves the real state alone",
      (simulator, { step }) =>
        Object.assign(simulator, {
          step() {
            if (lastStepped && lastStepped !== simulator) offsetPosition(lastStepped, 1e-9);
            lastStepped = simulator;
            step();
          },
        }),
    ],
  ])("catches an adapter that breaks: %s", async (check, modifySimulator) => {
    expect(listChecksWithOutcome(await checkAdapter(createModifiedAdapter(modifySimulator)), "failed")).toContain(
      check,
    );
  });

  it("rejects an adapter that does not declare that it is simulated", async () => {
    await expect(checkAdapter(createModifiedAdapter(() => {}, { simulated: undefined }))).rejects.toThrow(/simulated/);
  });
});
