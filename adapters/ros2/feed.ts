import type { DeviceDescription, LiveReadings, Simulator } from "../../src/device/device.js";
import { assignIdentifiers, type IdentifiedItems, toDistinctIdentifiers } from "../../src/device/identifiers.js";
import { ModelError } from "../../src/device/model.js";
import { OptionsError } from "../../src/device/options.js";
import { MAX_ENTITIES } from "../../src/events/description.js";
import { sanitizeText } from "../../src/events/values.js";
import type { JointState } from "./joint-state.js";
import type { Options } from "./options.js";

export const TICK_S = 0.1;
/** Reads as unknown, like NaN, but has only one bit pattern, so saved states are reproducible. */
const UNKNOWN = Number.POSITIVE_INFINITY;

export type Joints = IdentifiedItems<{ name: string; kind: "hinge" | "slide" }>;

/** Release 0.1.0 dropped the joints whose names reduce to one id, which `dropsCollisions` reproduces. */
export function selectJoints(
  jointNames: Iterable<string>,
  { joints, slides, topic }: Options,
  dropsCollisions = false,
): Joints {
  const sortedNames = [...jointNames].sort();
  const unknownName = [...(joints ?? []), ...slides].find((name) => !sortedNames.includes(name));
  if (unknownName !== undefined) {
    throw new OptionsError(
      `there is no joint ${sanitizeText(unknownName)}. The joints are: ${sanitizeText(sortedNames.join(", "), 2000)}`,
    );
  }
  if (sortedNames.length === 0) throw new ModelError(`the messages on ${topic} name no joints`);

  const items = (joints ?? sortedNames).map(
    (name) => ({ name, kind: slides.includes(name) ? "slide" : "hinge" }) as const,
  );
  const names = items.map(({ name }) => name);
  return assignIdentifiers(items, MAX_ENTITIES, dropsCollisions ? undefined : toDistinctIdentifiers(names));
}

export function describeFeed(feed: "recording" | "live", { kept, dropped, truncated }: Joints): DeviceDescription {
  return {
    simulated: true,
    adapter: "ros2",
    adapter_version: "1",
    engine_version: feed === "live" ? "rosbridge" : "rosbag2",
    seed: 0,
    step_s: TICK_S,
    tolerance: 0.01,
    joints: kept.map(({ id, kind }) => ({ id, kind, drive: "none", range: null, force_limit: null })),
    points: [],
    sensors: [
      { id: "stamp_s", kind: "header_stamp", unit: "s" },
      { id: "messages", kind: "count", unit: "1" },
      feed === "live" ? { id: "connected", kind: "flag", unit: "1" } : { id: "ended", kind: "flag", unit: "1" },
    ],
    links: [],
    dropped,
    truncated,
    free_running: true,
    feed,
  };
}

/** The latest reading of each joint, matched by name. Read-only. */
export class Feed implements Simulator {
  readonly readings: LiveReadings;
  readonly setpoints: Float64Array;
  readonly ages: Float64Array;
  /** Part of the saved state, for use by `onStep`. */
  readonly cursor: Float64Array;

  private readonly state: Float64Array;
  private readonly lastUpdateS: Float64Array;
  private readonly sensorValues: Float64Array;
  private readonly indices: Map<string, number>;

  constructor(
    { kept }: Joints,
    private readonly onStep: (feed: Feed) => void = () => {},
  ) {
    const jointCount = kept.length;
    this.state = new Float64Array(5 * jointCount + 7).fill(UNKNOWN, 0, 5 * jointCount + 1);
    const getSection = (index: number) => this.state.subarray(index * jointCount, (index + 1) * jointCount);

    this.readings = { pos: getSection(0), vel: getSection(1), force: getSection(2), points: new Float64Array(0) };
    this.ages = getSection(3);
    this.lastUpdateS = getSection(4);
    this.sensorValues = this.state.subarray(5 * jointCount, 5 * jointCount + 3);
    this.cursor = this.state.subarray(5 * jointCount + 3);
    this.setpoints = new Float64Array(jointCount);
    this.indices = new Map(kept.map(({ name }, index) => [name, index]));
  }

  applyMessage({ stamp, name, position, velocity, effort }: JointState, timeS: number): void {
    const { pos, vel, force } = this.readings;
    const readValue = (values: JointState["position"], index: number) => {
      const value = values.length === name.length ? values[index] : null;
      return Number.isFinite(value) ? (value as number) : UNKNOWN;
    };

    for (const [index, each] of name.entries()) {
      const joint = this.indices.get(each);
      if (joint === undefined) continue;

      pos[joint] = readValue(position, index);
      vel[joint] = readValue(velocity, index);
      force[joint] = readValue(effort, index);
      this.lastUpdateS[joint] = timeS;
    }
    this.sensorValues[0] = stamp.sec + stamp.nanosec / 1e9;
    this.sensorValues[1] = (this.sensorValues[1] as number) + 1;
  }

  /** Also sets the last sensor, `connected` or `ended`, to `flag`. */
  updateAges(nowS: number, flag: boolean): void {
    for (const [joint, timeS] of this.lastUpdateS.entries())
      this.ages[joint] = timeS === UNKNOWN ? UNKNOWN : Math.max(0, nowS - timeS);
    this.sensorValues[2] = Number(flag);
  }

  step(): void {
    this.onStep(this);
  }

  hold(): void {}

  load(): void {}

  sensors(): Float64Array {
    return this.sensorValues;
  }

  warning(): undefined {}

  save(): Uint8Array {
    return new Uint8Array(this.state.slice().buffer);
  }

  restore(bytes: Uint8Array): void {
    new Uint8Array(this.state.buffer).set(bytes);
  }
}
