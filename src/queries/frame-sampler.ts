import type { Simulator } from "../device/device.js";
import type { VisualScene } from "../device/visual-scene.js";
import type { LimitBound } from "../envelope/bounds.js";
import { Monitor } from "../envelope/monitor.js";
import { roundToMillionth } from "../events/values.js";
import type { SourceState } from "../projections/source-state.js";
import type { Track } from "../protocol/queries.js";
import { toFiniteOrNull } from "./limits.js";

const FRAME_INTERVAL_S = 1 / 30;
export const MAX_FRAMES = 1200;

interface Frame {
  step: number;
  values: number[];
  points: number[];
  savedState: Uint8Array;
}

/** Downsamples a motion without losing peaks: a frame keeps each bound's worst value since the previous frame. */
export class FrameSampler {
  private frames: Frame[] = [];
  private openFrame: Frame | undefined;
  private bounds: readonly LimitBound[] = [];
  private monitor: Monitor | undefined;
  private stride = 1;
  private stepSeconds = 0;
  private hasViolation = false;

  addStep(simulator: Simulator, step: number, { setup, machine, limitBounds }: SourceState): void {
    const last = this.frames.at(-1);
    if (!last) {
      this.bounds = limitBounds;
      this.stepSeconds = machine.description.step_s;
      this.stride = Math.max(1, Math.round(FRAME_INTERVAL_S / this.stepSeconds));
    }
    // After a crash or a fault, the motion resumes from an earlier step.
    if (last && step <= (this.openFrame ?? last).step) return;

    const createMonitor = () => new Monitor(setup.envelope, machine.description, simulator);
    this.monitor?.checkStep(step);
    this.monitor ??= createMonitor();
    const values = this.monitor.readValues();
    const frame = { step, values, points: Array.from(simulator.readings.points), savedState: simulator.save() };
    this.openFrame = this.openFrame ? this.mergeFrames(this.openFrame, frame) : frame;

    const isFirstViolation =
      !this.hasViolation && this.bounds.some((bound, index) => computeMargin(bound, values[index]) < 0);
    this.hasViolation ||= isFirstViolation;
    if (last && !isFirstViolation && step - last.step < this.stride) return;

    this.closeFrame();
    // A monitor reports the smallest distance since its creation, so each frame needs a new one.
    this.monitor = createMonitor();
  }

  /** Undefined if no step was added. */
  buildTrack(scene: VisualScene | undefined): Track | undefined {
    this.closeFrame();
    const { frames } = this;
    const [first] = frames;
    if (!first) return undefined;

    const roundOrZero = (value: number) => (Number.isFinite(value) ? roundToMillionth(value) : 0);
    return {
      times: frames.map(({ step }) => roundToMillionth((step - first.step) * this.stepSeconds)),
      values: this.bounds.map((_, index) =>
        frames.map(({ values }) => toFiniteOrNull(roundToMillionth(values[index] as number))),
      ),
      points: frames.map(({ points }) => points.map(roundOrZero)),
      poses: scene ? frames.map(({ savedState }) => scene.computePoses(savedState).map(roundOrZero)) : [],
    };
  }

  private closeFrame(): void {
    if (this.openFrame) this.frames.push(this.openFrame);
    this.openFrame = undefined;
    if (this.frames.length <= MAX_FRAMES) return;

    this.stride *= 2;
    this.frames = this.frames.flatMap((frame, index, frames) => {
      if (index % 2 === 1) return [];
      return index === 0 ? frame : this.mergeFrames(frames[index - 1] as Frame, frame);
    });
  }

  private mergeFrames(earlier: Frame, later: Frame): Frame {
    const values = this.bounds.map((bound, index) => {
      const [a, b] = [earlier.values[index] as number, later.values[index] as number];
      return computeMargin(bound, a) < computeMargin(bound, b) ? a : b;
    });
    return { ...later, values };
  }
}

function computeMargin({ lo, hi }: LimitBound, value = NaN): number {
  return Math.min(value - lo, hi - value);
}
