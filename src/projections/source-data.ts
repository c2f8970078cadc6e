import type { OffsetChange } from "../envelope/offsets.js";
import type { Description, Readings, Snapshot } from "../events/description.js";
import type { Disturbance, Plan } from "../events/motion.js";
import type { Setup } from "../events/setup.js";
import { IllegalEventError } from "../machines/lifecycle.js";
import type { LatchedStop } from "../protocol/replies.js";
import type { IdempotencyRecord } from "./idempotency.js";

/** A motion that has not yet come to rest. It began at `machine.snapshot`. */
export interface ActiveMotion {
  proposal_id: string;
  /** The sequence of its `move_started`. */
  order_id: number;
  plan: Plan;
  /** The step of the last recorded slice. */
  step: number;
  /** The state hash at `step`; null if another engine version recorded it. */
  state_hash: string | null;
  hold: { step: number; stop_id: string } | null;
}

/** The latest readings, with the sequences of the events that contain them and their description. */
export interface RecordedReadings {
  seq: number;
  description_seq: number;
  step: number;
  readings: Readings;
}

export interface Machine {
  description: Description;
  home: Snapshot;
  /** The state at the last rest, tick or reset. */
  snapshot: Snapshot;
  observed: RecordedReadings;
  /** The default target of `recover`: the start setpoints of the last stopped segment. */
  retreat?: number[] | undefined;
}

/** The fold's plain data. Every key is stored in checkpoints. */
export interface SourceData {
  source: string;
  seq: number;
  at: number;
  /** The sequence of the latest event at which the wall clock had moved backward. */
  set_back_seq: number;
  epoch: number;
  /** True before the first start and after an orderly shutdown. */
  shut_down: boolean;
  revision: number;
  /** The latest owner's `RULES_VERSION`. */
  rules_version: number;
  setup: Setup | null;
  /** null until a runner attaches. */
  machine: Machine | null;
  run: ActiveMotion | null;
  disturbances: Disturbance[];
  /** The latched stops: the first, then the latest few. */
  stops: LatchedStop[];
  recorded_stop_ids: string[];
  /** The start times of recent moves, for the rate limit. */
  starts: number[];
  keys: IdempotencyRecord[];
  /** When the latest readings were recorded. */
  observed_at: number;
  /** The applied offset changes that are still inside a limit's window. */
  offset_changes: OffsetChange[];
  /** Tools that an operator has changed and the simulator has not. */
  tools_due: string[];
}

export function createSourceData(source: string): SourceData {
  return {
    ...{ source, shut_down: true, setup: null, machine: null, run: null },
    ...{ seq: 0, at: 0, observed_at: 0, set_back_seq: 0, epoch: 0, revision: 0, rules_version: 0 },
    ...{ disturbances: [], stops: [], recorded_stop_ids: [], starts: [], keys: [], offset_changes: [], tools_due: [] },
  };
}

/** Returns `data[key]`, or throws if the event that sets it has not occurred. */
export function requireField<Key extends "setup" | "machine" | "run">(data: SourceData, key: Key) {
  const value = data[key];
  if (!value) throw new IllegalEventError(`source ${data.source} has no ${key} after event ${data.seq}`);
  return value;
}
