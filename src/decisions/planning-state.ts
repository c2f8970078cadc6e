import type { Snapshot } from "../events/description.js";
import type { Setup } from "../events/setup.js";
import type { Machine } from "../projections/source-data.js";

/** The part of a `SourceState` that planning reads, and that a worker therefore receives. */
export interface PlanningState {
  setup: Pick<Setup, "envelope">;
  machine: Pick<Machine, "description" | "snapshot" | "retreat"> & { home: Pick<Snapshot, "setpoints"> };
}
