import type { Readings } from "../events/description.js";
import type { Geometry, Poses } from "../protocol/visual-geometry.js";

/** A model as the console draws it. */
export interface VisualScene {
  readonly geometry: Geometry;
  /**
   * Returns the body poses in a saved `state`. During a motion the log has only readings, so the positions in
   * `latestReadings` replace those of the state.
   */
  computePoses(state: Uint8Array, latestReadings?: Readings): Poses;
}
