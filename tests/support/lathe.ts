import type { DeviceDescription, Simulator } from "../../src/device/device.js";
import type { HarnessOptions } from "./bridge-harness.js";
import { createTestModel } from "./gantry.js";

export const TOOL_LIMITS = { offset_min: -20, offset_max: 30, step_max: 5, min_gap_s: 10 };

/** A free-running machine with two tools. A tick is two steps of 50 ms, and its one sensor counts the steps. */
export function createLathe(overrides: Partial<DeviceDescription> = {}) {
  const description: Partial<DeviceDescription> = {
    free_running: true,
    step_s: 0.05,
    tolerance: 0.125,
    tools: ["drill", "cutter"],
    sensors: [{ id: "count", kind: "counter", unit: "1" }],
  };
  return createTestModel("lathe", { ...description, ...overrides }, createLatheSimulator);
}

/** Harness options for the lathe. `limits` overrides `TOOL_LIMITS` on both tools. */
export function buildLatheOptions(limits: object = {}, envelope: HarnessOptions["envelope"] = {}) {
  const toolLimits = { ...TOOL_LIMITS, ...limits };
  return {
    opened: createLathe(),
    envelope: {
      allowed_commands: ["set_tool_offset"],
      targets: { drill: toolLimits, cutter: toolLimits },
      ...envelope,
    },
  } satisfies HarnessOptions;
}

export function buildOffsetArgs(value: number, overrides: object = {}) {
  return { command: "set_tool_offset", target: "cutter", value, unit: "um", ...overrides };
}

function createLatheSimulator(): Simulator {
  const state = new Float64Array(3);
  const [offsets, count] = [state.subarray(0, 2), state.subarray(2)];
  const empty = new Float64Array(0);

  return {
    readings: { pos: empty, vel: empty, force: empty, points: empty },
    setpoints: empty,
    tools: {
      offsets,
      setOffset: (tool, offset_um) => offsets.set([offset_um], tool),
      change: (tool) => offsets.set([0], tool),
    },
    step: () => count.set([(count[0] as number) + 1]),
    hold() {},
    load() {},
    sensors: () => count,
    warning: () => undefined,
    save: () => new Uint8Array(state.slice().buffer),
    restore: (bytes) => new Uint8Array(state.buffer).set(bytes),
  };
}
