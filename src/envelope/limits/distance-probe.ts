import { FAR_M, type ProximityTracker } from "../../geometry/proximity.js";
import type { Probe } from "./limit.js";

/** The probe has one value for each of `trackers`: a lower bound on its smallest distance so far. */
export function createDistanceProbe(trackers: readonly ProximityTracker[]): Probe {
  const values = Float64Array.from(trackers, ({ lowerBoundM }) => lowerBoundM);

  return {
    values,
    update() {
      for (let index = 0; index < trackers.length; index++) {
        const tracker = trackers[index] as ProximityTracker;
        tracker.update();
        values[index] = tracker.lowerBoundM;
      }
    },
    getBodies(index) {
      const pair = trackers[index]?.nearestPair;
      return pair ? [pair.body, pair.other] : [];
    },
  };
}

/** Returns false for the distance that is reported when there is no pair to measure. */
export function isDistanceMeasured(distanceM: number): boolean {
  return !(distanceM >= FAR_M);
}
