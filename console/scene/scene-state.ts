/** Inputs of `SceneRenderer`. This module must not import three.js, which is loaded lazily. */
import type { Envelope } from "../../src/events/envelope.js";
import type { Track } from "../../src/protocol/queries.js";
import type { Poses } from "../../src/protocol/visual-geometry.js";

/** Camera positions, as directions from the target. */
export const VIEWS = {
  angle: [1, -0.72, 0.55],
  front: [1, 0, 0.12],
  side: [0, -1, 0.12],
  top: [0, -0.001, 1],
} as const;
export type View = keyof typeof VIEWS;

/** Constant during playback. */
export interface SceneSetup {
  model_sha256: string;
  envelope: Envelope;
  /** The predicted track, then the real one. */
  tracks: Track[];
}

export interface SceneFrame {
  poses: Poses;
  ghost?: Poses;
  /** Bodies and joints to highlight. `marker` is the position of a violating point. */
  violatingIds?: string[];
  marker?: number[];
  /** Duration of the interpolation from the previous frame. */
  transitionMs?: number;
}
