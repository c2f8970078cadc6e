import exp from "@stdlib/math-base-special-exp";
import type { DeviceDescription, LiveReadings, Simulator, Tools } from "../../src/device/device.js";
import { generateNoise } from "./noise.js";

const WEAR_UM = 0.35;
const WEAR_GROWTH = 0.00035;
const WEAR_SIGMA = 0.25;
const CHIP_PROBABILITY = 0.004;
const CHIP_UM = { min: 3, max: 8 };
const CUT_SIGMA_UM = 1.5;
const SCRAP_THRESHOLD_UM = 10;
const GAUGE_INTERVAL = 5;
const GAUGE_SIGMA_UM = 1;
/** Wear grows quadratically and would overflow within minutes. At this cap every part is scrap. */
const MAX_WEAR_UM = 1000;

export const SENSORS: DeviceDescription["sensors"] = [
  { id: "measured_error", kind: "gauge", unit: "um" },
  { id: "measurement_age", kind: "age", unit: "s" },
  { id: "tool_age", kind: "age", unit: "s" },
  { id: "scrap_count", kind: "count", unit: "1" },
  { id: "since_change_s", kind: "age", unit: "s" },
];

/** Saved in key order. Times are part counts, equal to seconds. `gaugedAt` is 0 until this tool is measured. */
const INITIAL_STATE = { parts: 0, scrap: 0, wear: 0, offset: 0, measured: 0, gaugedAt: 0, fittedAt: 0, changedAt: 0 };
const FIELDS = Object.keys(INITIAL_STATE) as (keyof typeof INITIAL_STATE)[];
const EMPTY = new Float64Array(0);

/** Each step machines one part. Wear is observable only through the gauge sensor. */
export class MachineToolSimulator implements Simulator {
  readonly readings: LiveReadings = { pos: EMPTY, vel: EMPTY, force: EMPTY, points: EMPTY };
  readonly setpoints = EMPTY;
  readonly tools: Tools;
  private readonly state = { ...INITIAL_STATE };

  constructor(private readonly seed: number) {
    const { state } = this;
    this.tools = {
      get offsets() {
        return [state.offset];
      },
      setOffset(_tool, offset) {
        Object.assign(state, { offset, changedAt: state.parts });
      },
      change() {
        const { parts, scrap } = state;
        Object.assign(state, INITIAL_STATE, { parts, scrap, fittedAt: parts, changedAt: parts });
      },
    };
  }

  step(): void {
    const { state } = this;
    const noise = generateNoise(this.seed, ++state.parts);

    const wearIncrement = WEAR_UM * (1 + WEAR_GROWTH * state.wear * state.wear) * exp(WEAR_SIGMA * noise.wear);
    const chip = noise.chip < CHIP_PROBABILITY ? CHIP_UM.min + (CHIP_UM.max - CHIP_UM.min) * noise.chipSize : 0;
    state.wear = Math.min(MAX_WEAR_UM, state.wear + wearIncrement + chip);

    const error = state.wear - state.offset + CUT_SIGMA_UM * noise.cut;
    if (Math.abs(error) > SCRAP_THRESHOLD_UM) state.scrap++;
    if (state.parts % GAUGE_INTERVAL !== 0) return;

    state.measured = error + GAUGE_SIGMA_UM * noise.gauge;
    state.gaugedAt = state.parts;
  }

  hold(): void {}

  load(): void {}

  sensors(): number[] {
    const { parts, scrap, measured, gaugedAt, fittedAt, changedAt } = this.state;
    const gauge = gaugedAt === 0 ? [Number.NaN, Number.NaN] : [measured, parts - gaugedAt];
    return [...gauge, parts - fittedAt, scrap, parts - changedAt];
  }

  warning(): undefined {}

  save(): Uint8Array {
    return new Uint8Array(Float64Array.from(FIELDS, (field) => this.state[field]).buffer);
  }

  restore(bytes: Uint8Array): void {
    const values = new Float64Array(Uint8Array.from(bytes).buffer);
    for (const [index, field] of FIELDS.entries()) this.state[field] = values[index] as number;
  }
}
