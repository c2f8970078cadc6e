import { openSourceInThread } from "../../src/app/source-models.js";
import { readCell } from "../../src/cell/cell.js";
import { BridgeHarness, type HarnessOptions } from "./bridge-harness.js";
import { writeCell } from "./cells.js";

const TOOL_LIMITS = { offset_min: -50, offset_max: 50, step_max: 5, min_gap_s: 10 };

/** The keys that make an envelope observe-only. */
const OBSERVE_ONLY_KEYS = { observe_only: true, allowed_commands: [], targets: {}, episode: undefined };

export function buildToolEnvelope(limits: object = {}, overrides: object = {}) {
  return {
    envelope_version: 0 as const,
    allowed_commands: ["set_tool_offset" as const],
    targets: { tool_1: { ...TOOL_LIMITS, ...limits } },
    rate: { max_commands_per_s: 1000 },
    episode: { max_sim_time_s: 1_000_000, max_steps: 1_000_000 },
    ...overrides,
  };
}

export function buildToolSource(overrides: object = {}) {
  return { adapter: "machine-tool", capability: "control", envelope: buildToolEnvelope(), ...overrides };
}

export function buildOffsetCommand(value: number, overrides: object = {}) {
  return { command: "set_tool_offset", target: "tool_1", value, unit: "um", ...overrides };
}

/** Opens one entry of a cell in this thread, checked as `up` would check it. */
export async function openSource(entry: object) {
  return openSourceInThread(readCell(writeCell({ it: entry })).sources[0]);
}

export async function startToolHarness(options: HarnessOptions = {}) {
  return BridgeHarness.start({
    opened: await openSource(buildToolSource()),
    envelope: buildToolEnvelope(),
    source: "mill",
    ...options,
  });
}

export async function startObserveOnlyHarness(entry: object, options: HarnessOptions = {}) {
  const policy = { capability: "analyse" as const };
  return BridgeHarness.start({ opened: await openSource(entry), envelope: OBSERVE_ONLY_KEYS, policy, ...options });
}

export const getObservation = (harness: BridgeHarness, count?: number, input?: object) => harness.observe(count, input);

export function getSensorValues({ sensors }: { sensors: { id: string; value: number }[] }) {
  return Object.fromEntries(sensors.map(({ id, value }) => [id, value]));
}
