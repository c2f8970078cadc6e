import type { Description } from "../events/description.js";
import type { Load } from "../events/motion.js";
import type { CollisionScene } from "../geometry/collision-scene.js";
import type { Model, ModelSource } from "./model.js";
import type { VisualScene } from "./visual-scene.js";

/** Presents one kind of simulator as a device. It knows no limits. */
export interface Adapter {
  /** Reads every file that the model needs, without loading an engine. */
  pack(source: ModelSource): Promise<Model>;
  /** The versions select what recorded a log. If one is omitted or not installed, the latest is used. */
  open(model: Model, engineVersion?: string, adapterVersion?: string): Promise<Device>;
  /** Opens the visual geometry, for the console. A source whose adapter has none gets trend plots. */
  openVisualScene?(model: Model): Promise<VisualScene>;
}

export interface Device {
  /** The runner adds the model's id and hash. */
  readonly description: DeviceDescription;
  /** A new simulator at the model's settled starting state. Simulators share nothing that changes. */
  createSimulator(): Simulator;
  /** Connects a live feed. Only a runner calls it, so that checking a cell or a log connects to nothing. */
  listen?(): void;
}

export type DeviceDescription = Omit<Description, "model_id" | "model_sha256">;

/** The same arrays for a simulator's whole life, rewritten by `step` and `restore`. An unknown force is NaN. */
export interface LiveReadings {
  readonly pos: Float64Array;
  readonly vel: Float64Array;
  readonly force: Float64Array;
  readonly points: Float64Array;
}

/**
 * Must be deterministic: the same state, setpoints and loads give the same bytes on every machine.
 * That rules out `Math.sin` and similar functions, which differ between processors.
 */
export interface Simulator {
  readonly readings: LiveReadings;
  /** The target position of each servo, by joint. The motion loop writes it; it is part of the saved state. */
  readonly setpoints: Float64Array;
  /** Present when the description has a `scene`. */
  readonly scene?: CollisionScene;
  /** Present when the description lists tools. */
  readonly tools?: Tools;
  /** A feed's seconds since each joint was last reported. Only a feed may give NaN for a position or a speed. */
  readonly ages?: Float64Array;

  step(): void;
  /** Sets the setpoints so that the machine holds its measured pose. A gripper keeps its last command. */
  hold(): void;
  /** Replaces the external loads. They are not part of the saved state, and `restore` removes them. */
  load(loads: readonly Load[]): void;
  sensors(): ArrayLike<number>;
  /** The warning that the engine has raised since the last `restore`, if anything. */
  warning(): string | undefined;

  /** Returns a copy of the state. */
  save(): Uint8Array;
  restore(bytes: Uint8Array): void;
}

/** Each `tool` is an index in the description's tools. Neither change takes any time. */
export interface Tools {
  /** What each offset reads, in um. */
  readonly offsets: ArrayLike<number>;
  setOffset(tool: number, offsetUm: number): void;
  change(tool: number): void;
}
