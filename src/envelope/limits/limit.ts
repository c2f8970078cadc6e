import type { LiveReadings } from "../../device/device.js";
import type { Description } from "../../events/description.js";
import type { Envelope, MotionLimitCode } from "../../events/envelope.js";
import type { Vector } from "../../geometry/vector.js";
import type { ValidationIssue } from "../../protocol/validation.js";
import type { SceneTracker } from "../scene-tracker.js";

/** One measured value with its inclusive bounds, one of which may be infinite. */
export interface LimitBound {
  code: MotionLimitCode;
  /** The joint, point or zone that it applies to. */
  part: string;
  quantity: string;
  unit: string;
  /** The simulator's reading that holds the value. Without one, the limit's probe computes it. */
  reading?: keyof LiveReadings;
  /** The value's index in that reading, or in the probe's `values`. */
  index: number;
  lo: number;
  hi: number;
  /** For the limit on contact: whether the envelope allows two bodies, by their ids, to touch. */
  mayTouch?(bodies: readonly string[]): boolean;
}

/** Computes values that no simulator reports. It holds the initial values as soon as it is created. */
export interface Probe {
  readonly values: Float64Array;
  /** If present, `values` holds each bound's lowest value during the last step, and this its highest. */
  readonly maxValues?: Float64Array;
  /** Called once after every physics step. */
  update(): void;
  /** The indices of the bodies that gave `values[index]` its worst value so far, the machine's first. */
  getBodies?(index: number): readonly number[];
}

export interface ProbeContext {
  envelope: Envelope;
  description: Description;
  readings: LiveReadings;
  /** Undefined when the simulator reports no geometry. */
  scene: SceneTracker | undefined;
}

/** Formats figures in the style of the caller's interface. */
export interface FigureFormatter {
  formatNumber(value: number): string;
  formatAmount(value: number, unit: string): string;
  formatPosition(position: Vector): string;
}

/** One kind of limit that the monitor checks at every physics step. */
export interface Limit {
  /** What it measures, such as "speed". The console plots limits of one quantity together. */
  quantity: string;
  /** True when a shorter move in the same direction can satisfy the limit, so that one is worth suggesting. */
  isPositionDependent: boolean;
  /** Reports why `envelope` cannot enforce this limit on the device. Paths are relative to the envelope. */
  validate?(envelope: Envelope, description: Description): ValidationIssue[];
  /** Returns no bounds when `envelope` does not set the limit. */
  buildBounds(envelope: Envelope, description: Description): Omit<LimitBound, "code" | "quantity">[];
  /** Required when the bounds name no `reading`. Without a probe the values are NaN, which violates every bound. */
  createProbe?(context: ProbeContext, bounds: readonly LimitBound[]): Probe | undefined;
  /** Returns false if `worst`, the value nearest to a bound, shows that there was nothing to measure. */
  hasMargin?(worst: number): boolean;
  /** Returns the path of the envelope key that sets the limit on `part`. */
  getEnvelopePath(part: string): string[];
  /** Returns the name under which a margin is shown. */
  getLabel(part: string): string;
  describeViolation(bound: LimitBound, value: number, bodies: readonly string[]): string;
  /** Returns the limit's rows in a summary of `envelope`. */
  formatSettings?(envelope: Envelope, formatter: FigureFormatter): [label: string, text: string][];
}

export const UNBOUNDED = Number.POSITIVE_INFINITY;

export function createIssue(path: string[], message: string): ValidationIssue {
  return { path, message, structural: false };
}

export function joinIds(items: readonly { id: string }[]): string {
  return items.map(({ id }) => id).join(", ");
}
